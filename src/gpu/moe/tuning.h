#pragma once

// The thresholds of the moe family. Measured on an H100.

#include <cstdint>

#include "gpu/tuning.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::moe_tuning {

// A lane keeps up to this many of a token's experts in registers, which takes about 64 of them.
inline constexpr int kMaxLaneExperts = 16;
// Otherwise a block keeps its tokens in shared memory up to the first size, which holds about 1500
// experts. Beyond that they are in the workspace, and a launch takes as many as fit the second.
inline constexpr std::int64_t kMaxRouterSharedBytes = 64 << 10;
inline constexpr std::int64_t kMaxRouterWorkspace = 32 << 20;

// A block of the partition has a thread for each expert of a pass, and a counter for each of those
// in each warp: 32 KiB.
inline constexpr unsigned kPartitionThreads = 512;
// One block partitions up to this many slots alone, if it need not write more padding than this.
// Each takes it about as long as a second launch.
inline constexpr std::int64_t kMaxSingleBlockSlots = 4096;
inline constexpr std::int64_t kMaxSingleBlockFill = 32 << 10;
// Every block reads the histograms of all tiles, so there are few tiles, and none is small.
inline constexpr std::int64_t kMinTileSlots = 2048;
inline constexpr std::int64_t kMaxTiles = 128;
// A block writes this many elements of padding.
inline constexpr std::int64_t kFillPerBlock = 4096;

// Up to this many slots, experts and bytes in a row, each warp that copies a row finds its position
// by itself. That work is quadratic, but saves a launch. A lane has the last number of ids in
// flight.
inline constexpr std::int64_t kMaxAllPairsSlots = 1024;
inline constexpr std::int64_t kMaxAllPairsExperts = 1024;
inline constexpr std::int64_t kMaxAllPairsRowBytes = 32 << 10;
inline constexpr int kAllPairsIds = 16;
// The units of a row that one lane copies.
inline constexpr int kCopyUnroll = 4;

// The rows that a lane of the combination has in flight.
inline constexpr int kCombineRows = 8;
// Rows of up to this size in all are prefetched into the L2 cache while their ids load.
inline constexpr std::int64_t kMaxPrefetchedBytes = 4 << 20;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::moe_tuning
