#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/scan/tiling.h"
#include "gpu/tuning.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A block's threads as slices by columns, and what the slices of each column work out together.
// Every thread must make the same calls.
template <class Math>
class Slices {
 public:
  using Total = typename Math::Total;

  // `board` has room for two values of each thread.
  __device__ Slices(const ScanTiling& tiling, const ScanTile& tile, Total* board)
      : width(tiling.columns.step),
        slice(tiling.by_columns.Divide(threadIdx.x).quotient),
        column(threadIdx.x - slice * width),
        is_busy(slice < tiling.slices && column < tile.columns),
        board_(board) {}

  // Shows `value` to the other slices. Until the next call, that of slice `s` is at `s * width`.
  // The halves of the board take turns, so one barrier is enough.
  __device__ const Total* Show(Total value) {
    half_ ^= kThreads;
    board_[half_ + threadIdx.x] = value;
    __syncthreads();
    return board_ + half_ + column;
  }

  // The fold of `value` over the first `count` slices, from left to right.
  __device__ Total FoldInOrder(Total value, unsigned count) {
    const Total* const values = Show(value);
    Total total = Math::Identity();
#pragma unroll 4
    for (unsigned s = 0; s < count; ++s) total = Math::Combine(total, values[s * width]);
    return total;
  }

  const unsigned width, slice, column;
  const bool is_busy;

 private:
  Total* board_;
  unsigned half_ = 0;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
