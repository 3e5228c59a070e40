#pragma once

// The thresholds of the sets family, chosen for an H100 SXM. Only `kMaxSumChunks` affects a result.

#include <algorithm>
#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sets {

// A block that reads a chunk keeps 32 KiB of loads in flight. Two fit a multiprocessor with all
// their shared memory, and more blocks would only have more private bins to add up.
inline constexpr unsigned kChunkThreads = 512;
inline constexpr std::int64_t kChunksPerMultiprocessor = 2;
inline constexpr std::int64_t kMinChunkBytes = 32 << 10;
// The chunks of a float sum must not depend on the card. These are about two for each
// multiprocessor.
inline constexpr std::int64_t kMaxSumChunks = 256;

// Up to 64 Ki elements, a sort takes fewer launches than trying a table does. This divides the
// limit of `core::IsSmallCall`.
inline constexpr int kTableWeight = 16;
// A table is cleared and read once, and accessed at random. That beats a sort up to 8 entries for
// each element, while it is about as large as L2.
constexpr std::int64_t MaxTableEntries(std::int64_t count) {
  return std::min<std::int64_t>(8 * count, 16 << 20);
}
// The first positions of the groups are found in this many elements before the rest, so that a
// frequent group has its position before a whole grid competes for it.
inline constexpr std::int64_t kLeadingElements = 4096;

// A physical warp compares two slices of this many elements, or shorter ones if they are too few to
// occupy the GPU with a thread each.
inline constexpr std::int64_t kMinWarpSliceWidth = 256;
inline constexpr std::int64_t kMinFewWarpSliceWidth = 16;
inline constexpr std::int64_t kMaxFewSlices = 8192;
// One search of the merge path serves up to this many outputs, once the GPU is full.
inline constexpr std::int64_t kMaxMergeItems = 8;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sets
