// FlashAttention on one core, in float32. A task converts a tile of keys and values at a time,
// multiplies its queries by the keys, updates each row's online softmax, and adds the weighted
// values. A prompt has a vector lane for each row, so it needs no transposed keys and no sums
// across lanes. A sequence with few rows has its lanes along the head instead.

#include "cpu/attention/task_loops.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"

#define HWY_TARGET_INCLUDE "cpu/attention/task_loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::attention::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using base::attention::kKeys;
using base::attention::kLowestScore;
using base::attention::kSplitTileRows;
using base::attention::kValues;
using base::attention::Normalizer;
using base::attention::Partition;
using base::attention::RowPlace;
using base::attention::Task;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(Vector vector, float* to) { hn::StoreU(vector, kFloats, to); }
HWY_INLINE Vector Splat(float x) { return hn::Set(kFloats, x); }

// The weight of a score that is `gap` above the maximum: 2^(gap scale), or 0 if that is subnormal.
// It is 2^n times Taylor's series for the rest, whose relative error is below 2e-7.
HWY_INLINE Vector Weight(Vector gap, Vector log2_scale) {
  // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
  const Vector rounder = Splat(0x1.8p23F + 127);
  const Vector x = hn::Mul(gap, log2_scale);
  const Vector shifted = hn::Add(x, rounder);
  const Vector rest = hn::Sub(x, hn::Sub(shifted, rounder));
  Vector series = Splat(1.5403530e-4F);
#pragma GCC unroll 6
  for (const float term :
       {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F})
    series = hn::MulAdd(series, rest, Splat(term));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-125)),
                            hn::Mul(series, hn::BitCast(kFloats, exponent)));
}

// A matrix whose element (i, k) is at `data[i * row_stride + k * stride]`.
struct Factor {
  const float* data;
  std::ptrdiff_t row_stride, stride;
};

