#pragma once

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The default block size, which is a whole number of warps on every vendor.
inline constexpr unsigned kThreads = 256;

// The block size of memory-bound kernels whose threads share nothing. A small block frees its
// registers for the next one sooner.
inline constexpr unsigned kStreamingThreads = 128;

// HIP counts a grid's threads in 32 bits.
inline constexpr std::int64_t kMaxThreads = (std::int64_t{1} << 32) - 1;
inline constexpr std::int64_t kMaxBlocks = kMaxThreads / kThreads;

// A pack is the widest vector load or store of one thread.
inline constexpr int kPackBytes = 16;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
