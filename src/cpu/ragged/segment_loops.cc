// The inner loops of a reduction by segments. They take the columns in tiles, whose totals stay in
// registers while the rows pass. Each column is reduced by itself, so the width of the vectors has
// no bearing on the order of a sum. The compiler vectorises all loops but those of sums.

#include "cpu/ragged/segment_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/convert.h"
#include "math/segment_reducers.h"

#define HWY_TARGET_INCLUDE "cpu/ragged/segment_loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

#include "cpu/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

template <class T, template <class> class ReducerOf>
class SegmentLoop {
  using Word = math::WordOf<T>;  // The structs of the half types do not vectorise.
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  using Reducer = ReducerOf<Real>;
  using Total = typename Reducer::Total;
  using Range = base::Segments::Range;

  // The tiles of a fixed width. What they leave over has a width that is known only at run time.
  static constexpr std::int64_t kWideTile = 256 / sizeof(Real);
  static constexpr std::int64_t kNarrowTile = 64 / sizeof(Real);
  // This one is for points and colours. Fewer columns go one by one.
  static constexpr std::int64_t kPointTile = 3;
  static constexpr bool kHasFixedTiles = std::is_arithmetic_v<Total>;
  // Sums have explicit vectors: the compiler would move their totals through memory at each end of
  // a segment, which takes as long as adding four rows.
  static constexpr bool kHasVectorSums =
      std::is_same_v<Reducer, math::SegmentSum<Real>> && kConvertsFloat16;
  // Enough rows to cover the latency of memory.
  static constexpr std::int64_t kRowsAhead = 16;
  // So many leaves are added in sequence, and then such groups.
  static constexpr std::int64_t kLeavesPerGroup = 512;

 public:
  static void ReduceLeaves(const SegmentJob& job, std::int64_t begin, std::int64_t end) {
    const SegmentLoop loop(job);
    const base::Segments& segments = job.data.segments;
    for (std::int64_t leaf = begin; leaf < end; ++leaf) {
      const std::int64_t batch = leaf / job.leaves();
      const std::int64_t first = leaf % job.leaves() << job.leaf_shift;
      const Range rows{first, first + (std::int64_t{1} << job.leaf_shift)};
      if (segments.Containing(batch, rows) >= 0)
        loop.Reduce({batch, rows, leaf, /*is_leaf=*/true, 0});
    }
  }

  static HWY_FLATTEN void ReduceSegments(const SegmentJob& job, std::int64_t begin,
                                         std::int64_t end) {
    const SegmentLoop loop(job);
    const base::SegmentLayout::Data& data = loop.job_.data;
    std::int64_t batch = begin / job.layout.count;
    std::int64_t i = begin % job.layout.count;
    for (std::int64_t segment = begin; segment < end; ++segment) {
      const Range rows = data.segments.Given(batch, i);
      std::int64_t size = rows.end - rows.begin;
      if (const std::int64_t padding = job.layout.padding; padding >= 0) {
        for (std::int64_t p = rows.begin; p < rows.end; ++p)
          size -= data.indices[p] == padding ? 1 : 0;
      }
      if (data.sizes) data.sizes.Set(segment, size);
      loop.Reduce({batch, rows, segment, /*is_leaf=*/false, size});
      if (++i == job.layout.count) i = 0, ++batch;
    }
  }

 private:
  struct Task {
    std::int64_t batch;
    Range rows;
    std::int64_t result;  // The row of the leaves' totals, or of the output.
    bool is_leaf;
    std::int64_t size;  // The rows of a segment, without padding.
  };

  // The sums of a tile.
  template <std::int64_t kWidth>
  struct Sums {
    using Tag = hn::CappedTag<Real, (kWidth == kPointTile ? 1 : kWidth)>;
    static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
    static constexpr std::int64_t kVectors = kWidth / kLanes;

    // An implicit constructor would lack the target attribute that NEON's vectors need for theirs.
    HWY_INLINE Sums() {}

    // Calls `visit(vector, its_first_column)`.
    template <class Visit>
    HWY_INLINE void ForEach(const Visit& visit) {
#pragma GCC unroll 16
      for (std::int64_t v = 0; v < kVectors; ++v) visit(vectors[v], v * kLanes);
    }

    hn::Vec<Tag> vectors[kVectors];
  };

  explicit SegmentLoop(const SegmentJob& job) : job_(job), reducer_(MakeReducer(job.layout)) {}

  static Reducer MakeReducer([[maybe_unused]] const base::SegmentLayout& layout) {
    if constexpr (std::is_default_constructible_v<Reducer>) {
      return {};
    } else {
      return Reducer(layout.merge == Merge::kMin);
    }
  }

