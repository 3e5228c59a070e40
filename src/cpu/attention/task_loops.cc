// FlashAttention on one core, in float32. A task converts a tile of keys and values at a time,
// multiplies its queries by the keys, updates each row's online softmax, and adds the weighted
// values. A prompt has a vector lane for each row, so it needs no transposed keys and no sums
// across lanes. A sequence with few rows has its lanes along the head instead.

#include "cpu/attention/task_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>

#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"

#define HWY_TARGET_INCLUDE "cpu/attention/task_loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

#include "cpu/attention/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::attention::HWY_NAMESPACE {

using base::attention::HidesKeys;
using base::attention::kKeys;
using base::attention::kLowestScore;
using base::attention::kSplitTileRows;
using base::attention::kValues;
using base::attention::Normalizer;
using base::attention::Partition;
using base::attention::RowPlace;
using base::attention::Task;

// Where the keys and the values of a tile are in their caches.
struct Tile {
  int first, count;
  std::array<std::array<std::int64_t, kTileKeys>, 2> offsets;
};

// What both kinds of task do alike: they move rows between the tensors and the scratch memory.
class TaskMemory {
 public:
  TaskMemory(const Job& job, const Task& task, int key_head, const Scratch& scratch)
      : job_(job), problem_(job.problem), task_(task), key_head_(key_head), scratch_(scratch) {}

 protected:
  int PositionOf(int row) const {
    return Partition::PositionOf(problem_, task_.sequence, task_.first_row + row);
  }
  RowPlace PlaceOf(int row) const {
    return RowPlace::Of(problem_, key_head_, task_.first_row + row);
  }

  void ReadQuery(int row, float* to) const {
    const auto& strides = problem_.query_strides;
    job_.converter.Read(to, problem_.query,
                        {PlaceOf(row).In(strides, task_.sequence), strides.element},
                        problem_.head_size);
  }

  void WriteResult(int row, float* sums, float total) const {
    const auto& strides = problem_.out_strides;
    const Vector inverse = Splat(1 / total);
    for (int d = 0; d < problem_.head_size; d += kLanes)
      Store(hn::Mul(Load(sums + d), inverse), sums + d);
    job_.converter.Write(problem_.out, {PlaceOf(row).In(strides, task_.sequence), strides.element},
                         sums, problem_.head_size);
  }

  // The tile from `first` on, which is empty beyond the task.
  Tile Locate(int first) const {
    Tile tile;
    tile.first = first;
    tile.count = std::clamp(task_.end_key - first, 0, kTileKeys);
    for (int key = 0; key < tile.count;) {
      auto [entry, place] = problem_.by_page_size.Divide(first + key);
      const std::int64_t page = problem_.Page(task_.sequence.index, entry);
      for (; key < tile.count && place < problem_.by_page_size.divisor(); ++key, ++place) {
        for (const int side : {kKeys, kValues})
          tile.offsets[side][key] = problem_.cache_strides[side].At(page, place, key_head_);
      }
    }
    return tile;
  }

  // The range of the tile's keys that a row sees.
  std::array<int, 2> SeenKeys(int row, const Tile& tile) const {
    const int position = PositionOf(row);
    return {std::clamp(problem_.FirstKey(position) - tile.first, 0, tile.count),
            std::clamp(position + 1 - tile.first, 0, tile.count)};
  }

  // Whole vectors are converted inline, since a call for each row would take as long again.
  void Read(const Tile& tile) const {
    const int size = problem_.head_size, pitch = scratch_.pitch;
    for (const int side : {kKeys, kValues}) {
      float* const to = side == kKeys ? scratch_.keys : scratch_.values;
      const void* const cache = problem_.caches[side];
      const std::int64_t stride = problem_.cache_strides[side].element;
      const std::span offsets(tile.offsets[side].data(), static_cast<std::size_t>(tile.count));
      if (stride == 1 && size % kLanes == 0) {
        base::attention::VisitElement(problem_.dtype, [=]<class T>(T) HWY_ATTR {
          WidenRows(to, pitch, static_cast<const T*>(cache), offsets, size);
        });
      } else {
        for (int key = 0; key < tile.count; ++key)
          job_.converter.Read(to + key * pitch, cache, {offsets[key], stride}, size);
      }
      for (int key = 0; key < tile.count && size % Scratch::kPadding != 0; ++key)
        ZeroPadding(to + key * pitch);
    }
  }

  float* ValuesOf(int key) const { return scratch_.values + key * scratch_.pitch; }

