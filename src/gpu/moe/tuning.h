#pragma once

// The thresholds of the moe family. Measured on an H200.

#include <cstdint>

#include "gpu/tuning.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::moe_tuning {

// A lane keeps up to this many of a token's experts in registers. The kernel then needs 64 of
// those.
inline constexpr int kMaxLaneExperts = 16;
// Otherwise it takes this many experts at a time from memory.
inline constexpr int kMemoryLaneExperts = 8;
// A block keeps its tokens' logits and keys in shared memory up to this size, which every GPU has.
// For a k of 8, that holds 1536 experts.
inline constexpr std::int64_t kMaxRouterSharedBytes = 62 << 10;
// Beyond that they are in the workspace, and a launch takes as many tokens as fit the L2 cache.
inline constexpr std::int64_t kMaxRouterWorkspace = 32 << 20;

// A block of the partition has a thread for each expert of a pass, and a counter for each of those
// in each warp: 32 KiB.
inline constexpr unsigned kMaxPartitionThreads = 512;
// One block partitions up to this many slots alone, if it need not write more padding than this.
// A step of 512 slots takes it 0.9 us, and a second launch 1.3.
inline constexpr std::int64_t kMaxSingleBlockSlots = 1024;
inline constexpr std::int64_t kMaxSingleBlockFill = 32 << 10;
// Every block reads the histograms of all tiles. With 32 or 128 tiles, 65536 slots take 1 to 2 us
// longer.
inline constexpr std::int64_t kMaxTiles = 64;
// The packs of histograms that a thread has in flight. Eight spill scalar registers on gfx942.
inline constexpr unsigned kHistogramLoads = 4;
// A thread writes this many elements of padding in the time that its first id takes to load.
inline constexpr std::int64_t kFillPerThread = 16;

// Up to this many slots, experts and bytes in a row, each warp that copies a row finds its position
// by itself. That work is quadratic, but saves a launch: 2.7 us for 8 slots, and 1.5 for 1024.
inline constexpr std::int64_t kMaxAllPairsSlots = 1024;
inline constexpr std::int64_t kMaxAllPairsExperts = 1024;
inline constexpr std::int64_t kMaxAllPairsRowBytes = 32 << 10;
// The ids that a lane of such a warp has in flight.
inline constexpr int kAllPairsIds = 16;
// The units of a row that one lane copies.
inline constexpr int kCopyUnroll = 4;

// A lane of `CombineRows` has this many packs in flight, one from each of as many rows.
inline constexpr int kCombineLoads = 8;
// With fewer slots than that and at least this many outputs, it takes several packs from each of
// two rows. That is 1.6 times as fast for a k of 2. A small call would lose 0.7 us for each further
// pair of rows.
inline constexpr std::int64_t kMinWideOutputs = 1 << 18;
// If the rows are not aligned to packs, it has this many elements of each row in flight.
inline constexpr int kUnalignedColumns = 4;
// This many blocks fit a multiprocessor. Unless it is told so, nvcc aims at 32 registers, and
// waits for one row at a time.
inline constexpr int kMinCombineBlocks = 4;
// Rows of up to this size in all are prefetched into the L2 cache while their ids load, which saves
// up to 0.6 us if they are not there.
inline constexpr std::int64_t kMaxPrefetchedBytes = 4 << 20;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::moe_tuning
