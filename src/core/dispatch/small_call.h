#pragma once

#include <cstdint>

namespace infini::ops::inline triops_abi::core {

// Whether a call on `count` elements is latency-bound on a GPU: its time goes mostly into launching
// kernels and waiting for their first loads, so the shortest code in the fewest launches wins. The
// limit is 2^20 elements, divided by `weight` for work that costs more for each element.
bool IsSmallCall(std::int64_t count, int weight = 1);

// Lowers that limit, so that tests reach the other kernels with small data. Returns the old one.
std::int64_t SetSmallCallLimit(std::int64_t limit);

}  // namespace infini::ops::inline triops_abi::core
