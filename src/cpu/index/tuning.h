#pragma once

// The thresholds of the CPU's `Indexed`. Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

#include "cpu/primitives/memory.h"

namespace infini::ops::inline triops_abi::cpu::index_tuning {

// Longer rows are divided among threads, and the hardware prefetcher keeps up with them.
inline constexpr std::int64_t kMaxRowBytes = 32 << 10;
// Of each row, the first bytes are prefetched, as many rows ahead as keep `kBytesInFlight` coming.
inline constexpr std::int64_t kRowPrefetchBytes = 512;
inline constexpr std::int64_t kBytesInFlight = 1024;
inline constexpr std::int64_t kMaxRowsAhead = 16;
// A table up to this size is likely to stay in the cache, so its rows are not prefetched.
inline constexpr std::int64_t kMaxUnfetchedTableBytes = kCachedBytes / 4;
// The processor itself overlaps the loads of many short rows, as long as they hit some cache.
inline constexpr std::int64_t kMaxShortRowBytes = 256;
inline constexpr std::int64_t kMaxUnfetchedShortRowTableBytes = 2 * kMaxUnfetchedBytes;
// Shorter rows are streamed only if they are whole cache lines.
inline constexpr std::int64_t kMinStreamedRowBytes = 8 * kCacheLine;

// Runs of fewer single elements share one loop, as they would not repay a call each.
inline constexpr std::int64_t kMinBatchedReads = 16;
// If such runs share their indices, so many at a time are copied down their columns.
inline constexpr std::int64_t kRunsPerColumnCopy = 64;
// Single elements are read in batches of this size, with prefetches in between.
inline constexpr std::int64_t kBatchBytes = 512;
inline constexpr std::int64_t kMinStreamedBatches = 4;
// A row that is read at random stays in the L2 cache up to this size. It is prefetched whole if
// there are at least `kMinReadsPerLine` reads for each of its cache lines.
inline constexpr std::int64_t kCachedRowBytes = 1 << 20;
inline constexpr std::int64_t kMinReadsPerLine = 4;
// Reads down the columns of a table that is larger than this go in bands of `kBandBytes`.
inline constexpr std::int64_t kMaxUnbandedBytes = kCachedRowBytes / 2;
inline constexpr std::int64_t kBandBytes = 1 << 10;

// The cost model of `PrefersMask`, in bytes of memory traffic. A scattered write costs at least a
// cache line. A mask must be broadcast over each run of contiguous elements, which adds a share of
// the element's size. Packing it costs `kPackingBytes` for each run, or for each element of runs
// shorter than `kShortRun`.
inline constexpr double kBroadcastShare = 1.0 / 16;
inline constexpr std::int64_t kShortRun = 16;
inline constexpr double kPackingBytes = 16;
// A mask that lies along the rows costs a call of the map's loop for each. Rows shorter than
// `kPackedRow` share their calls.
inline constexpr double kRowBytes = 160;
inline constexpr double kPackedRow = 64;

}  // namespace infini::ops::inline triops_abi::cpu::index_tuning
