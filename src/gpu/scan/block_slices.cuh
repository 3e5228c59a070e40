#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/scan/tiling.h"
#include "gpu/tuning.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Arranges a block's threads as [slices, columns], and exchanges values among the slices of each
// column. All threads must make the same calls.
template <class Math>
class BlockSlices {
 public:
  using Total = typename Math::Total;

  // `scratch` has room for two values of each thread.
  __device__ BlockSlices(const ScanTiling& tiling, const ScanTile& tile, Total* scratch)
      : width(tiling.columns.step),
        slice(tiling.by_columns.Divide(threadIdx.x).quotient),
        column(threadIdx.x - slice * width),
        is_active(slice < tiling.slices && column < tile.columns),
        scratch_(scratch) {}

  // Publishes `value`. Until the next call, that of slice `s` is at index `s * width` of the
  // result. The scratch memory is double-buffered, so one barrier is enough.
  __device__ const Total* Exchange(Total value) {
    half_ ^= kThreads;
    scratch_[half_ + threadIdx.x] = value;
    __syncthreads();
    return scratch_ + half_ + column;
  }

  // Reduces `value` over the first `count` slices, from left to right.
  __device__ Total ReduceInOrder(Total value, unsigned count) {
    const Total* const values = Exchange(value);
    Total total = Math::Identity();
#pragma unroll 4
    for (unsigned s = 0; s < count; ++s) total = Math::Combine(total, values[s * width]);
    return total;
  }

  const unsigned width, slice, column;
  const bool is_active;

 private:
  Total* scratch_;
  unsigned half_ = 0;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
