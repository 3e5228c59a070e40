#pragma once

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::TRIOPS_VENDOR {

// A whole number of warps at every width.
inline constexpr unsigned kThreads = 256;

// HIP counts a grid's threads in 32 bits.
inline constexpr std::int64_t kMostBlocks = (std::int64_t{1} << 32) / kThreads - 1;

// The widest load or store of one thread.
inline constexpr int kPackBytes = 16;

}  // namespace infini::ops::TRIOPS_VENDOR
