#pragma once

#include "infini/ops/registry.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Adds every operator, lowered onto the GPU's engines.
void AddOperators(Registry& registry, Device::Type type);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
