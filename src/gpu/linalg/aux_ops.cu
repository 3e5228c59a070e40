// The kernels that a program runs around the vendor's routines: the elementwise operations of
// ops/linalg/aux_ops.h, the residuals of `Lstsq`, and the fallback of a triangular solve.

#include <bit>
#include <cstdint>

#include "gpu/linalg/grids.cuh"
#include "gpu/linalg/kernels.h"
#include "gpu/linalg/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "ops/linalg/aux_ops.h"
#include "ops/linalg/trsm_fallback.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Task;

// 2^`lane_bits` neighbouring threads share each chunk of a column.
template <class T>
__global__ void __launch_bounds__(kThreads)
    LinalgAuxOp(const Task task, const int lane_bits, const FaultSink faults) {
  const std::int64_t chunks = base::ChunksPerMatrix(task.a);
  ForEachTile<1>(task.count * chunks << lane_bits, [&](std::int64_t thread) {
    const std::int64_t chunk = thread >> lane_bits;
    const auto lane = static_cast<int>(thread - (chunk << lane_bits));
    if (!base::ApplyAuxOp<T>(task, chunk / chunks, chunk % chunks, lane, 1 << lane_bits))
      RecordFault(faults, core::Fault::Kind::kNoConvergence, chunk / chunks, 0);
  });
}

// A block sums the squares of one column, in float64.
template <class T>
__global__ void __launch_bounds__(kLogicalWarp* kMaxWarps) SumColumnSquares(const Task task) {
  __shared__ double sums[kMaxWarps];
  for (std::int64_t i = blockIdx.x; i < task.count * task.a.columns; i += gridDim.x) {
    const T* const x = task.a.At<T>(i / task.a.columns, i % task.a.columns);
    double sum = 0;
#pragma unroll 4
    for (std::int64_t row = threadIdx.x; row < task.a.rows; row += blockDim.x)
      sum += double{x[row]} * x[row];
    sum = WarpReduce(sum, [](double a, double b) { return a + b; });
    if (LaneId() == 0) sums[WarpId()] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (unsigned warp = 1; warp < blockDim.x / kLogicalWarp; ++warp) sum += sums[warp];
      *task.b.At<T>(i / task.a.columns, i % task.a.columns) = static_cast<T>(sum);
    }
    __syncthreads();
  }
}

// A block checks one solution of a trsm, and solves for it again if it is not finite.
template <class T>
__global__ void __launch_bounds__(kThreads) TrsmFallback(const TRIOPS_GRID_CONSTANT Task task) {
  __shared__ int has_overflowed;
  const auto lane = static_cast<int>(threadIdx.x);
  const auto lanes = static_cast<int>(blockDim.x);
  const int num_rhs = base::TriangularSystem<T>::NumRhs(task);
  for (std::int64_t i = blockIdx.x; i < task.count * num_rhs; i += gridDim.x) {
    const base::TriangularSystem<T> system(task, i / num_rhs, i % num_rhs);
    if (lane == 0) has_overflowed = 0;
    __syncthreads();
    if (!system.IsFinite(lane, lanes)) atomicExch(&has_overflowed, 1);
    __syncthreads();
    if (has_overflowed != 0) system.Solve(lane, lanes, [] { __syncthreads(); });
    __syncthreads();
  }
}

}  // namespace

void RunTrsmFallback(const core::Context& context, const Task& task) {
  base::VisitReal(task.dtype, [&]<class T>(T) {
    const std::int64_t num_rhs = task.count * base::TriangularSystem<T>::NumRhs(task);
    Launch(context, TrsmFallback<T>,
           BlockGrid(num_rhs, task.a.rows / linalg_tuning::kTrsmRowsPerThread + 1, kThreads), task);
  });
}

void RunAuxOp(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const FaultSink faults = task.fault ? SinkFor(context) : FaultSink{};
  base::VisitReal(task.dtype, [&]<class T>(T) {
    Launch(context, LinalgAuxOp<T>, TileGrid(task.count * base::ChunksPerMatrix(task.a) * lanes, 1),
           task, std::countr_zero(lanes), faults);
  });
}

void RunSumSquares(const core::Context& context, const Task& task) {
  const Grid grid =
      BlockGrid(task.count * task.a.columns, task.a.rows / linalg_tuning::kRowsPerLane + 1,
                kLogicalWarp * kMaxWarps);
  base::VisitReal(task.dtype,
                  [&]<class T>(T) { Launch(context, SumColumnSquares<T>, grid, task); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
