#pragma once

// The thresholds of selection, measured on an H100 SXM. None of them affects a result.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::select_tuning {

// topk_warp.cu takes rows up to this long. Longer ones are faster in topk_hierarchical.cu. The
// exception is columns, if there are so many that one thread for each fills a quarter of the GPU.
inline constexpr std::int64_t kMaxWarpRowLength = 1024;
inline std::int64_t MinWarpColumns() { return DeviceInfo::Current().BusyThreads() / 4; }
// A contiguous row gets at least this many lanes, whose loads then cover 64 contiguous bytes.
inline constexpr std::int64_t kMinLanesPerRow = 4;

// Selecting has a fixed cost for each row, and may need columns transposed first. So a block sorts
// the whole row if it is this short, or if k exceeds the row's length over one of these divisors.
inline constexpr std::int64_t kMaxAlwaysSortedLength = 384;
inline constexpr std::int64_t kSortDivisor = 2;
inline constexpr std::int64_t kShortRowSortDivisor = 6;  // For up to `kMaxShortRowLength`.
inline constexpr std::int64_t kMaxShortRowLength = 768;
inline constexpr std::int64_t kColumnSortDivisor = 10;  // For columns that sort coalesced.

// Up to 128 columns are read strided, without a transpose: their blocks share cache lines in L2.
inline constexpr std::int64_t kMaxStridedColumns = 128;

// Group maxima cost one more kernel. That pays only if a row has at least `kMinGroupedLength`
// elements and `kMinGroupsPerK` * k groups, and if the call has more than `kKeysPerLaunch` keys,
// which is what a block reads in the time of a launch.
inline constexpr std::int64_t kMinGroupedLength = 4096;
inline constexpr std::int64_t kMinGroupsPerK = 3;
inline constexpr std::int64_t kKeysPerLaunch = 16384;
// A group has at least 8 elements, and at least a whole 32-byte sector.
constexpr std::int64_t MinGroupSize(std::size_t element_size) {
  return std::max<std::int64_t>(8, 32 / static_cast<std::int64_t>(element_size));
}
// The ideal number of levels is a real number. It is rounded up only if its fraction exceeds this.
inline constexpr double kLevelSlack = 0.25;

// `TopkSelect` may keep a few more than k entries of a level, which often saves a histogram pass.
constexpr unsigned TargetCount(unsigned k) { return k + k / 16 + 24; }
// The room that a list has beyond `TargetCount`, so that filtering by the bound from the level
// above seldom overflows it. The fewer groups the top level has, the more of them hold several of
// the best elements, and the more entries pass that bound.
constexpr std::int64_t ExtraCapacity(unsigned k, std::int64_t groups) {
  return std::int64_t{TargetCount(k)} * k * 2 / 3 / std::max<std::int64_t>(groups, 3 * k) + k / 32 +
         24;
}
// Without group maxima, each histogram pass reads the whole row. It is cheaper to stop earlier and
// sort more entries, so the list is longer.
constexpr unsigned UngroupedCapacity(unsigned k, std::int64_t length) {
  return std::max(TargetCount(k),
                  k + static_cast<unsigned>(std::min<std::int64_t>(k / 2, length / 16)));
}
// Up to this many entries, comparing each with all others is quicker than a sort. A `topk` of
// halves takes up to 13% longer without it.
inline constexpr unsigned kMaxRankedByCounting = 64;
// Ranking within buckets of this size costs about as much as one pass of a radix sort.
inline constexpr unsigned kMaxBucketSizePerDigit = 16;

// If a `kthvalue` is a small call (`core::IsSmallCall`) with this weight, the fastest method is a
// radix select with one block for each row, and no transpose. That holds for rows between these two
// lengths; for shorter ones the bitonic sort is faster.
inline constexpr int kSmallKthWeight = 8;
constexpr std::int64_t MinSmallKthLength(std::size_t element_size) {
  return element_size == 8 ? 32 : 65;
}
inline constexpr std::int64_t kMaxSmallKthLength = 4096;

// Where rows are few, each gets more threads or blocks, until the grid fills half of the GPU.
inline std::int64_t TargetThreads() { return DeviceInfo::Current().BusyThreads() / 2; }
// However many rows there are, a block of `TopkSelect` grows until each thread has at most this
// many keys.
inline constexpr std::int64_t kMaxKeysPerThread = 128;
// Blocks that share a row each take at least this many elements. For fewer, adding their histograms
// in global memory costs more than it saves.
inline constexpr std::int64_t kMinChunk = 16384;
// A radix select lists its candidates once they are fewer than one in this many elements.
inline constexpr std::int64_t kElementsPerCandidate = 8;

// Each quantile takes a selection of its own, so for more than this many, one sort is faster.
inline constexpr std::int64_t kMaxSelectedQuantiles = 6;

// `mode` reads columns without a transpose if a block can hold at least this many of them.
inline constexpr std::int64_t kMinModeColumnsPerBlock = 8;
// For `mode` of a row of over 4 Mi elements, a full hash table would be far larger than L2, so it
// gets a small one, with a sort as the fallback. The length is given as a multiple of the limit of
// `core::IsSmallCall`, which tests can lower.
inline constexpr std::int64_t kSmallCallsPerFullTable = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::select_tuning
