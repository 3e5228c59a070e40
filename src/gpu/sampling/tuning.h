#pragma once

// The thresholds of sampling, measured on an H200. None of them affects a result.

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// A team of this many lanes takes a group of tokens. Its loads then cover whole 128-byte lines of
// float32, and a reduction takes only 3 shuffles for 16 tokens.
inline constexpr unsigned kTeamLanes = 8;

// A team that streams takes up to this many groups, which spreads the cost of finding its row and
// its parameters. It takes fewer, unless each multiprocessor still gets this many teams.
inline constexpr std::int64_t kMaxGroupsPerTeam = 4;
inline constexpr std::int64_t kTeamsPerProcessor = 128;

// The blocks that search a row have at least a whole warp of every vendor. With more threads than
// the most, the instructions that all warps repeat take longer than the search gains.
inline constexpr unsigned kMinSearchThreads = 64;
inline constexpr unsigned kMaxSearchThreads = 512;
inline constexpr unsigned kMaxEditThreads = 1024;
// Every supported GPU gives a block 64 KiB of shared memory, of which `SampleEdit` may take 60.
inline constexpr unsigned kEditSharedWords = 15 << 10;
// Where rows are many, a thread of the search takes this many summaries.
inline constexpr std::int64_t kGroupsPerThread = 2;

// The histogram of a radix select has this many bins for each thread: 11 bits in a full block.
inline constexpr unsigned kBinsPerThread = 4;
// A block lists up to this many keys in shared memory, which then takes 32 KiB.
inline constexpr std::int32_t kListCapacity = 4096;
// It queues the groups that matter among this many at a time, which is a vocabulary of 256 Ki.
inline constexpr unsigned kQueueCapacity = 2048;
// To sort the first k keys, it ranks up to this many. Ranking takes quadratic time, and beyond them
// another round of radix select is quicker.
constexpr unsigned MostRanked(unsigned k, unsigned threads) { return k + threads / 4; }
// The select among the groups' maxima may keep this many, which mostly saves it a second round.
constexpr unsigned EnoughGroups(unsigned k) { return k + k / 8 + 8; }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
