#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/linalg/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A few lanes for a column of `rows` elements.
inline unsigned LanesFor(int rows) {
  return std::clamp(std::bit_ceil(static_cast<unsigned>(rows)) / linalg_tuning::kRowsPerLane,
                    linalg_tuning::kMinLanes, kLogicalWarp);
}

// Whole warps, for kernels that loop over their blocks' items.
inline Grid BlockGrid(std::int64_t items, std::int64_t threads, unsigned most_threads) {
  constexpr std::int64_t kWidestWarp = 64;
  const auto whole = math::CeilDiv(threads, kWidestWarp) * kWidestWarp;
  return {std::min(items, kMaxThreads / most_threads),
          static_cast<unsigned>(std::min<std::int64_t>(whole, most_threads))};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