  // If the tile `HidesKeys`, zeroes its values that are not finite. Returns whether it had any.
  bool ZeroNonFiniteValues(const Tile& tile) const {
    if (!HidesKeys(problem_, task_, tile.first, tile.first + tile.count)) return false;
    auto are_finite = hn::FirstN(kFloats, kLanes);
    for (int key = 0; key < tile.count; ++key) {
      for (int d = 0; d < problem_.head_size; d += kLanes)
        are_finite = hn::And(are_finite, hn::IsFinite(Load(ValuesOf(key) + d)));
    }
    if (hn::AllTrue(kFloats, are_finite)) return false;
    for (int key = 0; key < tile.count; ++key) {
      std::replace_if(
          ValuesOf(key), ValuesOf(key) + problem_.head_size,
          [](float x) { return !std::isfinite(x); }, 0.0F);
    }
    return true;
  }

  // Adds those values to `sum_at(row, d)`, for the rows that see them.
  template <class SumAt>
  HWY_NOINLINE void AddNonFiniteValues(const Tile& tile, const SumAt& sum_at) const {
    Read(tile);
    for (int row = 0; row < task_.rows; ++row) {
      const auto [begin, end] = SeenKeys(row, tile);
      for (int key = begin; key < end; ++key) {
        for (int d = 0; d < problem_.head_size; ++d) {
          if (const float value = ValuesOf(key)[d]; !std::isfinite(value)) sum_at(row, d) += value;
        }
      }
    }
  }

  void PrefetchKeys(const Tile& tile, int begin, int end) const {
    const std::int64_t element_size = job_.converter.element_size();
    for (int key = begin; key < std::min(end, tile.count); ++key) {
      for (const int side : {kKeys, kValues}) {
        Prefetch(static_cast<const char*>(problem_.caches[side]),
                 tile.offsets[side][key] * element_size, problem_.head_size * element_size);
      }
    }
  }

  // The products also read the padding of a row, which must not be NaN.
  void ZeroPadding(float* row) const {
    if (const int size = problem_.head_size; size % Scratch::kPadding != 0)
      std::fill_n(row + size, Scratch::kPadding - size % Scratch::kPadding, 0.0F);
  }

  const Job& job_;
  const base::attention::Problem& problem_;
  const Task& task_;
  int key_head_;
  const Scratch& scratch_;
};

// The rows of a prompt, in panels of three vectors. A panel's queries and sums are stored as
// [head size][row], and its scores as [key][row].
class PromptTask : TaskMemory {
  static constexpr int kWidth = 3;
  static constexpr int kPanelRows = kWidth * kLanes;
  // The accumulators take three quarters of the registers.
  static constexpr int kHeight = kLanes == 16 ? 8 : 4;
  static_assert(kPromptRows % kPanelRows == 0 && kTileKeys % kHeight == 0 &&
                kPanelRows <= kTileKeys);

 public:
  using TaskMemory::TaskMemory;

  void Run() {
    const int rows = math::CeilDiv(task_.rows, kPanelRows) * kPanelRows;
    for (int row = 0; row < rows; row += kPanelRows) ReadQueries(row);
    std::fill_n(scratch_.sums, rows * scratch_.pitch, 0.0F);
    maxima_.fill(kLowestScore);
    totals_.fill(0);

    for (int first = task_.first_key; first < task_.end_key; first += kTileKeys) {
      const Tile tile = Locate(first);
      Read(tile);
      const bool has_non_finite = ZeroNonFiniteValues(tile);
      for (int row = 0; row < rows; row += kPanelRows) {
        const int seen = SeenKeys(std::min(row + kPanelRows, task_.rows) - 1, tile)[1];
        if (seen > 0) AddTile(row, tile, seen);
      }
      if (has_non_finite) {
        AddNonFiniteValues(tile, [this](int row, int d) -> float& {
          return PanelOf(scratch_.sums, row - row % kPanelRows)[d * kPanelRows + row % kPanelRows];
        });
      }
    }

    for (int row = 0; row < rows; row += kPanelRows) WriteResults(row);
  }

 private:
  float* PanelOf(float* panels, int row) const { return panels + row * scratch_.pitch; }

  // A panel is transposed from or to the tile of keys, which is free before and after the loop.
  Block PanelAsRows() const { return {kPanelRows, problem_.head_size, scratch_.pitch, 1}; }

  // The task's last row stands in for those that fill the panel.
  void ReadQueries(int row) const {
    for (int r = 0; r < kPanelRows; ++r)
      ReadQuery(std::min(row + r, task_.rows - 1), scratch_.keys + r * scratch_.pitch);
    PackBlock(PanelOf(scratch_.queries, row), scratch_.keys, PanelAsRows(), sizeof(float));
  }

