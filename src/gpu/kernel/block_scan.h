#pragma once

#include "vendor_kernel.h"

namespace infini::ops::TRIOPS_VENDOR {

template <class T>
struct Prefix {
  T before;  // The sum over the threads before this one.
  T total;
};

// All `kBlock` threads must call it, and pass a barrier before they call it again.
template <unsigned kBlock, class T>
__device__ Prefix<T> BlockPrefixSum(T value) {
  __shared__ T warp_totals[kBlock / kSmallestWarp];
  const unsigned lane = threadIdx.x % WarpSize();
  const unsigned warp = threadIdx.x / WarpSize();
  T inclusive = value;
  for (unsigned distance = 1; distance < WarpSize(); distance *= 2) {
    const T other = ShuffleUp(inclusive, distance);
    if (lane >= distance) inclusive += other;
  }
  if (lane == WarpSize() - 1) warp_totals[warp] = inclusive;
  __syncthreads();
  Prefix<T> prefix{inclusive - value, 0};
  for (unsigned w = 0; w < kBlock / WarpSize(); ++w) {
    if (w < warp) prefix.before += warp_totals[w];
    prefix.total += warp_totals[w];
  }
  return prefix;
}

}  // namespace infini::ops::TRIOPS_VENDOR
