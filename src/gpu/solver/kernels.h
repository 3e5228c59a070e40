#pragma once

// The tasks that our own kernels do around the vendor's routines.

#include "base/solver/task.h"
#include "core/context.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void RunTouch(const core::Context& context, const base::Task& task);
void RunSumSquares(const core::Context& context, const base::Task& task);

// Records the task's fault for a matrix whose `info` is not 0, or whose diagonal is bad if the task
// checks that. `info` may be null.
void RecordFailures(const core::Context& context, const base::Task& task, const int* info);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