  void WriteResults(int row) const {
    UnpackBlock(scratch_.keys, PanelOf(scratch_.sums, row), PanelAsRows(), sizeof(float));
    for (int r = 0; r < std::min(kPanelRows, task_.rows - row); ++r)
      WriteResult(row + r, scratch_.keys + r * scratch_.pitch, totals_[row + r]);
  }

  // Adds the tile's first `count` keys to the panel that starts at `row`.
  HWY_NOINLINE void AddTile(int row, const Tile& tile, int count) {
    float* const scores = scratch_.scores;
    const std::ptrdiff_t pitch = scratch_.pitch;
    const float* const queries = PanelOf(scratch_.queries, row);
    for (int key = 0; key < count; key += kHeight) {
      Multiply<kHeight, kWidth>({scratch_.keys + key * pitch, pitch, 1}, queries,
                                scores + key * kPanelRows, kPanelRows, problem_.head_size,
                                [](int, int) HWY_ATTR { return hn::Zero(kFloats); });
    }
    if (HidesKeys(problem_, task_, tile.first, tile.first + count)) Mask(row, tile, count);

    float decays[kPanelRows];
    for (int r = 0; r < kPanelRows; r += kLanes)
      Store(UpdateSoftmax(row + r, scores + r, count), decays + r);

    for (int d = 0; d < problem_.head_size; d += kHeight) {
      float* const sums = PanelOf(scratch_.sums, row) + d * kPanelRows;
      Multiply<kHeight, kWidth>({scratch_.values + d, 1, pitch}, scores, sums, kPanelRows, count,
                                [&](int i, int v) HWY_ATTR {
                                  return hn::Mul(Load(sums + i * kPanelRows + v * kLanes),
                                                 Load(decays + v * kLanes));
                                });
    }
  }

  void Mask(int row, const Tile& tile, int count) const {
    for (int r = 0; r < std::min(kPanelRows, task_.rows - row); ++r) {
      const auto [begin, end] = SeenKeys(row + r, tile);
      for (int key = 0; key < begin; ++key) scratch_.scores[key * kPanelRows + r] = -INFINITY;
      for (int key = end; key < count; ++key) scratch_.scores[key * kPanelRows + r] = -INFINITY;
    }
  }

  // Turns the scores of a vector of rows into weights. Returns the factor for the earlier sums.
  HWY_INLINE Vector UpdateSoftmax(int row, float* scores, int count) {
    const Vector log2_scale = Splat(problem_.log2_scale);
    const auto shift = static_cast<float>(task_.sequence.weight_shift());
    const Vector old_max = Load(&maxima_[row]);
    Vector max = old_max;
    for (int key = 0; key < count; ++key) max = hn::Max(Load(scores + key * kPanelRows), max);
    Vector total = hn::Zero(kFloats);
    for (int key = 0; key < count; ++key) {
      const Vector weight =
          Weight(hn::Sub(Load(scores + key * kPanelRows), max), log2_scale, shift);
      Store(weight, scores + key * kPanelRows);
      total = hn::Add(total, weight);
    }
    const Vector decay = Weight(hn::Sub(old_max, max), log2_scale);
    Store(max, &maxima_[row]);
    Store(hn::MulAdd(Load(&totals_[row]), decay, total), &totals_[row]);
    return decay;
  }

  std::array<float, kPromptRows> maxima_, totals_;
};

// A few rows against one split of the keys. Queries and sums are stored as [row][head size], and
// scores as [row][key].
class SplitTask : TaskMemory {
  static constexpr int kHeight = 4;
  static constexpr int kWidth = 2;
  static constexpr int kDots = 4;  // As many accumulators hide the latency of a multiply-add.

 public:
  using TaskMemory::TaskMemory;