  static HWY_INLINE Real Load(Word word) { return math::Widen(std::bit_cast<T>(word)); }
  static HWY_INLINE Word Stored(Real x) { return std::bit_cast<Word>(math::Convert<T>(x)); }

  HWY_INLINE std::int64_t RowAt(std::int64_t position) const {
    return job_.data.indices ? job_.data.indices[position] : position;
  }
  HWY_INLINE Real WeightAt(std::int64_t position) const {
    const auto* const weights = static_cast<const Real*>(job_.data.weights);
    return weights != nullptr ? weights[position] : 1;
  }

  HWY_INLINE void Reduce(const Task& task) const {
    const std::int64_t width = job_.layout.width;
    std::int64_t column = 0;
    if constexpr (kHasFixedTiles) {
      if (job_.layout.column_stride == 1) {
        for (; column + kWideTile <= width; column += kWideTile)
          ReduceFixed<kWideTile>(task, column);
        for (; column + kNarrowTile <= width; column += kNarrowTile)
          ReduceFixed<kNarrowTile>(task, column);
        if constexpr (kHasVectorSums) {
          if (width - column == kNarrowTile / 2) return ReduceFixed<kNarrowTile / 2>(task, column);
        }
        if (width - column == kPointTile) return ReduceFixed<kPointTile>(task, column);
      }
      if (width - column < kPointTile) {
        for (; column < width; ++column) ReduceFixed<1>(task, column);
      }
    }
    for (; column < width; column += kWideTile)
      ReduceTile<0>(task, column, std::min(+kWideTile, width - column));
  }

  template <std::int64_t kWidth>
  HWY_INLINE void ReduceFixed(const Task& task, std::int64_t column) const {
    [[maybe_unused]] const bool is_short = task.rows.end - task.rows.begin < 1LL << job_.leaf_shift;
    if constexpr (kHasVectorSums) {
      if (is_short && !job_.data.has_initial && SumShortSegment<kWidth>(task, column)) return;
    } else if constexpr (kWidth <= kPointTile) {
      if (is_short) return ReduceShortSegment<kWidth>(task, column);
    }
    ReduceTile<kWidth>(task, column, kWidth);
  }

  HWY_INLINE const Word* ColumnAt(std::int64_t batch, std::int64_t column) const {
    return static_cast<const Word*>(job_.data.table) +
           (batch * job_.layout.batch_stride + column * job_.layout.column_stride);
  }

  // For a few columns of a segment that is shorter than a leaf, which would not repay a call.
  template <std::int64_t kWidth>
  HWY_INLINE void ReduceShortSegment(const Task& task, std::int64_t column) const {
    Total totals[kWidth];
    std::fill_n(totals, kWidth, reducer_.Identity());
    const auto add = [&](const Word* row, Real weight, std::int64_t position) HWY_ATTR {
#pragma GCC unroll 4
      for (std::int64_t c = 0; c < kWidth; ++c)
        totals[c] = reducer_.Combine(totals[c], reducer_.Read(Load(row[c]), weight, position));
    };
    ForEachRow(ColumnAt(task.batch, column), task.rows, /*width=*/1, add);
    Finish(task, column, kWidth, totals);
  }

  // For a segment that is shorter than a leaf. It gives up, and returns false, at a mean whose sum
  // is not finite.
  template <std::int64_t kWidth>
  HWY_INLINE bool SumShortSegment(const Task& task, std::int64_t column) const {
    const typename Sums<kWidth>::Tag d;
    Sums<kWidth> sums;
    const auto first = hn::Set(d, task.size > 0 ? 0 : static_cast<Real>(job_.data.empty));
    sums.ForEach([&](auto& sum, std::int64_t /*c*/) HWY_ATTR { sum = first; });
    SumRows(ColumnAt(task.batch, column), task.rows, sums);
    if (job_.layout.merge == Merge::kMean && task.size > 1) {
      const auto divisor = hn::Set(d, static_cast<Real>(task.size));
      auto are_finite = hn::IsFinite(divisor);
      sums.ForEach([&](auto& sum, std::int64_t /*c*/) HWY_ATTR {
        are_finite = hn::And(are_finite, hn::IsFinite(sum));
        sum = hn::Div(sum, divisor);
      });
      if (!hn::AllTrue(d, are_finite)) return false;
    }
    T* const out = static_cast<T*>(job_.data.out) + (task.result * job_.layout.width + column);
    sums.ForEach([&](auto sum, std::int64_t c) HWY_ATTR { StoreNarrowed(sum, d, out + c); });
    return true;
  }

