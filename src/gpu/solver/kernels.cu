#include <bit>
#include <cstdint>

#include "base/solver/touch.h"
#include "gpu/kernel/launch.h"
#include "gpu/kernel/record.h"
#include "gpu/kernel/team.h"
#include "gpu/solver/grids.h"
#include "gpu/solver/kernels.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Task;

template <class T>
__global__ void __launch_bounds__(kThreads)
    TouchPieces(const Task task, const int lane_bits, const FaultSink faults) {
  const std::int64_t pieces = base::PiecesOfEach(task.a);
  ForEachTile<1>(task.count * pieces << lane_bits, [&](std::int64_t thread) {
    const std::int64_t piece = thread >> lane_bits;
    const auto lane = static_cast<int>(thread - (piece << lane_bits));
    if (!base::Touch<T>(task, piece / pieces, piece % pieces, lane, 1 << lane_bits))
      Record(faults, core::Fault::Kind::kNoConvergence, piece / pieces, 0);
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    FindFailures(const Task task, const int* info, const int pivots, const core::Fault::Kind kind,
                 const FaultSink faults) {
  ForEachTile<1>(task.count * pivots, [&](std::int64_t thread) {
    const std::int64_t matrix = thread / pivots;
    int found = info != nullptr ? info[matrix] : 0;
    if (found == 0 && base::ChecksDiagonal(task.routine) &&
        base::IsBadPivot<T>(task, matrix, static_cast<int>(thread % pivots)))
      found = base::FirstBadPivot<T>(task, matrix);
    if (found != 0) Record(faults, kind, matrix, found);
  });
}

template <class T>
__global__ void __launch_bounds__(kTeam* kMostTeams) SumColumnSquares(const Task task) {
  __shared__ double sums[kMostTeams];
  for (std::int64_t i = blockIdx.x; i < task.count * task.a.columns; i += gridDim.x) {
    const T* const x = task.a.At<T>(i / task.a.columns, i % task.a.columns);
    double sum = 0;
#pragma unroll 4
    for (std::int64_t row = threadIdx.x; row < task.a.rows; row += blockDim.x)
      sum += double{x[row]} * x[row];
    sum = TeamReduce(sum, [](double a, double b) { return a + b; });
    if (TeamLane() == 0) sums[TeamIndex()] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (unsigned team = 1; team < blockDim.x / kTeam; ++team) sum += sums[team];
      *task.b.At<T>(i / task.a.columns, i % task.a.columns) = static_cast<T>(sum);
    }
    __syncthreads();
  }
}

}  // namespace

void RunTouch(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const FaultSink faults = task.fault ? SinkFor(context) : FaultSink{};
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, TouchPieces<T>, TileGrid(task.count * base::PiecesOfEach(task.a) * lanes, 1),
           task, std::countr_zero(lanes), faults);
  });
}

void RunSumSquares(const core::Context& context, const Task& task) {
  const Grid grid = BlockGrid(task.count * task.a.columns, task.a.rows / 8 + 1, kTeam * kMostTeams);
  base::VisitReal(task, [&]<class T>(T) { Launch(context, SumColumnSquares<T>, grid, task); });
}

void RecordFailures(const core::Context& context, const Task& task, const int* info) {
  if (!task.fault) return;
  const core::Fault::Kind kind = *task.fault;
  const int pivots = base::ChecksDiagonal(task.routine) ? task.a.rows : 1;
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, FindFailures<T>, TileGrid(task.count * pivots, 1), task, info, pivots, kind,
           SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
