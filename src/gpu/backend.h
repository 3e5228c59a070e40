#pragma once

#include "infini/ops/registry.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Adds the runtime and every operator.
void Register(Registry& registry);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
