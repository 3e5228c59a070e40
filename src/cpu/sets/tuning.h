#pragma once

// The thresholds of the sets family. Only the chunks of a sum affect a result.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::sets {

// Elements become bins in vector code, this many at a time, so that the bins stay in the L1 cache.
inline constexpr std::int64_t kBatch = 256;
// The cost of counting an element, as bytes moved, from which the threads are chosen.
inline constexpr std::int64_t kBytesPerElement = 8;
// Private tables have at most this many bins for each element, or clearing and merging them would
// take longer than counting. One of more than 8 MiB is not worth reserving for each thread.
inline constexpr std::int64_t kPrivateBinsPerElement = 1;
inline constexpr std::int64_t kMaxPrivateBins = 1 << 20;
// A lone thread with more bins counts straight into the output. With fewer, a table's spare bin
// saves it a branch, and copying the table costs little.
inline constexpr std::int64_t kMaxCopiedBins = 1 << 16;
// Weights are summed in up to 64 chunks, of at least 4 elements for each bin that there may be.
inline constexpr std::int64_t kMinSumChunk = 16 << 10;
inline constexpr std::int64_t kMaxSumChunks = 64;
// A bitmap may have this many bits for each element, which makes it as large as a sort's memory.
inline constexpr std::int64_t kBitmapBitsPerElement = 128;
// With room for fewer copies of the bitmap, all threads share one.
inline constexpr std::int64_t kMinBitmapCopies = 4;

}  // namespace infini::ops::inline triops_abi::cpu::sets
