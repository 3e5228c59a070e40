#pragma once

// The thresholds of the CPU's map engine. Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu::map_tuning {

// The size of a tile, in bytes of its widest operand. A tile that must be packed stays in the L1
// cache. One that is used in place needs no buffer, and is larger to save work per tile.
inline constexpr std::int64_t kPackedTileBytes = 8 << 10;
inline constexpr std::int64_t kInPlaceTileBytes = 32 << 10;
// A tile reads at least two cache lines from each column of a transposed input.
inline constexpr std::int64_t kTransposedRunBytes = 128;
// If the two inner axes hold fewer elements, the longest axis supplies the rows of a tile.
inline constexpr std::int64_t kMinTileElements = 64;
// An expensive functor is divided among threads as if it moved this many times its bytes.
inline constexpr std::int64_t kExpensiveWeight = 4;

// Up to this many contiguous elements are never worth a second thread, and need no tiles.
inline constexpr std::int64_t kMaxDirectElements = 4096;

// Contiguous rows of at least this many elements go to the loop one by one, without packing.
inline constexpr std::int64_t kLongRow = 64;
// A chunk prefetches about this much of each operand. The prefetches come in one burst, and a
// longer burst would stall the arithmetic. A shorter chunk would not repay the calls of its loops.
inline constexpr std::int64_t kPrefetchBurstBytes = 512;
inline constexpr std::int64_t kMinChunkElements = 256;
// The bursts cost an expensive functor up to a third, which only data from memory repays.
inline constexpr std::int64_t kMaxUnfetchedExpensiveBytes = 3 * kMaxUnfetchedBytes;

// On a Xeon, a load waits for an earlier store whose address is the same modulo this period. That
// happens to every vector if the output is up to `kAliasingDistance` ahead of an input.
inline constexpr std::uintptr_t kAliasingPeriod = 64 << 10;
inline constexpr std::uintptr_t kAliasingDistance = 4 * kCacheLine;

}  // namespace infini::ops::inline triops_abi::cpu::map_tuning
