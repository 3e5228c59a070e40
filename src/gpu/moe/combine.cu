// The weighted sum of each token's rows, for `moe_unpermute` and `moe_sum`. A warp takes 32 packs
// of a token's columns, or 32 single columns if the rows are not aligned to packs. It goes through
// the slots eight at a time: a lane fetches each one's row and weight, shuffles hand them round,
// and every lane has its eight packs in flight before it adds them in order.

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
using moe_tuning::kCombineRows;

// Before its ids arrive, a token cannot know its rows. But together the tokens can prefetch them
// all, if each takes those that have its slots' numbers. Here a lane does so for one slot, and for
// its share of the warp's columns.
template <class T, int kSize>
__device__ void PrefetchRow(const CombineProblem& problem, const CombineProblem::Data& data,
                            std::int64_t slot, std::int64_t column) {
  if (slot >= data.ids.limit || column >= problem.width) return;
  const std::int64_t first = column - LaneId() % kCombineRows * kSize;
  const T* const from = static_cast<const T*>(data.rows) + slot * problem.row_stride + first;
  Prefetch(from);
  if (first + kCombineRows / 2 * kSize < problem.width) Prefetch(from + kCombineRows / 2 * kSize);
}

template <class T, int kSize>
__global__ void __launch_bounds__(kStreamingThreads)
    CombineRows(const RowTasks tasks, const CombineProblem problem, const CombineProblem::Data data,
                const bool prefetches, const FaultSink faults) {
  using Real = CombineProblem::Real<T>;
  using Unit = std::conditional_t<kSize == 1, std::array<T, 1>, Pack<T, kSize>>;
  const unsigned task = WarpTask();
  const auto [token, chunk] = tasks[task];
  const std::int64_t column = (chunk * kLogicalWarp + LaneId()) * kSize;
  const bool is_inside = column < problem.width;
  const T* const origin = static_cast<const T*>(data.rows) + token * problem.token_stride + column;
  const auto k = static_cast<unsigned>(problem.k);
  GridDependencySync();
  if (task >= tasks.count) return;

  Real sums[kSize] = {};
  std::int64_t bad_id = -1;
#pragma unroll 1
  for (unsigned first = 0; first < k; first += kCombineRows) {
    // A slot without a row adds its weight times 0. For the weight -0.0, that changes no bit.
    std::int32_t own_row = -1;
    Real own_weight = -0.0;
    if (const unsigned j = first + LaneId() % kCombineRows; j < k) {
      const std::int64_t slot = token * k + j;
      if (prefetches) PrefetchRow<T, kSize>(problem, data, slot, column);
      const Real weight = problem.Weight<T, Halves>(data, slot);
      const std::int64_t id = data.ids.ids ? data.ids[slot] : j;
      if (data.ids.IsValid(id)) {
        own_row = static_cast<std::int32_t>(problem.ids_are_rows ? id : j);
        own_weight = weight;
      } else if (id != -1) {
        own_weight = std::numeric_limits<Real>::quiet_NaN();
        bad_id = id;
      }
    }
    Unit units[kCombineRows] = {};
#pragma unroll
    for (int u = 0; u < kCombineRows; ++u) {
      const std::int32_t row = Shuffle(own_row, FirstPhysicalLane() + u);
      if (row >= 0 && is_inside)
        units[u] = *reinterpret_cast<const Unit*>(origin + row * problem.row_stride);
    }
#pragma unroll
    for (int u = 0; u < kCombineRows; ++u) {
      const Real weight = Shuffle(own_weight, FirstPhysicalLane() + u);
#pragma unroll
      for (int i = 0; i < kSize; ++i)
        sums[i] = std::fma(weight, math::Widen<Halves>(units[u][i]), sums[i]);
    }
  }

  if (is_inside) {
    T* const out = static_cast<T*>(data.out) + token * problem.width + column;
    const auto result = [&](int i) { return math::Convert<T, Halves>(sums[i]); };
    if constexpr (kSize == 1) {
      *out = result(0);
    } else {
      Unit::From(result).Store(out);
    }
  }
  ReportIfBad(faults, data.ids, bad_id);
}

template <class T, int kSize>
void LaunchCombine(const core::Context& context, const CombineProblem& problem,
                   const CombineProblem::Data& data) {
  const bool prefetches =
      problem.ids_are_rows &&
      data.ids.limit * problem.width <= moe_tuning::kMaxPrefetchedBytes / std::int64_t{sizeof(T)};
  const std::int64_t chunks = math::CeilDiv(problem.width, kLogicalWarp * kSize);
  LaunchRowTasks(problem.tokens, chunks, [&](const RowTasks& tasks) {
    Launch(context, CombineRows<T, kSize>, WarpTaskGrid(tasks.count), tasks, problem, data,
           prefetches, SinkFor(context));
  });
}

}  // namespace

void Combiner::Run(const core::Context& context, const CombineProblem::Data& data) const {
  Runs runs(problem_.width, ElementSize(problem_.dtype));
  runs.Step(problem_.token_stride);
  runs.Step(problem_.row_stride);
  const bool is_aligned = runs.At(data.rows).At(data.out).unit_bytes() == kPackBytes;
  math::VisitType(problem_.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      if (is_aligned) return LaunchCombine<T, kPackBytes / sizeof(T)>(context, problem_, data);
      LaunchCombine<T, 1>(context, problem_, data);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
