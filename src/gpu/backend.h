#pragma once

#include "infini/ops/registry.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Adds the runtime and every operator.
void Register(Registry& registry);

// Its parts, each in the file that compiles the kernels.
void AddCompactions(Registry& registry);
void AddProducts(Registry& registry);
void AddReduce(Registry& registry);
void AddRankings(Registry& registry);
void AddScan(Registry& registry);
void AddScatters(Registry& registry);
void AddSolvers(Registry& registry);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
