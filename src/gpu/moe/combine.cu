// The weighted sum of each token's rows, for `moe_unpermute` and `moe_sum`. A warp takes a chunk of
// a token's columns, in packs, or in single elements if the rows are not aligned. It goes through
// the slots a few at a time: a lane fetches each one's row and weight, shuffles hand them round,
// and every lane has all its loads in flight before it adds them in order.

#include <array>
#include <limits>
#include <type_traits>

#include "gpu/moe/moe.h"
#include "gpu/moe/tuning.h"
#include "gpu/moe/warp_tasks.cuh"
#include "gpu/primitives/move.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::CombineProblem;

// What a lane has in flight: from each of `kRows` rows, `kUnits` units of `kSize` elements.
template <class Element, int kUnitSize, int kRowCount, int kUnitCount>
struct CombineShape {
  using T = Element;
  using Unit = std::conditional_t<kUnitSize == 1, std::array<T, 1>, Pack<T, kUnitSize>>;
  static constexpr int kSize = kUnitSize, kRows = kRowCount, kUnits = kUnitCount;
  static constexpr int kStride = kLogicalWarp * kSize;  // Between a lane's units.
  static constexpr int kChunk = kUnits * kStride;
};

// A slot without a row adds its weight times 0. For the weight -0.0, that changes no bit.
template <class Real>
struct Summand {
  bool has_row = false;
  std::int64_t offset = 0;
  Real weight = -0.0;
};

// A bad id gives the weight NaN, and is kept in `bad_id`.
template <class T, class Real = CombineProblem::Real<T>>
__device__ __forceinline__ Summand<Real> FetchSummand(const CombineProblem& problem,
                                                      const CombineProblem::Data& data,
                                                      std::int64_t token, unsigned j,
                                                      std::int64_t& bad_id) {
  if (j >= problem.k) return {};
  const std::int64_t slot = token * problem.k + j;
  const Real weight = problem.Weight<T, Halves>(data, slot);
  const std::int64_t id = data.ids.ids ? data.ids[slot] : j;
  if (data.ids.IsValid(id))
    return {true, (problem.ids_are_rows ? id : j) * problem.row_stride, weight};
  if (id == -1) return {};
  bad_id = id;
  return {false, 0, std::numeric_limits<Real>::quiet_NaN()};
}

// Before its ids arrive, a token cannot know its rows. But together the tokens can prefetch them
// all, if each takes the rows that have its slots' numbers.
template <class Shape>
__device__ void PrefetchRows(const CombineProblem& problem, const CombineProblem::Data& data,
                             std::int64_t token, std::int64_t chunk) {
  constexpr unsigned kLanesPerRow = kLogicalWarp / Shape::kRows;
  const unsigned j = LaneId() / kLanesPerRow;
  const std::int64_t row = token * problem.k + j;
  const std::int64_t column =
      chunk * Shape::kChunk + LaneId() % kLanesPerRow * (Shape::kChunk / kLanesPerRow);
  if (j < problem.k && row < data.ids.limit && column < problem.width)
    Prefetch(static_cast<const typename Shape::T*>(data.rows) + row * problem.row_stride + column);
}

