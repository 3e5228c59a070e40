#pragma once

// The thresholds of selection, measured on an H100 SXM. None of them affects a result.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::select_tuning {

// topk_warp.cu takes rows up to this long. Longer ones are read sooner by topk_hierarchical.cu,
// unless they are so many columns that a thread for each fills a quarter of the GPU.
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

// Group maxima cost another kernel, which pays only for rows of this length with this many groups
// for each of the k, and in calls of more keys than a block reads in the time of a launch.
inline constexpr std::int64_t kMinGroupedLength = 4096;
inline constexpr std::int64_t kMinGroupsPerK = 3;
inline constexpr std::int64_t kKeysPerLaunch = 16384;
// A group has at least 8 elements, and at least a whole 32-byte sector.
constexpr std::int64_t MinGroupSize(std::size_t element_size) {
  return std::max<std::int64_t>(8, 32 / static_cast<std::int64_t>(element_size));
}
// A level is added only when more than this fraction of one is missing.
inline constexpr double kLevelSlack = 0.25;

// `TopkSelect` may keep a few more than k entries of a level, which often saves a histogram pass.
constexpr unsigned TargetCount(unsigned k) { return k + k / 16 + 24; }
// Further room, so that the bound of the level above seldom overflows a list. The fewer the groups
// at the top, the more of them hold several of the best elements.
constexpr std::int64_t ExtraCapacity(unsigned k, std::int64_t groups) {
  return std::int64_t{TargetCount(k)} * k * 2 / 3 / std::max<std::int64_t>(groups, 3 * k) + k / 32 +
         24;
}
// Without groups, a histogram pass reads the whole row. To sort some more entries costs less.
constexpr unsigned UngroupedCapacity(unsigned k, std::int64_t length) {
  return std::max(TargetCount(k),
                  k + static_cast<unsigned>(std::min<std::int64_t>(k / 2, length / 16)));
}
// Up to this many entries, comparing each with all others is quicker than a sort. A `topk` of
// halves takes up to 13% longer without it.
inline constexpr unsigned kMaxRankedByCounting = 64;
// To rank within buckets of this size costs about as much as one pass of a radix sort.
inline constexpr unsigned kMaxBucketSizePerDigit = 16;

// A small call by this weight ends soonest if each row has a block for its radix select, and is
// read where it lies. That holds for rows of these lengths; shorter ones are sorted sooner.
inline constexpr int kSmallKthWeight = 8;
constexpr std::int64_t MinSmallKthLength(std::size_t element_size) {
  return element_size == 8 ? 32 : 65;
}
inline constexpr std::int64_t kMaxSmallKthLength = 4096;

// Where rows are few, each gets more threads or blocks, until the grid fills half of the GPU.
inline std::int64_t TargetThreads() { return DeviceInfo::Current().BusyThreads() / 2; }
// However many the rows, a thread of `TopkSelect` gets no more keys if its block can still grow.
inline constexpr std::int64_t kMaxKeysPerThread = 128;
// A shorter chunk of a row is not worth adding a block's histogram in global memory.
inline constexpr std::int64_t kMinChunk = 16384;
// A radix select lists its candidates once they are fewer than one in this many elements.
inline constexpr std::int64_t kElementsPerCandidate = 8;

// Each quantile takes a selection of its own, so for more than these one sort is faster.
inline constexpr std::int64_t kMaxSelectedQuantiles = 6;

// The mode of columns needs no transpose if a block can hold this many.
inline constexpr std::int64_t kMinModeColumnsPerBlock = 8;
// The mode of a row of more than this many small calls (`core::IsSmallCall`), or 4 Mi elements,
// takes a small hash table and a sort as its fallback: a full table would be far larger than L2.
inline constexpr std::int64_t kSmallCallsPerFullTable = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::select_tuning
