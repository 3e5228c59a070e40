#pragma once

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A whole number of warps at every width.
inline constexpr unsigned kThreads = 256;

// For streaming kernels whose threads share nothing. A small block hands its registers on sooner.
inline constexpr unsigned kStreamingThreads = 128;

// HIP counts a grid's threads in 32 bits.
inline constexpr std::int64_t kMaxThreads = (std::int64_t{1} << 32) - 1;
inline constexpr std::int64_t kMaxBlocks = kMaxThreads / kThreads;

// The widest load or store of one thread.
inline constexpr int kPackBytes = 16;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