template <class Shape>
__global__ void __launch_bounds__(kStreamingThreads, moe_tuning::kMinCombineBlocks)
    CombineRows(const RowTasks tasks, const CombineProblem problem, const CombineProblem::Data data,
                const bool prefetches, const FaultSink faults) {
  using T = typename Shape::T;
  using Unit = typename Shape::Unit;
  using Real = CombineProblem::Real<T>;
  const unsigned task = WarpTask();
  const auto [token, chunk] = tasks[task];
  const std::int64_t column = chunk * Shape::kChunk + LaneId() * Shape::kSize;
  const auto left =
      static_cast<int>(std::min<std::int64_t>(problem.width - column, +Shape::kChunk));
  const T* const origin = static_cast<const T*>(data.rows) + token * problem.token_stride + column;
  GridDependencySync();
  if (task >= tasks.count) return;
  if (prefetches) PrefetchRows<Shape>(problem, data, token, chunk);

  Real sums[Shape::kUnits][Shape::kSize] = {};
  std::int64_t bad_id = -1;
#pragma unroll 1
  for (unsigned first = 0; first < problem.k; first += Shape::kRows) {
    const Summand<Real> own =
        FetchSummand<T>(problem, data, token, first + LaneId() % Shape::kRows, bad_id);
    const std::uint32_t with_rows = OwnWarpBits(Ballot(own.has_row));
    Unit units[Shape::kRows][Shape::kUnits] = {};
#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r) {
      const T* const row = origin + Shuffle(own.offset, FirstPhysicalLane() + r);
#pragma unroll
      for (int u = 0; u < Shape::kUnits; ++u) {
        if ((with_rows >> r & 1) != 0 && u * Shape::kStride < left)
          units[r][u] = *reinterpret_cast<const Unit*>(row + u * Shape::kStride);
      }
    }

#pragma unroll
    for (int r = 0; r < Shape::kRows; ++r) {
      const Real weight = Shuffle(own.weight, FirstPhysicalLane() + r);
#pragma unroll
      for (int u = 0; u < Shape::kUnits; ++u) {
#pragma unroll
        for (int i = 0; i < Shape::kSize; ++i)
          sums[u][i] = std::fma(weight, math::Widen<Halves>(units[r][u][i]), sums[u][i]);
      }
    }
  }

#pragma unroll
  for (int u = 0; u < Shape::kUnits; ++u) {
    if (u * Shape::kStride >= left) continue;
    T* const out = static_cast<T*>(data.out) + token * problem.width + column + u * Shape::kStride;
    const auto result = [&](int i) { return math::Convert<T, Halves>(sums[u][i]); };
    if constexpr (Shape::kSize == 1) {
      *out = result(0);
    } else {
      Unit::From(result).Store(out);
    }
  }
  ReportIfBad(faults, data.ids, bad_id);
}

template <class Shape>
void LaunchCombine(const core::Context& context, const CombineProblem& problem,
                   const CombineProblem::Data& data) {
  constexpr std::int64_t kMaxElements =
      moe_tuning::kMaxPrefetchedBytes / std::int64_t{sizeof(typename Shape::T)};
  const bool prefetches = problem.ids_are_rows && data.ids.limit * problem.width <= kMaxElements;
  const auto launch = [&](const RowTasks& tasks) {
    Launch(context, CombineRows<Shape>, WarpTaskGrid(tasks.count), tasks, problem, data, prefetches,
           SinkFor(context));
  };
  LaunchRowTasks(problem.tokens, math::CeilDiv(problem.width, Shape::kChunk), launch);
}

}  // namespace

void Combiner::Run(const core::Context& context, const CombineProblem::Data& data) const {
  using moe_tuning::kCombineLoads;
  Runs runs(problem_.width, ElementSize(problem_.dtype));
  runs.Step(problem_.token_stride);
  runs.Step(problem_.row_stride);
  const bool is_aligned = runs.At(data.rows).At(data.out).unit_bytes() == kPackBytes;
  math::VisitType(problem_.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      constexpr int kPack = kPackBytes / sizeof(T);
      using Unaligned = CombineShape<T, 1, kCombineLoads, moe_tuning::kUnalignedColumns>;
      using FewRows = CombineShape<T, kPack, 2, kCombineLoads / 2>;
      using ManyRows = CombineShape<T, kPack, kCombineLoads, 1>;
      if (!is_aligned) return LaunchCombine<Unaligned>(context, problem_, data);
      if (problem_.k < kCombineLoads &&
          problem_.tokens * problem_.width >= moe_tuning::kMinWideOutputs)
        return LaunchCombine<FewRows>(context, problem_, data);
      LaunchCombine<ManyRows>(context, problem_, data);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
