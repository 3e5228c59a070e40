#pragma once

// Copies of many rows of one size, which may be too short to repay a call of `memcpy` each.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu {

// Calls `visitor` with a function `copy(to, from)` for rows of `bytes`, at least 1. It copies a row
// of up to a cache line in one move of a fixed size, or in two that overlap.
template <std::int64_t kMove = kCacheLine / 2, class Visitor>
void VisitRowCopy(std::int64_t bytes, const Visitor& visitor) {
  if constexpr (kMove == kCacheLine / 2) {
    if (bytes > kCacheLine) {
      return visitor([size = static_cast<std::size_t>(bytes)](char* to, const char* from) {
        std::memcpy(to, from, size);
      });
    }
  }
  if constexpr (kMove > 1) {
    if (bytes < kMove) return VisitRowCopy<kMove / 2>(bytes, visitor);
    if (bytes > kMove) {
      return visitor([last = bytes - kMove](char* to, const char* from) {
        std::memcpy(to, from, kMove);
        std::memcpy(to + last, from + last, kMove);
      });
    }
  }
  visitor([](char* to, const char* from) { std::memcpy(to, from, kMove); });
}

// The pitches are in bytes.
[[gnu::flatten]] inline void CopyRows(char* to, std::int64_t to_pitch, const char* from,
                                      std::int64_t from_pitch, std::int64_t bytes,
                                      std::int64_t rows) {
  VisitRowCopy(bytes, [=](const auto copy) {
#pragma GCC unroll 4
    for (std::int64_t r = 0; r < rows; ++r) copy(to + r * to_pitch, from + r * from_pitch);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
