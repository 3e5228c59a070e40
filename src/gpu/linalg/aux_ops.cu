#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gpu/linalg/grids.cuh"
#include "gpu/linalg/kernels.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "ops/linalg/aux_ops.h"
#include "ops/linalg/trsm_fallback.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Task;

template <class T>
__global__ void __launch_bounds__(kThreads)
    LinalgAuxOp(const Task task, const int lane_bits, const FaultSink faults) {
  const std::int64_t chunks = base::ChunksPerMatrix(task.a);
  ForEachTile<1>(task.count * chunks << lane_bits, [&](std::int64_t thread) {
    const std::int64_t chunk = thread >> lane_bits;
    const auto lane = static_cast<int>(thread - (chunk << lane_bits));
    if (!base::ApplyAuxOp<T>(task, chunk / chunks, chunk % chunks, lane, 1 << lane_bits))
      Record(faults, core::Fault::Kind::kNoConvergence, chunk / chunks, 0);
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    RecordLinalgFaults(const Task task, const int* info, const int pivots,
                       const core::Fault::Kind kind, const FaultSink faults) {
  ForEachTile<1>(task.count * pivots, [&](std::int64_t thread) {
    const std::int64_t matrix = thread / pivots;
    int found = info != nullptr ? info[matrix] : 0;
    if (found == 0 && base::ChecksDiagonal(task.routine) &&
        base::IsBadPivot<T>(task, matrix, static_cast<int>(thread % pivots)))
      found = base::FirstBadPivot<T>(task, matrix);
    if (task.routine == base::Routine::kCheckRank && base::IsNearlySingular<T>(task, matrix))
      found = 1;
    if (found != 0) Record(faults, kind, matrix, found);
  });
}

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

// A block for each side.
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

// A team for each column.
template <class T>
__global__ void __launch_bounds__(kThreads)
    CheckEigenvectorNorms(const base::StridedBatch a, const std::int64_t columns,
                          const double tolerance, int* info) {
  constexpr int kWarps = kThreads / kLogicalWarp;
  for (std::int64_t first = std::int64_t{blockIdx.x} * kWarps; first < columns;
       first += std::int64_t{gridDim.x} * kWarps) {
    const std::int64_t column = std::min<std::int64_t>(first + WarpId(), columns - 1);
    const int rows = first + WarpId() < columns ? a.rows : 0;
    T* const x = a.At<T>(column / a.columns, column % a.columns);
    double sum = 0;
    for (int row = static_cast<int>(LaneId()); row < rows; row += kLogicalWarp)
      sum += double{x[row]} * x[row];
    const double length = std::sqrt(WarpReduce(sum, [](double s, double t) { return s + t; }));
    if (info == nullptr) {
      for (int row = static_cast<int>(LaneId()); row < rows; row += kLogicalWarp)
        x[row] = static_cast<T>(x[row] / length);
    } else if (rows > 0 && !(std::fabs(length - 1) <= tolerance)) {
      info[column / a.columns] = 1;
    }
  }
}

}  // namespace

void RunTrsmFallback(const core::Context& context, const Task& task) {
  base::VisitReal(task, [&]<class T>(T) {
    const std::int64_t num_rhs = task.count * base::TriangularSystem<T>::NumRhs(task);
    Launch(context, TrsmFallback<T>, BlockGrid(num_rhs, task.a.rows / 4 + 1, kThreads), task);
  });
}

void CheckUnitColumns(const core::Context& context, const Task& task, int* info) {
  const std::int64_t columns = task.count * task.a.columns;
  // In epsilons. Sound vectors of order 600 are within 10.
  const double tolerance = std::max(32.0, 2 * std::sqrt(task.a.rows));
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, CheckEigenvectorNorms<T>, TileGrid(columns * kLogicalWarp, 1), task.a, columns,
           tolerance * std::numeric_limits<T>::epsilon(), info);
  });
}

void RunAuxOp(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const FaultSink faults = task.fault ? SinkFor(context) : FaultSink{};
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, LinalgAuxOp<T>, TileGrid(task.count * base::ChunksPerMatrix(task.a) * lanes, 1),
           task, std::countr_zero(lanes), faults);
  });
}

void RunSumSquares(const core::Context& context, const Task& task) {
  const Grid grid =
      BlockGrid(task.count * task.a.columns, task.a.rows / 8 + 1, kLogicalWarp * kMaxWarps);
  base::VisitReal(task, [&]<class T>(T) { Launch(context, SumColumnSquares<T>, grid, task); });
}

void RecordFailures(const core::Context& context, const Task& task, const int* info) {
  if (!task.fault) return;
  const core::Fault::Kind kind = *task.fault;
  const int pivots = base::ChecksDiagonal(task.routine) ? task.a.rows : 1;
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, RecordLinalgFaults<T>, TileGrid(task.count * pivots, 1), task, info, pivots,
           kind, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
