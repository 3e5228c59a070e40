#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/linalg/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The number of lanes that share a column of `rows` elements: a power of two, up to a logical warp.
inline unsigned LanesFor(int rows) {
  return std::clamp(std::bit_ceil(static_cast<unsigned>(rows)) / linalg_tuning::kRowsPerLane,
                    linalg_tuning::kMinLanes, kLogicalWarp);
}

// A grid with a block for each item, of about `threads` threads in whole warps. The kernel must
// loop over the items, as the number of blocks is capped.
inline Grid BlockGrid(std::int64_t items, std::int64_t threads, unsigned most_threads) {
  constexpr std::int64_t kWidestWarp = 64;
  const auto whole = math::CeilDiv(threads, kWidestWarp) * kWidestWarp;
  return {std::min(items, kMaxThreads / most_threads),
          static_cast<unsigned>(std::min<std::int64_t>(whole, most_threads))};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
