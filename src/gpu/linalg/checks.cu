// Checks of what the vendor's solver returned. They run on the device, so that the host need not
// wait for `info`: a failure is recorded as a fault, which a later call throws.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gpu/linalg/kernels.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "ops/linalg/checks.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Task;

// One thread for each matrix, or for each pivot if the task checks the diagonal.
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
    if (found != 0) RecordFault(faults, kind, matrix, found);
  });
}

// A logical warp takes the norm of one column. See `CheckUnitColumns`.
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

void RecordFailures(const core::Context& context, const Task& task, const int* info) {
  if (!task.fault) return;
  const core::Fault::Kind kind = *task.fault;
  const int pivots = base::ChecksDiagonal(task.routine) ? task.a.rows : 1;
  base::VisitReal(task.dtype, [&]<class T>(T) {
    Launch(context, RecordLinalgFaults<T>, TileGrid(task.count * pivots, 1), task, info, pivots,
           kind, SinkFor(context));
  });
}

void CheckUnitColumns(const core::Context& context, const Task& task, int* info) {
  const std::int64_t columns = task.count * task.a.columns;
  // The tolerance is in epsilons. Sound eigenvectors of order 600 are within 10.
  const double tolerance = std::max(32.0, 2 * std::sqrt(task.a.rows));
  base::VisitReal(task.dtype, [&]<class T>(T) {
    Launch(context, CheckEigenvectorNorms<T>, TileGrid(columns * kLogicalWarp, 1), task.a, columns,
           tolerance * std::numeric_limits<T>::epsilon(), info);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