  template <std::int64_t kWidth>
  HWY_INLINE void SumRows(const Word* table, const Range rows, Sums<kWidth>& sums) const {
    const typename Sums<kWidth>::Tag d;
    ForEachRow(table, rows, kWidth,
               [&](const Word* row, Real weight, std::int64_t /*position*/) HWY_ATTR {
                 sums.ForEach([&](auto& sum, std::int64_t c) HWY_ATTR {
                   sum = hn::MulAdd(LoadWidened(d, reinterpret_cast<const T*>(row + c)),
                                    hn::Set(d, weight), sum);
                 });
               });
  }

  // `kWidth` is `given_width`, or 0.
  template <std::int64_t kWidth>
  HWY_NOINLINE HWY_FLATTEN void ReduceTile(const Task& task, std::int64_t column,
                                           std::int64_t given_width) const {
    const base::SegmentLayout& layout = job_.layout;
    const std::int64_t width = kWidth > 0 ? kWidth : given_width;
    const Word* const table = ColumnAt(task.batch, column);
    constexpr std::int64_t kRoom = kWidth > 0 ? kWidth : kWideTile;

    // The rows outside the leaves that the segment contains.
    const int shift = job_.leaf_shift;
    const Range leaves{(task.rows.begin + (std::int64_t{1} << shift) - 1) >> shift,
                       task.rows.end >> shift};
    const bool has_leaves = !task.is_leaf && leaves.begin < leaves.end;
    Range rows{task.rows.begin, has_leaves ? leaves.begin << shift : task.rows.end};
    Total running[kRoom];
    for (std::int64_t c = 0; c < width; ++c) running[c] = reducer_.Identity();
    for (int part = has_leaves ? 2 : 1; part > 0; --part) {
      AddRows<kWidth>(table, rows, width, running);
      rows = {leaves.end << shift, task.rows.end};
    }

    Total* const leaf_totals = static_cast<Total*>(job_.totals);
    if (task.is_leaf) {
      for (std::int64_t c = 0; c < width; ++c)
        leaf_totals[task.result * layout.width + column + c] = running[c];
      return;
    }
    Total totals[kRoom];
    for (std::int64_t c = 0; c < width; ++c) totals[c] = running[c];
    if (has_leaves) AddLeaves(task.batch, leaves, column, width, totals);
    Finish(task, column, width, totals);
  }

  // Calls `visit(row, weight, position)` for the rows that are not padding.
  // Rows of a large table miss the TLB, and only those in the core's instruction window overlap
  // their page walks. So each instruction in this loop costs time, although it waits for memory.
  template <class Visit>
  HWY_INLINE void ForEachRow(const Word* table, const Range rows, const std::int64_t width,
                             const Visit& visit) const {
    const std::int64_t row_stride = job_.layout.row_stride;
    const std::int64_t padding = job_.layout.padding;
    const std::int64_t last_prefetching =
        job_.layout.column_stride == 1 ? job_.layout.length - 1 - kRowsAhead : -1;
    const auto* const weights = static_cast<const Real*>(job_.data.weights);
    const auto row_of = [indices = job_.data.indices](std::int64_t p) {
      return indices ? indices[p] : p;
    };
    for (std::int64_t p = rows.begin; p < rows.end; ++p) {
      if (width > 1 && HWY_LIKELY(p <= last_prefetching)) {
        // Rows are used so soon that they go straight to the L1 cache.
        const Word* const later = table + row_of(p + kRowsAhead) * row_stride;
        for (std::int64_t c = 0; c < width; c += kCacheLine / sizeof(T))
          __builtin_prefetch(later + c);
      }
      const std::int64_t row = row_of(p);
      if (HWY_LIKELY(row != padding))
        visit(table + row * row_stride, weights != nullptr ? weights[p] : 1, p);
    }
  }

  template <std::int64_t kWidth>
  HWY_INLINE void AddRows(const Word* table, const Range rows, const std::int64_t width,
                          Total* HWY_RESTRICT running) const {
    if constexpr (kHasVectorSums && kWidth > 0) {
      const typename Sums<kWidth>::Tag d;
      Sums<kWidth> sums;
      sums.ForEach([&](auto& sum, std::int64_t c) HWY_ATTR { sum = hn::LoadU(d, running + c); });
      SumRows(table, rows, sums);
      sums.ForEach([&](auto sum, std::int64_t c) HWY_ATTR { hn::StoreU(sum, d, running + c); });
    } else {
      const Reducer reducer = reducer_;
      const std::int64_t step = kWidth > 0 ? 1 : job_.layout.column_stride;
      ForEachRow(
          table, rows, width, [&](const Word* row, Real weight, std::int64_t position) HWY_ATTR {
#pragma omp simd
            for (std::int64_t c = 0; c < width; ++c)
              running[c] =
                  reducer.Combine(running[c], reducer.Read(Load(row[c * step]), weight, position));
          });
    }
  }

