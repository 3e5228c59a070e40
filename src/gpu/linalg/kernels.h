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

// Sets the `info` of each matrix that has a column far from unit length. Without `info`, it divides
// each column by its length.
void CheckUnitColumns(const core::Context& context, const base::Task& task, int* info);

// Records the task's fault for a matrix whose `info` is not 0, or whose diagonal or rank is bad if
// the task checks that. `info` may be null.
void RecordFailures(const core::Context& context, const base::Task& task, const int* info);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
