#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu/scan/tiling.h"
#include "gpu/tuning.h"
#include "vendor_kernel.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A block's threads as slices by columns, and what the slices of each column work out together.
// Every thread must make the same calls.
template <class Fold, class Total>
class Slices {
 public:
  static constexpr Total kIdentity = Fold::kIdentity;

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

  // The fold of `value` over the first `count` slices.
  __device__ Total Reduce(Total value, unsigned count) {
    constexpr unsigned kFanIn = 16;
    if (count > kFanIn) {
      const Total* const values = Show(value);
      if (slice < kFanIn) value = Gather(values, slice, count, kFanIn);
      count = kFanIn;
    }
    return Gather(Show(value), 0, count, 1);
  }

  const unsigned width, slice, column;
  const bool is_busy;

 private:
  __device__ Total Gather(const Total* values, unsigned first, unsigned end, unsigned step) const {
    Total total = kIdentity;
#pragma unroll 4
    for (unsigned s = first; s < end; s += step) total = Fold{}(total, values[s * width]);
    return total;
  }

  Total* board_;
  unsigned half_ = 0;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
