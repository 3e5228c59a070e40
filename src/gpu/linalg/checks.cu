// Checks of what the vendor's solver returned. They run on the device, so that the host need not
// wait for `info`: a failure is recorded as a fault, which a later call throws.

#include <cstdint>

#include "gpu/linalg/kernels.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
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

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