  HWY_NOINLINE void AddLeaves(std::int64_t batch, Range leaves, std::int64_t column,
                              std::int64_t width, Total* totals) const {
    const Total* const first =
        static_cast<const Total*>(job_.totals) + batch * job_.leaves() * job_.layout.width + column;
    for (std::int64_t leaf = leaves.begin; leaf < leaves.end;) {
      Total group[kWideTile];
      std::fill_n(group, width, reducer_.Identity());
      for (const std::int64_t end = std::min(leaf + kLeavesPerGroup, leaves.end); leaf < end;
           ++leaf) {
        for (std::int64_t c = 0; c < width; ++c)
          group[c] = reducer_.Combine(group[c], first[leaf * job_.layout.width + c]);
      }
      for (std::int64_t c = 0; c < width; ++c) totals[c] = reducer_.Combine(totals[c], group[c]);
    }
  }

  HWY_INLINE void Finish(const Task& task, std::int64_t column, std::int64_t width,
                         Total* totals) const {
    const base::SegmentLayout::Data& data = job_.data;
    const Reducer reducer = reducer_;
    const std::int64_t first = task.result * job_.layout.width + column;
    Word* const out = static_cast<Word*>(data.out) + first;
    if constexpr (math::FindsPositions<Reducer>) {
      for (std::int64_t c = 0; c < width; ++c)
        data.maxima.Set(first + c,
                        task.size > 0 ? data.indices[totals[c].position] : data.no_index);
    }
    if (task.size == 0) {
      std::fill_n(out, width, Stored(static_cast<Real>(data.empty)));
      return;
    }
    if (data.has_initial) {
      const Total initial = reducer.Read(static_cast<Real>(data.initial), 1, 0);
      for (std::int64_t c = 0; c < width; ++c) totals[c] = reducer.Combine(initial, totals[c]);
    }
    if constexpr (std::is_same_v<Total, Real>) {
      if (job_.layout.merge == Merge::kMean) {
        const auto divisor = static_cast<Real>(task.size);
        int overflows = 0;
        for (std::int64_t c = 0; c < width; ++c) {
          overflows |= std::isfinite(totals[c]) ? 0 : 1;
          out[c] = Stored(reducer.Result(totals[c], divisor));
        }
        for (std::int64_t c = 0; overflows != 0 && c < width; ++c) {
          if (!std::isfinite(totals[c])) out[c] = Stored(ScaledMean(task, column + c));
        }
        return;
      }
    }
    for (std::int64_t c = 0; c < width; ++c) out[c] = Stored(reducer.Result(totals[c], 1));
  }

  // The mean of a column whose sum is not finite, from its terms over 2^64.
  HWY_NOINLINE Real ScaledMean(const Task& task, std::int64_t column) const {
    const base::SegmentLayout& layout = job_.layout;
    const Word* const table = ColumnAt(task.batch, column);
    double sum = job_.data.has_initial ? job_.data.initial * 0x1p-64 : 0;
    for (std::int64_t p = task.rows.begin; p < task.rows.end && !std::isnan(sum); ++p) {
      if (RowAt(p) == layout.padding) continue;
      sum += Load(table[RowAt(p) * layout.row_stride]) * 0x1p-64 * WeightAt(p);
    }
    return static_cast<Real>(sum / static_cast<double>(task.size) * 0x1p64);
  }

  SegmentJob job_;
  Reducer reducer_;
};

SegmentLoops LoopsFor(const base::SegmentLayout& layout) {
  const auto loops = []<class Loop>(std::type_identity<Loop>) {
    return SegmentLoops{Loop::ReduceLeaves, Loop::ReduceSegments};
  };
  return math::VisitType(layout.dtype, [&]<class T>(T) -> SegmentLoops {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      if (layout.finds_maxima)
        return loops(std::type_identity<SegmentLoop<T, math::SegmentArgmax>>());
      if (layout.merge == Merge::kMultiply)
        return loops(std::type_identity<SegmentLoop<T, math::SegmentProduct>>());
      if (layout.merge == Merge::kMin || layout.merge == Merge::kMax)
        return loops(std::type_identity<SegmentLoop<T, math::SegmentExtreme>>());
      return loops(std::type_identity<SegmentLoop<T, math::SegmentSum>>());
    } else {
      return {};
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

SegmentLoops FindSegmentLoops(const base::SegmentLayout& layout) {
  return TRIOPS_DISPATCH(LoopsFor)(layout);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
