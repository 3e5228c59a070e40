#pragma once

// The thresholds of the scans. Those that shape strips and chunks also set how float sums round.
// Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu {

// Short rows are grouped into strips of about this many elements, to repay finding a strip.
constexpr std::int64_t kStripElements = 4096;
// Where the input and the output are transposed against each other, a tile is at least this long:
// a cache line of floats.
constexpr std::int64_t kTransposedTileLength = 16;
// This many strips balance any number of threads, and are never cut into chunks.
constexpr std::int64_t kManyStrips = 128;
// Integer scans skip the chunks if each further thread has more strips than this.
constexpr std::int64_t kStripsPerThread = 4;
// The input and the output of a chunk fit a core's cache together.
constexpr std::int64_t kChunkBytes = kCachedBytes / 2;
// Passing the carries on takes well under a microsecond, unless a thread has lost its core.
constexpr int kSpinsBeforeYielding = 4096;

// A running extreme takes up to this many adjacent columns at a time, whose state fits the L1
// cache. It takes fewer to give each thread a strip, but not so few that rows would share cache
// lines.
constexpr std::int64_t kMaxExtremeColumns = 1024;
constexpr std::int64_t kMinExtremeColumns = 64;
// If only the input lies in columns, each column writes two streams, so it takes only a few. It
// takes them one by one if the cache lines of a column fit the L1 cache, where the next finds them.
constexpr std::int64_t kTransposedExtremeColumns = 8;
constexpr std::int64_t kMaxTransposedExtremeRow = 512;
// In a row, it skips blocks of this many elements that hold no new extreme.
constexpr std::int64_t kExtremeBlock = 32;
// A few columns are scanned one by one if their input and both outputs stay in the cache.
constexpr std::int64_t kMaxNarrowExtremeElements = kCachedBytes / 32;

// With fewer columns, it is faster to scan one at a time with its carry in a register.
constexpr std::int64_t kMinVectorColumns = 8;
// Shorter runs are not worth non-temporal stores, as their partial cache lines weigh too much.
constexpr std::int64_t kMinStreamedBytes = 8 * kCacheLine;

}  // namespace infini::ops::inline triops_abi::cpu
