#pragma once

// The thresholds of the search family.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::search_tuning {

// So many lookups advance together. Their state fits the L1 cache.
inline constexpr std::int64_t kBatch = 256;

// A batch's rows are turned into keys on the stack if they have up to this many elements in all,
// and a row has a query for every few elements.
inline constexpr std::int64_t kMaxStagedKeys = 8192;
inline constexpr std::int64_t kMaxElementsPerQuery = 4;

// From this length, narrowing a batch's range costs under 2% if it gains nothing.
inline constexpr std::int64_t kMinNarrowedLength = 1024;

// The cost of a step of a binary search, and of a lookup in a set, as bytes moved. `ParallelFor`
// picks its threads from it.
inline constexpr std::int64_t kBytesPerStep = 32;
inline constexpr std::int64_t kBytesPerLookup = 32;

// See `math::KeySetBytes`. A roomy set fits the L2 cache, or is a bitmap that needs less.
inline constexpr std::int64_t kMinSetBytes = 16 << 10;
inline constexpr std::int64_t kRoomySetBytes = 1 << 20;

}  // namespace infini::ops::inline triops_abi::cpu::search_tuning
