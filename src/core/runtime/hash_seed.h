#pragma once

#include <cstdint>

namespace infini::ops::inline triops_abi::core {

// The seed for `math::Probes`, drawn once for each process. No result depends on it.
std::uint32_t HashSeed();

}  // namespace infini::ops::inline triops_abi::core
