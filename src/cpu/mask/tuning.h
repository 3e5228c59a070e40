#pragma once

// The thresholds of compaction. Measured on a Xeon with AVX-512 and an EPYC with AVX2.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

// Rows of up to one word of flags are too short to repay finding those flags. If they are not
// contiguous, they are joined in a buffer that fits the L1 cache.
constexpr std::int64_t kMaxJoinedRow = 64;
constexpr std::int64_t kJoinBufferBytes = 16 << 10;

// The cost of a flag in `nonzero`, as bytes moved, from which `ParallelFor` picks its threads.
constexpr std::int64_t kNonzeroBytesPerFlag = 2;

}  // namespace infini::ops::inline triops_abi::cpu
