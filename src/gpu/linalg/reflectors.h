#pragma once

#include "core/dispatch/context.h"
#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Whether `RunReflectors` takes the task, and is faster than the vendor's routine on each matrix.
bool SuitsReflectors(const base::Task& task);
void RunReflectors(const core::Context& context, const base::Task& task);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