// The register tile of a GEMM, `kHeight` rows by `kWidth` vectors: c = start + a b, where
// `start(i, v)` gives vector v of row i. `b` and `c` have rows that are `pitch` apart.
template <int kHeight, int kWidth, class Start>
HWY_INLINE void Multiply(Factor a, const float* b, float* c, std::ptrdiff_t pitch, int depth,
                         const Start& start) {
  Vector sums[kHeight * kWidth];
#pragma GCC unroll 24
  for (int s = 0; s < kHeight * kWidth; ++s) sums[s] = start(s / kWidth, s % kWidth);
  for (int k = 0; k < depth; ++k, a.data += a.stride, b += pitch) {
    Vector row[kWidth];
#pragma GCC unroll 3
    for (int v = 0; v < kWidth; ++v) row[v] = Load(b + v * kLanes);
#pragma GCC unroll 24
    for (int s = 0; s < kHeight * kWidth; ++s)
      sums[s] = hn::MulAdd(Splat(a.data[s / kWidth * a.row_stride]), row[s % kWidth], sums[s]);
  }
#pragma GCC unroll 24
  for (int s = 0; s < kHeight * kWidth; ++s)
    Store(sums[s], c + s / kWidth * pitch + s % kWidth * kLanes);
}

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
    for (int d = 0; d < problem_.head_size; ++d) sums[d] /= total;
    job_.converter.Write(problem_.out, {PlaceOf(row).In(strides, task_.sequence), strides.element},
                         sums, problem_.head_size);
  }

  // Calls `visit(side, key, row)` for the keys and the values of the tile that starts at `first`.
  template <class Visit>
  void ForEachCachedRow(int first, int count, const Visit& visit) const {
    const int page_size = static_cast<int>(problem_.by_page_size.divisor());
    for (int key = 0; key < count;) {
      const auto [entry, place] = problem_.by_page_size.Divide(first + key);
      const std::int64_t page = problem_.Page(task_.sequence.index, entry);
      const int run = std::min(count - key, page_size - static_cast<int>(place));
      for (const int side : {kKeys, kValues}) {
        const auto& strides = problem_.cache_strides[side];
        const std::int64_t offset = strides.At(page, place, key_head_);
        for (int i = 0; i < run; ++i)
          visit(side, key + i, RowConverter::Row{offset + i * strides.token, strides.element});
      }
      key += run;
    }
  }

  // Returns how many keys the tile has. The products also read the padding, which must not be NaN.
  int ReadTile(int first) const {
    const int count = std::min(kTileKeys, task_.end_key - first);
    ForEachCachedRow(first, count, [&](int side, int key, RowConverter::Row row) {
      float* const to = (side == kKeys ? scratch_.keys : scratch_.values) + key * scratch_.pitch;
      job_.converter.Read(to, problem_.caches[side], row, problem_.head_size);
      ZeroPadding(to);
    });
    return count;
  }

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
  static_assert(kPromptRows % kPanelRows == 0 && kTileKeys % kHeight == 0);

 public:
  using TaskMemory::TaskMemory;

  void Run() {
    const int rows = math::CeilDiv(task_.rows, kPanelRows) * kPanelRows;
    std::array<float, RowConverter::kMaxCount> line;
    for (int row = 0; row < rows; ++row) {
      // The last row stands in for those that fill the panel.
      if (row < task_.rows) ReadQuery(row, line.data());
      float* const column = ColumnOf(scratch_.queries, row);
      for (int d = 0; d < problem_.head_size; ++d) column[d * kPanelRows] = line[d];
    }
    std::fill_n(scratch_.sums, rows * scratch_.pitch, 0.0F);
    maxima_.fill(kLowestScore);
    totals_.fill(0);

    for (int first = task_.first_key; first < task_.end_key; first += kTileKeys) {
      const int count = ReadTile(first);
      for (int row = 0; row < rows; row += kPanelRows) {
        const int last_position = PositionOf(std::min(row + kPanelRows, task_.rows) - 1);
        const int seen = std::min(count, last_position + 1 - first);
        if (seen > 0) AddTile(row, first, seen);
      }
    }

    for (int row = 0; row < task_.rows; ++row) {
      const float* const column = ColumnOf(scratch_.sums, row);
      for (int d = 0; d < problem_.head_size; ++d) line[d] = column[d * kPanelRows];
      WriteResult(row, line.data(), totals_[row]);
    }
  }

 private:
  float* ColumnOf(float* panels, int row) const {
    return panels + row / kPanelRows * kPanelRows * scratch_.pitch + row % kPanelRows;
  }

  // Adds `count` keys from `first` on to the panel that starts at `row`.
  HWY_NOINLINE void AddTile(int row, int first, int count) {
    float* const scores = scratch_.scores;
    const std::ptrdiff_t pitch = scratch_.pitch;
    const float* const queries = ColumnOf(scratch_.queries, row);
    for (int key = 0; key < count; key += kHeight) {
      Multiply<kHeight, kWidth>({scratch_.keys + key * pitch, pitch, 1}, queries,
                                scores + key * kPanelRows, kPanelRows, problem_.head_size,
                                [](int, int) HWY_ATTR { return hn::Zero(kFloats); });
    }
    Mask(row, first, count);

    float decays[kPanelRows];
    for (int r = 0; r < kPanelRows; r += kLanes)
      Store(UpdateSoftmax(row + r, scores + r, count), decays + r);

    for (int d = 0; d < problem_.head_size; d += kHeight) {
      float* const sums = ColumnOf(scratch_.sums, row) + d * kPanelRows;
      Multiply<kHeight, kWidth>({scratch_.values + d, 1, pitch}, scores, sums, kPanelRows, count,
                                [&](int i, int v) HWY_ATTR {
                                  return hn::Mul(Load(sums + i * kPanelRows + v * kLanes),
                                                 Load(decays + v * kLanes));
                                });
    }
  }

  void Mask(int row, int first, int count) const {
    const int rows = std::min(kPanelRows, task_.rows - row);
    if (first + count - 1 <= PositionOf(row) &&
        first >= problem_.FirstKey(PositionOf(row + rows - 1)))
      return;
    for (int r = 0; r < rows; ++r) {
      const int position = PositionOf(row + r);
      const auto hide = [&](int begin, int end) {
        for (int key = std::max(begin, 0); key < std::min(end, count); ++key)
          scratch_.scores[key * kPanelRows + r] = -INFINITY;
      };
      hide(0, problem_.FirstKey(position) - first);
      hide(position + 1 - first, count);
    }
  }

  // Turns the scores of a vector of rows into weights. Returns the factor for the earlier sums.
  HWY_INLINE Vector UpdateSoftmax(int row, float* scores, int count) {
    const Vector log2_scale = Splat(problem_.log2_scale);
    const Vector old_max = Load(&maxima_[row]);
    Vector max = old_max;
    for (int key = 0; key < count; ++key) max = hn::Max(Load(scores + key * kPanelRows), max);
    Vector total = hn::Zero(kFloats);
    for (int key = 0; key < count; ++key) {
      const Vector weight = Weight(hn::Sub(Load(scores + key * kPanelRows), max), log2_scale);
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
    for (int first = task_.first_key; first < task_.end_key; first += kTileKeys) {
      const int count = ReadTile(first);
      for (int row = 0; row < task_.rows; ++row) {
        Score(row, count);
        decays[row] = UpdateSoftmax(row, first, count);
      }
      for (int row = 0; row < rows; row += kHeight) {
        for (int d = 0; d < problem_.head_size; d += kWidth * kLanes) {
          float* const sums = scratch_.sums + row * pitch + d;
          Multiply<kHeight, kWidth>(
              {scratch_.scores + row * kTileKeys, kTileKeys, 1}, scratch_.values + d, sums, pitch,
              count, [&](int i, int v) HWY_ATTR {
                return hn::Mul(Load(sums + i * pitch + v * kLanes), Splat(decays[row + i]));
              });
        }
      }
    }
    for (int row = 0; row < task_.rows; ++row) Finish(row, scratch_.sums + row * pitch);
  }

 private:
  void Score(int row, int count) const {
    const std::ptrdiff_t pitch = scratch_.pitch;
    const int size = problem_.head_size;
    const float* const query = scratch_.queries + row * pitch;
    float* const scores = scratch_.scores + row * kTileKeys;
    for (int key = 0; key < count; key += kDots) {
      const float* const keys = scratch_.keys + key * pitch;
      Vector dots[kDots];
#pragma GCC unroll 4
      for (Vector& dot : dots) dot = hn::Zero(kFloats);
      for (int d = 0; d < size; d += kLanes) {
#pragma GCC unroll 4
        for (int i = 0; i < kDots; ++i)
          dots[i] = hn::MulAdd(Load(query + d), Load(keys + i * pitch + d), dots[i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kDots; ++i)
        scores[key + i] = hn::GetLane(hn::SumOfLanes(kFloats, dots[i]));
    }
  }

  // Masks a row's scores, and turns them into weights. Returns the factor for the earlier sums.
  float UpdateSoftmax(int row, int first, int count) {
    float* const scores = scratch_.scores + row * kTileKeys;
    const int position = PositionOf(row);
    std::fill_n(scores, std::clamp(problem_.FirstKey(position) - first, 0, count), -INFINITY);
    std::fill(scores + std::clamp(position + 1 - first, 0, count), scores + kTileKeys, -INFINITY);

    const Vector log2_scale = Splat(problem_.log2_scale);
    Normalizer& normalizer = normalizers_[row];
    Vector max = Splat(normalizer.max);
    for (int key = 0; key < kTileKeys; key += kLanes) max = hn::Max(Load(scores + key), max);
    max = hn::MaxOfLanes(kFloats, max);
    Vector total = hn::Zero(kFloats);
    for (int key = 0; key < kTileKeys; key += kLanes) {
      const Vector weight = Weight(hn::Sub(Load(scores + key), max), log2_scale);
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
        partials.IndexOf(task_.sequence, PlaceOf(row), task_.splits) + task_.split;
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