  void Run() {
    const std::ptrdiff_t pitch = scratch_.pitch;
    const int rows = math::CeilDiv(task_.rows, kHeight) * kHeight;
    for (int row = 0; row < task_.rows; ++row) {
      ReadQuery(row, scratch_.queries + row * pitch);
      ZeroPadding(scratch_.queries + row * pitch);
    }
    std::fill_n(scratch_.sums, rows * pitch, 0.0F);
    std::fill_n(scratch_.scores, rows * kTileKeys, 0.0F);
    normalizers_.fill({kLowestScore, 0});

    std::array<float, kSplitTileRows> decays{};
    Tile tile = Locate(task_.first_key);
    for (int first = task_.first_key; first < task_.end_key; first += kTileKeys) {
      Read(tile);
      const bool has_non_finite = ZeroNonFiniteValues(tile);
      const Tile next = Locate(first + kTileKeys);
      for (int row = 0; row < task_.rows; ++row) {
        Score(row, tile.count, next);
        decays[row] = UpdateSoftmax(row, tile);
      }
      for (int row = 0; row < rows; row += kHeight) {
        for (int d = 0; d < problem_.head_size; d += kWidth * kLanes) {
          float* const sums = scratch_.sums + row * pitch + d;
          Multiply<kHeight, kWidth>(
              {scratch_.scores + row * kTileKeys, kTileKeys, 1}, scratch_.values + d, sums, pitch,
              tile.count, [&](int i, int v) HWY_ATTR {
                return hn::Mul(Load(sums + i * pitch + v * kLanes), Splat(decays[row + i]));
              });
        }
      }
      if (has_non_finite) {
        AddNonFiniteValues(
            tile, [&](int row, int d) -> float& { return scratch_.sums[row * pitch + d]; });
      }
      tile = next;
    }
    for (int row = 0; row < task_.rows; ++row) Finish(row, scratch_.sums + row * pitch);
  }

 private:
  // The rows share the prefetches of the `next` tile, which spreads them over the arithmetic.
  void Score(int row, int count, const Tile& next) const {
    const std::ptrdiff_t pitch = scratch_.pitch;
    const int size = problem_.head_size;
    const float* const query = scratch_.queries + row * pitch;
    float* const scores = scratch_.scores + row * kTileKeys;
    for (int key = 0, due = row * kDots; key < count; key += kDots) {
      if (key == due) {
        PrefetchKeys(next, key, key + kDots);
        due += task_.rows * kDots;
      }
      const float* const keys = scratch_.keys + key * pitch;
      Vector dots[kDots];
#pragma GCC unroll 4
      for (Vector& dot : dots) dot = hn::Zero(kFloats);
      for (int d = 0; d < size; d += kLanes) {
#pragma GCC unroll 4
        for (int i = 0; i < kDots; ++i)
          dots[i] = hn::MulAdd(Load(query + d), Load(keys + i * pitch + d), dots[i]);
      }
      StoreLaneSums(kFloats, dots, scores + key);
    }
  }

  // Masks a row's scores, and turns them into weights. Returns the factor for the earlier sums.
  float UpdateSoftmax(int row, const Tile& tile) {
    float* const scores = scratch_.scores + row * kTileKeys;
    const auto [begin, end] = SeenKeys(row, tile);
    std::fill_n(scores, begin, -INFINITY);
    std::fill(scores + end, scores + kTileKeys, -INFINITY);

    const Vector log2_scale = Splat(problem_.log2_scale);
    const auto shift = static_cast<float>(task_.sequence.weight_shift());
    Normalizer& normalizer = normalizers_[row];
    Vector max = Splat(normalizer.max);
    for (int key = 0; key < kTileKeys; key += kLanes) max = hn::Max(Load(scores + key), max);
    max = hn::MaxOfLanes(kFloats, max);
    Vector total = hn::Zero(kFloats);
    for (int key = 0; key < kTileKeys; key += kLanes) {
      const Vector weight = Weight(hn::Sub(Load(scores + key), max), log2_scale, shift);
      Store(weight, scores + key);
      total = hn::Add(total, weight);
    }
    const float decay = hn::GetLane(Weight(hn::Sub(Splat(normalizer.max), max), log2_scale));
    normalizer = {hn::GetLane(max),
                  normalizer.sum * decay + hn::GetLane(hn::SumOfLanes(kFloats, total))};
    return decay;
  }

  void Finish(int row, float* sums) const {
    if (task_.splits == 1) return WriteResult(row, sums, normalizers_[row].sum);
    const auto& partials = job_.partials;
    const std::int64_t index =
        partials.IndexOf(task_.sequence, PlaceOf(row), task_.splits) + task_.first_split;
    partials.normalizers[index] = normalizers_[row];
    std::copy_n(sums, problem_.head_size, partials.rows + index * partials.row_length);
  }

  std::array<Normalizer, kSplitTileRows> normalizers_;
};

void RunTask(const Job& job, const Task& task, int key_head, const Scratch& scratch) {
  if (task.is_split) return SplitTask(job, task, key_head, scratch).Run();
  PromptTask(job, task, key_head, scratch).Run();
}

}  // namespace infini::ops::inline triops_abi::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::attention {

TaskLoop* FindTaskLoop() { return TRIOPS_DISPATCH(RunTask); }

}  // namespace infini::ops::inline triops_abi::cpu::attention
#endif
