#pragma once

// The thresholds of the CPU's `TriangleMask` and `Iota`. Measured on a Xeon with AVX-512 and an
// EPYC with AVX2.

#include <cstdint>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu::create_tuning {

// A shorter segment does not repay a call of its own, nor streaming stores. Matrices with shorter
// rows are ANDed with a precomputed mask instead, if that is small enough to stay in the cache.
inline constexpr std::int64_t kShortRowBytes = 8 * kCacheLine;
inline constexpr std::int64_t kMaxMaskBytes = 64 << 10;
// Input rows that are shorter than this, and have gaps between them, are copied by the map engine.
inline constexpr std::int64_t kMinGappedRowBytes = kShortRowBytes / 2;
// The mask is applied in chunks of this size, with prefetches in between.
inline constexpr std::int64_t kChunkBytes = 1 << 10;

// `Iota` fills a buffer of this size in the L1 cache before it streams it out.
inline constexpr std::int64_t kIotaChunkBytes = 4 << 10;

}  // namespace infini::ops::inline triops_abi::cpu::create_tuning
