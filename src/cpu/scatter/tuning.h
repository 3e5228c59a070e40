#pragma once

// The thresholds of the CPU's scatter, measured on a Xeon with AVX-512 and an EPYC with AVX2 (see
// docs/performance.md). Nothing that orders a float sum may depend on the number of threads.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::scatter {

// An index is dense up to this many destinations for each position: a pass over that many costs
// about as much as sorting one index.
inline constexpr std::int64_t kMaxDenseDestsPerIndex = 16;
// A row of this many elements repays sorting its index. Direct stores on short segments hold out up
// to twice that.
inline constexpr std::int64_t kMinRowLength = 8;
inline constexpr std::int64_t kMinShortStoreRowLength = 16;
// A slice of this many elements repays packing a strided source into rows.
inline constexpr std::int64_t kMinPackedRowLength = 64;
// With this many positions for each destination, the order of the source matters more than that of
// `out`.
inline constexpr std::int64_t kMinCrowding = 64;
// Stores of rows up to this size invert their index, since sorting it would take longer than
// copying them. The threads share out the destinations, of which there must be enough.
inline constexpr std::int64_t kMaxInvertedRowBytes = 128;
inline constexpr std::int64_t kMinInvertedDests = 256;
// The sparse sum has one thread. Up to this many elements that beats a sort, or a table with at
// least a bin for each element.
inline constexpr std::int64_t kMaxSparseSumElements = 1 << 14;
// It adds in float32 if no destination gets more terms than this. Uniform indices give each of its
// counters at most 4 on average.
inline constexpr int kMaxUncrowdedTerms = 16;
inline constexpr int kCrowdingCounters = 4096;

// Short segments are written directly. This also bounds the terms that are added to a float32 in
// sequence; longer sums go through float64 tables or a tree, to keep crowded destinations accurate.
inline constexpr std::int64_t kMaxShortSegment = 256;
// The direct method gives each segment to one thread, so a sum needs enough of them. For floats the
// number is fixed, as the methods add in different orders.
inline constexpr std::int64_t kMinDirectFloatSegments = 32;
inline constexpr std::int64_t kMinDirectSegmentsPerThread = 2;
// Tables cost a store about three times as much for each element, so direct stores win until only a
// quarter of the threads have a segment.
inline constexpr std::int64_t kMaxThreadsPerDirectSegment = 4;
// Interleaved segments are shared out 16 at a time, so threads need that many, and more to beat the
// tables at a sum. Beyond 2 Mi elements, writes down columns leave the caches.
inline constexpr std::int64_t kMinDirectStoreColumns = 16;
inline constexpr std::int64_t kMinDirectSumColumns = 128;
inline constexpr std::int64_t kMaxCachedElements = 2 << 20;
// The cost of an element, in the bytes of memory traffic that `ThreadsFor` takes. The first serves
// only the choice of a method; the second is that of an element or a bin once it runs.
inline constexpr int kDispatchBytesPerElement = 4;
inline constexpr int kBytesPerElement = 16;

// Direct: a shorter inner loop does not repay its prefetches, and a tiny one is not worth entering.
inline constexpr std::int64_t kMinPrefetchedLoop = 16;
inline constexpr std::int64_t kTinyLoop = 4;
// Direct: the inner loop may run across segments that are not interleaved if their destinations
// take at most four cache lines. A sum into very few destinations then does so for longer segments
// if they share their index.
inline constexpr std::int64_t kMaxAcrossSegmentBytes = 256;
inline constexpr std::int64_t kMaxAcrossSharedIndexLength = 64;
// Direct: a segment of `input` is copied just before its writes if that repays a call, the copy
// stays in L2, and at least every other thread gets a segment.
inline constexpr std::int64_t kMinFusedCopyBytes = 128;
inline constexpr std::int64_t kMaxFusedCopyBytes = 1 << 20;
inline constexpr std::int64_t kMaxThreadsPerCopiedSegment = 2;

// A table of 32 Ki bins fits any L2. A larger one pays up to 256 Ki, if several threads get one.
inline constexpr std::int64_t kCachedBins = 1 << 15;
inline constexpr std::int64_t kMaxPrivatizedBins = 1 << 18;
inline constexpr std::int64_t kMinLargeTables = 4;
// A group of interleaved segments fills a cache line at least, and grows while its table is small.
inline constexpr std::int64_t kMinInterleavedGroup = 16;
inline constexpr std::int64_t kMaxInterleavedGroup = 128;
inline constexpr std::int64_t kSmallTableBins = 1 << 13;
// If fewer than 8 segments are neighbours, and they have up to 256 elements in all, they would not
// repay a table. A group then takes its segments along the next axis.
inline constexpr std::int64_t kMinNeighbours = 8;
inline constexpr std::int64_t kMaxTinyGroupElements = 256;
// A chunk has enough elements, in all and for each bin, to outweigh clearing and merging its table.
// There are no more tables than keep the threads busy.
inline constexpr std::int64_t kMinChunkElements = 1 << 13;
inline constexpr std::int64_t kMinElementsPerBin = 4;
inline constexpr std::int64_t kEnoughTables = 32;

// Partitioned: fewer buckets are filled faster, so there are over 64 only where a bucket's table
// would leave the cache. A crowded bucket is cut into chunks of a 64th of all elements.
inline constexpr std::int64_t kUsualBuckets = 64;
inline constexpr std::int64_t kMaxBuckets = 256;
inline constexpr std::int64_t kMinBucketBins = 1 << 12;
inline constexpr std::int64_t kEnoughBucketChunks = 64;

// Sort-reduce: narrower rows of `input` are copied faster all at once than between those that are
// written. Non-temporal stores need wider rows still, as they pay only on whole cache lines.
inline constexpr std::int64_t kMinGapCopyRowBytes = 128;
inline constexpr std::int64_t kMinStreamedRowBytes = 512;

}  // namespace infini::ops::inline triops_abi::cpu::scatter
