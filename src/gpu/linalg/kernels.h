#pragma once

// The tasks that our own kernels run. `base::Routine` describes their operands.

#include "core/dispatch/context.h"
#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void RunAuxOp(const core::Context& context, const base::Task& task);
void RunBatchedQr(const core::Context& context, const base::Task& task);
void RunSumSquares(const core::Context& context, const base::Task& task);
void RunTrsmFallback(const core::Context& context, const base::Task& task);
void RunSolveRankDeficient(const core::Context& context, const base::Task& task);

// Runs a sweep of a `kJacobi`. Each matrix has in `last_sweeps` the last one that it is known to
// need, and a rotation raises that to the next.
void RunJacobiSweep(const core::Context& context, const base::Task& task, int sweep,
                    int* last_sweeps);

// Records the task's fault for a matrix whose `info` is not 0, or whose diagonal or rank is bad if
// the task checks that. `info` may be null.
void RecordFailures(const core::Context& context, const base::Task& task, const int* info);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
