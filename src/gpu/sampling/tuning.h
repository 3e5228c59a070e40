#pragma once

// The thresholds of sampling, measured on an H100 and an H200. None of them affects a result.

#include <cstddef>
#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// A subwarp, which is this many neighbouring lanes, takes a group of tokens. Its loads then cover
// whole 128-byte lines of float32, and a reduction takes only 3 shuffles for 16 tokens.
inline constexpr unsigned kSubwarpLanes = 8;

// In a kernel that reads all logits, a subwarp takes up to 4 groups, which spreads the cost of
// finding its row and its parameters. It takes fewer if a multiprocessor would get under 128
// subwarps.
inline constexpr std::int64_t kMaxGroupsPerSubwarp = 4;
inline constexpr std::int64_t kSubwarpsPerProcessor = 128;

// The blocks that search a row have at least a whole warp of every vendor. Beyond 512 threads, the
// instructions that all warps repeat take longer than the search gains.
inline constexpr unsigned kMinSearchThreads = 64;
inline constexpr unsigned kMaxSearchThreads = 512;
inline constexpr unsigned kMaxEditThreads = 1024;
// Every supported GPU gives a block 64 KiB of shared memory, of which `SampleEdit` may take 60.
inline constexpr std::size_t kMaxEditSharedBytes = 60 << 10;
// However small the logits, edits may be stored in a workspace of this size.
inline constexpr std::size_t kMinWorkspaceBudget = 8 << 10;
// Where rows are many, a thread of the search takes this many summaries.
inline constexpr std::int64_t kGroupsPerThread = 2;

// A multiprocessor has the registers for this many of the largest blocks.
inline constexpr int kSearchBlocksPerProcessor = 2;
// It gets a second block of a shared row only if each then has this many groups. The two slow down
// each other's serial steps.
inline constexpr std::int64_t kMinGroupsForSecondBlock = 256;
// Up to this many blocks share a row. More would take longer to merge their histograms.
inline constexpr std::int64_t kMaxParts = 64;
// They stop sharing once a pass reads no more than this many groups, which one block does in less
// time than it takes them to meet.
inline constexpr unsigned kMaxUnsharedGroups = 192;
// They share a radix select only in a row of more than this many groups.
inline constexpr std::int32_t kMaxUnsharedSelectGroups = 256;
// A block polls this often for the others of its row, at about half a microsecond each time. After
// that it assumes that they are not resident, and exits to make room for them.
inline constexpr int kMaxPolls = 4096;

// A thread loads this many entries of a list at a time: in `SampleEdit`, and in a `ListScanner`,
// whose lists are longer.
inline constexpr int kEditedPerThread = 2;
inline constexpr int kScannedPerThread = 4;
// A thread sums up to this many neighbouring groups for a CDF. Longer runs would not coalesce.
inline constexpr int kMaxCdfRun = 4;
// It loads this many at a time, which is all that it has of a vocabulary of 128 Ki.
inline constexpr int kCdfBatch = 2;

// The histogram of a radix select has this many words for each thread: 2,048 counts or 1,024 masses
// in a full block.
inline constexpr unsigned kBinWordsPerThread = 4;
// Bins of equal width span up to this many times the spread of the groups' maxima, and at least
// half of that. Normal logits then lie in the bins down to a deviation below their mean.
inline constexpr float kBinnedSpreads = 4;
// An outlier cannot make them wider than this, at which 512 bins reach a mass of 0.
inline constexpr float kMaxBinWidth = 1.0F / 16;
// A block lists up to this many keys in shared memory, which then takes 32 KiB. Beside a
// `ListScanner` it has room for fewer, as every supported GPU gives a block only 64 KiB.
inline constexpr std::int32_t kListCapacity = 4096;
inline constexpr std::int32_t kListCapacityBesideScanner = 1280;
// It queues the groups that matter among this many at a time, which is a vocabulary of 256 Ki.
inline constexpr unsigned kQueueCapacity = 2048;
// To sort the first k keys, it ranks up to this many. Ranking takes quadratic time, and beyond them
// another round of radix select is quicker.
constexpr unsigned MaxRanked(unsigned k, unsigned threads) { return k + threads / 4; }
// The select among the groups' maxima may keep this many, which mostly saves it a second round.
constexpr unsigned EnoughGroups(unsigned k) { return k + k / 8 + 8; }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
