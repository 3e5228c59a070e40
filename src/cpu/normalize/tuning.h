#pragma once

// The thresholds of the normalize family. The segments order the sums.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu::row_tuning {

// A tile of whole rows has about this many bytes of the compute type, so that its passes stay in
// the L1 cache. It has at most this many rows.
inline constexpr std::int64_t kTileBytes = 8 << 10;
inline constexpr std::int64_t kMaxTileRows = 256;

// A longer row is reduced in segments of this size. Those of the norms hold a model's hidden state,
// as a row of several segments takes two more passes.
inline constexpr std::int64_t kSoftmaxSegmentBytes = 8 << 10;
inline constexpr std::int64_t kNormSegmentBytes = 64 << 10;

// A columnar tile is at least a cache line wide, and wider up to this size.
inline constexpr std::int64_t kColumnarTileBytes = 32 << 10;
// With fewer neighbouring rows, most lanes of its vectors would idle.
inline constexpr std::int64_t kMinColumnarRows = 6;
// Shorter rows are transposed, which costs less than reducing each across a vector.
inline constexpr std::int64_t kMinUntransposedLength = 32;

// A norm's lanes add up this many elements in all, before their sum goes into a float64 total.
inline constexpr std::int64_t kSumBlock = 2048;

// The cost of an element, as bytes moved. The number of threads is picked from it.
inline constexpr double kBytesPerElement = 16;

}  // namespace infini::ops::inline triops_abi::cpu::row_tuning
