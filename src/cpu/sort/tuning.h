#pragma once

// The thresholds of sorting, measured on a Xeon with AVX-512 and an EPYC with AVX2.
// None of them affects a result.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::sort_tuning {

// A sorting network needs rows for half of its lanes. Longer rows are faster one at a time.
inline constexpr std::int64_t kMinNetworkRows = 8;
inline constexpr std::int64_t kMaxNetworkLength = 256;
// A batch of rows has enough elements to pay for its fixed costs, and fits the first-level cache.
inline constexpr std::int64_t kNetworkBatchElements = 1024;

// The fewest elements that are worth a thread.
inline constexpr std::int64_t kSortGrain = 8192;

// Up to this many items, comparing each with all others is quicker than a radix sort.
inline constexpr std::int64_t kMaxRankSortItems = 96;
// The most items for the LSD sort, whose two arrays then take 1 MiB of a core's cache.
inline constexpr std::int64_t kMaxCachedItems = 1 << 16;

// The MSD pass counts at least 2^5 items for each bin, on average. It joins bins into about
// `kTargetBuckets` buckets, or fewer if those would be smaller than `kMinBucket`.
inline constexpr int kMinItemsPerBinLog2 = 5;
inline constexpr std::int64_t kTargetBuckets = 512;
inline constexpr std::int64_t kMinBucket = 4096;

}  // namespace infini::ops::inline triops_abi::cpu::sort_tuning
