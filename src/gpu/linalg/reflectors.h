#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Whether `RunBatchedQr` takes the task, and is faster than the vendor's routine on each matrix.
bool PrefersBatchedQr(const base::Task& task);
void RunBatchedQr(const core::Context& context, const base::Task& task);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
