#pragma once

// The thresholds of the search family. Measured on an H200.

#include <cstdint>

#include "gpu/tuning.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::search_tuning {

// The lookups that a thread has in flight: in shared memory, and where they go on in global memory.
inline constexpr int kUnroll = 8;
inline constexpr int kSampledUnroll = 4;
inline constexpr std::int64_t kTile = std::int64_t{kThreads} * kUnroll;

// The most shared memory for a block's trees or its set. Six such blocks fit a multiprocessor.
inline constexpr std::int64_t kMaxSharedBytes = 32 << 10;

// Up to 1/16 of a small call's elements, which is 65536 queries, no tree is staged.
inline constexpr int kSmallCallWeight = 16;
// The queries are cut into this many blocks if there are enough. The number is the same on every
// card, since the result for a row that is out of order depends on it.
inline constexpr std::int64_t kWantedBlocks = 2048;
// A block's setup is about 280 instructions for each thread, and a query 60. With this many
// queries, the setup is an eighth of the work.
inline constexpr std::int64_t kMinShare = 4 * kTile;
// With this many queries for each key of its tree, a block's staging no longer matters.
inline constexpr std::int64_t kAmpleQueriesPerKey = 16;
// A whole row is staged if the block has a query for this many elements.
inline constexpr std::int64_t kMaxElementsPerQuery = 4;

// A tree of samples has a key for this many of the block's queries, and leaves room for the L1
// cache. With 32 KiB, a long row takes twice as long.
inline constexpr std::int64_t kQueriesPerKey = 4;
inline constexpr std::int64_t kMaxSampleBytes = 16 << 10;
// A row of up to this size stays in the L1 cache, where bisection to the end is fastest. In a
// longer one, a search loads its last few elements at once, which gains 5 to 15%.
inline constexpr std::int64_t kMaxCachedRowBytes = 128 << 10;
inline constexpr unsigned kMaxScanned = 8;

// The bucket table reads all of a row once, which pays if there is a query for this many elements.
inline constexpr std::int64_t kMaxElementsPerBucketQuery = 8;
// There is a bucket for each 2^2 elements. At least half of them are used, so with evenly spread
// keys a bucket has 4 to 8 elements: one or two sectors.
inline constexpr int kElementsPerBucketBits = 2;
// With buckets, a segment of 2^13 elements is searched as soon as a shorter one. The tree then does
// without up to two levels, which gains up to 30%.
inline constexpr int kWantedSegmentBits = 13;
inline constexpr int kMaxDroppedLevels = 2;

// The keys that a thread of `Membership` has in flight take this many bytes. Twice as many 64-bit
// keys need 70 registers.
inline constexpr int kLookupBytes = 32;

// See `math::KeySetBytes`. The least has a bit for 131072 values, which holds most vocabularies.
// A roomy set in global memory fits the L2 cache.
inline constexpr std::int64_t kMinSetBytes = 16 << 10;
inline constexpr std::int64_t kRoomySetBytes = 4 << 20;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::search_tuning
