#pragma once

// The thresholds of the GPU's `Concat` and `Roller`. Measured on an H100 SXM.

#include <cstddef>
#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::concat_tuning {

// A launch with over 200 bytes of parameters can take 0.8 us longer, so up to this many strips go
// in a smaller table. On an H200, that saves a small call 0.7 us of host time.
inline constexpr int kFewStrips = 4;
// With more strips, the search takes 1 us. A grid whose threads are a small call by this weight
// gives each strip its own blocks instead.
inline constexpr int kByStripsWeight = 8;
// A small copy gives each thread fewer units, until it has 1 / this of the GPU's busy threads.
inline constexpr std::int64_t kOccupancyDivisor = 4;
// Threads go down the rows if the average strip is narrower than the share of this many blocks.
// Along a row, they would often meet the end of a strip and have to search again.
inline constexpr std::int64_t kWideStripBlocks = 4;

// If alignment leaves the strips a unit narrower than `kMinUnitBytes`, a strip this wide and large
// repays its own launch of the map engine, which moves whole packs at any alignment.
inline constexpr std::size_t kMinUnitBytes = 4;
inline constexpr std::int64_t kMinMappedRowBytes = 1 << 10;
inline constexpr std::int64_t kMinMappedBytes = 4 << 20;
// Above this size, the map engine copies a strided input faster by more than its launch costs.
inline constexpr std::int64_t kMaxBatchedElements = 1 << 19;
// A thread copies this many strided elements for one search, or one in a small call by this weight.
inline constexpr int kStridedItems = 4;
inline constexpr int kSingleItemWeight = 8;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::concat_tuning

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The weight for `core::IsSmallCall` up to which `Roller` moves single elements although it could
// load whole packs. The code for packs is longer, and starts more slowly.
inline constexpr int kRollPacksWeight = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
