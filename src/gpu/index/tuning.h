#pragma once

// The thresholds of the GPU's `Indexed`. Measured on an H100 SXM.

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::index_tuning {

// Rows of up to this size are served sooner by the cache than through shared memory.
inline constexpr std::int64_t kMaxCachedRowBytes = 2048;
// The shared memory that a block may have on every GPU without opting in.
inline constexpr std::int64_t kMaxSharedBytes = 48 * 1024;
// With fewer reads than one for this many elements, most of a staged row would go unused.
inline constexpr std::int64_t kMaxElementsPerRead = 4;
// With fewer reads, a block would mostly wait: once for its rows, and once for its indices.
inline constexpr std::int64_t kMinReadsPerBlock = 1024;
// A block makes up to this many reads per element of its row, which repays the staging.
inline constexpr std::int64_t kChunkReadsPerElement = 4;

// The cost model of `PrefersMask`, in bytes of memory traffic. A scattered write costs at least one
// transaction, and the mask costs one more launch. If the mask lies along rows that are not whole
// packs, the select runs at half speed, which is charged per element.
inline constexpr double kTransactionBytes = 64;
inline constexpr double kLaunchBytes = 4 << 20;
inline constexpr double kRaggedBytesPerElement = 4;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::index_tuning
