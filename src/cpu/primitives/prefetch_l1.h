#pragma once

#include <cstdint>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu {

// As `Prefetch`, but into the L1 cache, for data that a vector loop is about to read. On a Xeon,
// such a loop takes up to a quarter longer with `Prefetch` if the data is in L2 already.
template <class T>
void PrefetchToL1(const T* data, std::int64_t offset, std::int64_t count = 1) {
  const auto first =
      reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * sizeof(T);
  for (std::int64_t i = 0; i < count; i += kCacheLine / sizeof(T)) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(first + static_cast<std::uintptr_t>(i) * sizeof(T)));
    asm volatile("");  // GCC drops a loop that only prefetches.
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
