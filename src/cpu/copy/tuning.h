#pragma once

// The thresholds of the CPU's `Concat`. Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::concat_tuning {

// A tile of the output stays in the L1 cache.
inline constexpr std::int64_t kTileBytes = 8 << 10;
// The strips of a large call are prefetched only on Intel's processors. An EPYC is faster with its
// hardware prefetcher alone, and with tiles so thin that all strips advance together.
inline constexpr std::int64_t kThinTileBytes = 1 << 10;
// A tile has enough rows to take this much from each strip, which repays finding the strip.
inline constexpr std::int64_t kBytesPerStrip = 512;
// Shorter rows would be mostly partial cache lines, which streaming stores cannot write.
inline constexpr std::int64_t kMinStreamedBytes = 1 << 10;

}  // namespace infini::ops::inline triops_abi::cpu::concat_tuning
