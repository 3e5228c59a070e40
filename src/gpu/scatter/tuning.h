#pragma once

// The thresholds of the GPU's scatter, measured on an H100 SXM. Methods add floats in different
// orders, so nothing that chooses among them may depend on the card. A `Weight` divides the limit
// of `core::IsSmallCall`, which is 1 Mi elements.

#include <cstdint>

#include "gpu/runtime/device_info.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

// An index is dense up to this many destinations for each position. A pass over all destinations
// then costs about as much as the writes do.
inline constexpr std::int64_t kMaxDenseDestsPerIndex = 8;
// A row that fills a 32-byte memory sector is better moved whole than element by element.
inline constexpr std::int64_t kMinRowBytes = 32;
// Up to this many segments side by side are still read one at a time.
inline constexpr std::int64_t kMaxUninterleavedStride = 4;

// Looking for a sorted index takes five launches, which are lost in a call of more than 8 Mi
// elements. Interleaved segments are worth it once multirow's blocks hold under 16 of them.
inline constexpr std::int64_t kPresortedFactor = 8;
inline constexpr std::int64_t kMinPresortedLength = 257;
// A lane adds its items in sequence, so their number bounds the rounding error.
inline constexpr std::int64_t kMaxPresortedRounds = 64;
// The check of a whole index has few blocks, as most often they all return at once.
inline constexpr std::int64_t kMaxSortedCheckBlocks = 2048;

// Inverting the index and gathering costs next to nothing if each index serves this many elements.
inline constexpr std::int64_t kMinGatherSlice = 16;
// The extra launches pay from 512 Ki elements, or from 2 Mi against the shared-memory methods.
inline constexpr int kGatherWeight = 2;
inline constexpr std::int64_t kGatherOverSmemFactor = 2;
// A store of so few positions finds its winners in one short launch, and gathers from 512 Ki too.
inline constexpr std::int64_t kMaxEarlyGatherLength = 64;
// Shared memory still wins for sums of single elements with fewer terms for each destination.
inline constexpr std::int64_t kMinGatherTermsPerDest = 4;

// All-pairs takes any segment of up to 16 positions. With a sparse index it takes longer ones, as
// long as its comparisons take less time than the launches of another method. A store needs no
// second pass over the segment.
inline constexpr std::int64_t kMaxAllPairsLength = 16;
inline constexpr std::int64_t kMaxSparseAllPairsLength = 64;
inline constexpr std::int64_t kMaxSparseAllPairsStoreLength = 256;
inline constexpr std::int64_t kMaxAllPairsComparisons = 1 << 25;

// Multirow takes rows only in small calls, to save launches. The longer the segments, the fewer
// columns of each row a block holds, so long segments need a smaller call still.
inline constexpr std::int64_t kMaxShortMultirowLength = 512;
inline constexpr int kLongMultirowWeight = 16;
// Up to these lengths, multirow has blocks of 256 threads, which overlap their phases better than
// those of 512. Interleaved segments need the larger block sooner, to have enough side by side.
inline constexpr std::int64_t kMaxSmallBlockLength = 1024;
inline constexpr std::int64_t kMaxSmallBlockInterleavedLength = 64;
// A block takes a warp's worth of interleaved segments, so that its accesses coalesce. In a call
// of up to 32 Ki elements, it matters more to have many blocks.
inline constexpr std::int64_t kCoalescedSegments = 32;
inline constexpr int kUncoalescedMultirowWeight = 32;

// Up to this many destinations, privatized bins are faster than a tile.
inline constexpr std::int64_t kMaxUntiledDests = 512;
// An index that serves this many elements is better sorted once than partitioned for each of them.
inline constexpr std::int64_t kMinSortedSlice = 4;
// With a skewed index, one block gets all elements of its segment. So the tiled method needs enough
// segments to occupy the GPU, or ones that a block finishes in the time of a launch or two. Stores
// may be longer if there are several segments.
inline constexpr std::int64_t kMinTiledSegments = 64;
inline constexpr std::int64_t kMaxOneBlockLength = 1 << 14;
inline constexpr std::int64_t kMaxOneBlockStoreLength = 1 << 16;
inline constexpr std::int64_t kMinLongStoreSegments = 16;

// Privatized bins read rows one column at a time, which pays only by saving the launches of a sort:
// up to 128 Ki elements, or 2 Mi if each destination gets many terms.
inline constexpr int kPrivatizedRowsWeight = 8;
inline constexpr std::int64_t kCrowdedPrivatizedRowsFactor = 2;
inline constexpr std::int64_t kMinCrowdedTermsPerDest = 16;
// A warp's chunk of positions is short enough to fill the GPU with warps. Its upper limit, in
// rounds of loads or in terms for each bin, keeps the sequential sums in a bin accurate.
inline constexpr std::int64_t kPrivatizedWarps = kReferenceBusyThreads / 32;
inline constexpr std::int64_t kMaxPrivatizedRounds = 32;
inline constexpr std::int64_t kMaxPrivatizedTermsPerBin = 4;
// The bins of all warps that are cleared and merged in about the time of a launch.
inline constexpr std::int64_t kSmallPartialBins = 1 << 18;
// One lane of the merging kernel reads the partial bins of this many blocks.
inline constexpr std::int64_t kPartialBinsPerLane = 4;
// In a small call, a block has bins for only this many destinations, and reads all of a segment of
// up to this length. All blocks together may read 512 Ki elements.
inline constexpr std::int64_t kSplitPrivatizedBins = 256;
inline constexpr std::int64_t kMaxSplitPrivatizedLength = 8192;
inline constexpr int kSplitPrivatizedWeight = 2;

