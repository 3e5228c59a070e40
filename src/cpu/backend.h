#pragma once

#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi::cpu {

inline constexpr Device::Type kDeviceType = Device::Type::kCpu;

// The parts of the entry point, each in the file that compiles the kernels.
void AddCompactions(Registry& registry);
void AddProducts(Registry& registry);
void AddRankings(Registry& registry);
void AddReduce(Registry& registry);
void AddScan(Registry& registry);
void AddScatters(Registry& registry);
void AddSolvers(Registry& registry);

}  // namespace infini::ops::inline triops_abi::cpu
