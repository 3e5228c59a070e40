#pragma once

#include <cstdint>

namespace infini::ops::inline triops_abi::core {

// Whether a GPU spends a call on this many elements mostly in starting its kernels and in waiting
// for their first loads. Then the shortest code in the fewest launches wins.
// The limit is divided by `weight`.
bool IsSmallCall(std::int64_t count, int weight = 1);

// Lowers that limit, so that tests reach the other kernels with small data. Returns the old one.
std::int64_t SetSmallCallLimit(std::int64_t limit);

}  // namespace infini::ops::inline triops_abi::core
