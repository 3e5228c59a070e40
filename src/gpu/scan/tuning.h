#pragma once

// The thresholds of the scans. All but those of padding and prefetching set the order of a float
// sum, and so must not depend on the card. Measured on an H100 SXM.

#include <cstdint>

#include "gpu/runtime/device_info.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The weights for `core::IsSmallCall` up to which the register scan is chosen: the first for sums
// and products whose segments fit a warp, and the second for the rest. In larger calls, the
// coalesced loads of a tile repay setting it up.
constexpr unsigned kWarpScanLanes = 32;
constexpr int kWarpScanWeight = 2;
constexpr int kBlockScanWeight = 8;
// Down columns of up to this many rows, the register scan coalesces, and takes every small call.
constexpr std::int64_t kMaxFewRows = 16;
// The most elements of a lane if a whole block shares a segment. They are consecutive, so with more
// of them each load would touch too many cache lines.
constexpr int kMaxBlockScanItems = 8;
// A lane takes at least two elements, which saves a round of shuffles.
constexpr unsigned kMinItemsPerLane = 2;

// A small tensor gets smaller tiles, down to a quarter, until they have this many threads.
constexpr std::int64_t kWantedScanThreads = kReferenceBusyThreads / 2;
constexpr std::int64_t kMaxTileShrink = 4;
// Narrower elements cannot be copied asynchronously one by one, and pass through registers.
constexpr int kMinCheapElementBytes = 4;
// Tiles that hold whole segments of such elements, and convert none, are faster at half the size.
constexpr std::int64_t kLightTileShrink = 2;

// A chained tile is one cache line wide, or two if its rows straddle lines. With more columns than
// this, a block would have too few slices for the look-back.
constexpr std::int64_t kMaxChainedColumns = 64;
// A wider look-back tree has more threads polling nodes that are not ready, and is slower.
constexpr unsigned kMaxRadixBits = 5;
// With fewer columns, padding would waste much of the shared tile, and bank conflicts are rare.
constexpr std::uint32_t kMinPaddedColumns = 8;

// From about twice this distance, prefetched lines leave L2 before their tile reads them.
constexpr std::int64_t kPrefetchDistanceBytes = 2 << 20;
// In a grid that fills the GPU fewer times, most tiles start at once, ahead of any prefetch.
constexpr std::int64_t kMinPrefetchedWaves = 2;
// A shorter contiguous run uses less than a quarter of the cache line that is prefetched for it.
constexpr std::int64_t kMinPrefetchedRunBytes = 32;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
