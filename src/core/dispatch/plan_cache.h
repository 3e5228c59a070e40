#pragma once

#include <memory>

#include "infini/ops/config.h"
#include "infini/ops/invocation.h"

namespace infini::ops::inline triops_abi::detail {

// The plan that `Call` would run, for a caller that brings the workspace from its own allocator.
std::shared_ptr<const PlanState> FindPlan(const Config& config, const Invocation& call);

}  // namespace infini::ops::inline triops_abi::detail