// Privatized columns take a table of up to 52 KiB of floats, which with a chunk's destinations and
// one more row fits the 64 KiB that a block has on every GPU. A block has further copies of a
// smaller one, up to 28 KiB in all.
inline constexpr std::int64_t kMaxColumnBins = 13 << 10;
inline constexpr std::int64_t kColumnBinsForCopies = 7 << 10;
// A sort wins with more destinations, which leave room for too few threads, and with longer rows of
// halves, which it reads in packs.
inline constexpr std::int64_t kMaxColumnDests = 1024;
inline constexpr std::int64_t kMaxHalfColumns = 256;
// The rows that a thread has in flight.
inline constexpr int kColumnBatch = 32;
// A thread adds a chunk in sequence, so its length bounds the rounding error.
inline constexpr std::int64_t kMaxColumnChunk = 2048;
// Threads that own no column still help to load indices and to write the table.
inline constexpr std::int64_t kMinColumnThreads = 64;
// An H100's multiprocessors, and the floats and the threads of this kernel that each one holds.
inline constexpr std::int64_t kReferenceMultiprocessors = 132;
inline constexpr std::int64_t kReferenceColumnBins = 56 << 10;
inline constexpr std::int64_t kReferenceColumnThreads = 768;

// Fixed-point sums in global memory take 20 bytes for each destination. Each doubling of the
// positions costs them a bit, and these leave them 11 more than a float has.
inline constexpr std::int64_t kMaxFixedPointDests = 1 << 28;
inline constexpr std::int64_t kMaxFixedPointLength = 1 << 27;
// There is one wave of blocks, three for each multiprocessor, unless each would then make more
// rounds of loads than these. A Zipf index takes 23% longer with half of the cache's slots.
inline constexpr std::int64_t kFixedPointBlocks = 3 * kReferenceMultiprocessors;
inline constexpr std::int64_t kMaxFixedPointRounds = 12;
inline constexpr int kMaxFixedPointSlotBits = 12;
// The sums of this many destinations stay in L2. On an H200, 8 terms for each of twice as many take
// a third less time in two passes.
inline constexpr std::int64_t kCachedFixedPointDests = 1 << 22;
inline constexpr std::int64_t kMaxFixedPointPasses = 2;
inline constexpr std::int64_t kMinMultipassTermsPerDest = 4;

// A node of sort-reduce has 2^6 children. A small call waits for its longest run, which takes up to
// a third less time with 2^4.
inline constexpr int kFanInBits = 6;
inline constexpr int kSmallFanInBits = 4;

// Beyond this many elements, rows are summed faster after a sort than with atomics.
inline constexpr std::int64_t kMaxAtomicRowElements = 1 << 22;
// The atomic store has a table of one word for each destination. Clearing a small one (1 MiB) is
// cheap however few the indices. Far beyond L2, a random index takes 30% longer than with a sort,
// but a clustered one a third as long.
inline constexpr std::int64_t kSmallWinnerTable = 1 << 18;
inline constexpr std::int64_t kMaxAtomicStoreDests = 1 << 27;
// A table of up to 16 MiB stays in L2 in whichever order it is filled.
inline constexpr std::int64_t kMaxInterleavedWinners = 1 << 22;
// Up to 8 Ki elements, extremes skip the hash table, whose swaps each wait for the one before.
inline constexpr int kUnhashedExtremeWeight = 128;
// The atomic kernel leaves the GPU two waves of blocks, and at least 512 blocks to each segment, so
// that the blocks that run at once share few segments, whose destinations then stay in L2.
inline constexpr std::int64_t kAtomicWaves = 2;
inline constexpr std::int64_t kMinAtomicBlocksPerSegment = 512;
inline constexpr std::int64_t kMaxAtomicTilesPerBlock = 32;
// A call of two tiles runs as one block. That block clears a table of up to 16 tiles itself, which
// saves a launch. On an H200, a store of 1024 elements takes 42% longer without that.
inline constexpr std::int64_t kMaxOneBlockTiles = 2;
inline constexpr std::int64_t kMaxClearedTiles = 16;
// A block with fewer rows than this meets too few collisions for its hash table to pay.
inline constexpr std::int64_t kMinCollidingRows = 16;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
