#pragma once

// The thresholds of selection, measured on a Xeon with AVX-512 and an EPYC with AVX2.
// None of them affects a result.

#include <algorithm>
#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::select_tuning {

// Quickselect does less work than a sort, and so overtakes the sorting network in shorter rows.
inline constexpr std::int64_t kMaxKthNetworkLength = 64;

// Each quantile takes up to two selections, so for more than these one sort is faster.
inline constexpr std::int64_t kMaxSelectedQuantiles = 6;

// The fewest elements that are worth a thread. For `topk` they must also far outnumber its list.
inline constexpr std::int64_t kSelectGrain = 16384;
constexpr std::int64_t TopkGrain(std::int64_t k) { return std::max(kSelectGrain, 16 * k); }

// Beyond either limit, sorting only the first buckets of a row is faster than filtering it.
inline constexpr std::int64_t kMaxFilteredK = 1 << 16;
inline constexpr std::int64_t kMinElementsPerK = 2;
// Up to this length, a second pass from the cache finds a threshold sooner than a sample does. On
// an EPYC, `topk` takes 20% to 28% longer with the sample.
inline constexpr std::int64_t kMaxFoldedLength = 16384;
// A sample grows with k, but reads at most an eighth of the row.
constexpr std::int64_t TopkSampleSize(std::int64_t length, std::int64_t k) {
  return std::min(std::clamp<std::int64_t>(k / 2, 256, 1024), length / 8);
}
// A list is pruned at 2k keys and this many more, so that a small k seldom pays for a quickselect.
inline constexpr std::int64_t kMinPruned = 128;

// Floyd-Rivest takes every row that two threads could share, as quickselect runs on one.
inline constexpr std::int64_t kMinSampledLength = 2 * kSelectGrain;
// A larger sample costs more random reads, and leaves a shorter list.
constexpr std::int64_t KthSampleSize(std::int64_t length) {
  return std::clamp<std::int64_t>(length / 128, 1024, 65536);
}

// The most distinct keys in a table of `mode`, which then takes 384 KiB of a core's cache.
inline constexpr std::uint64_t kMaxModeKeys = 1 << 14;

}  // namespace infini::ops::inline triops_abi::cpu::select_tuning
