#pragma once

#include "gpu/primitives/warp.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class T>
struct Prefix {
  T before;  // The sum over the threads before this one.
  T total;
};

template <class T>
__device__ T WarpInclusiveSum(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2) {
    const T other = ShuffleUp(value, distance);
    if (LaneId() >= distance) value += other;
  }
  return value;
}

// Block-wide exclusive sum. All threads must call it, and pass a barrier before they call it again.
template <class T>
__device__ Prefix<T> BlockPrefixSum(T value) {
  __shared__ T totals[kMaxWarps];
  const T inclusive = WarpInclusiveSum(value);
  if (LaneId() == kLogicalWarp - 1) totals[WarpId()] = inclusive;
  __syncthreads();
  const T total = LaneId() < blockDim.x / kLogicalWarp ? totals[LaneId()] : T{0};
  const T through = WarpInclusiveSum(total);
  const unsigned first = FirstPhysicalLane();
  return {Shuffle(through - total, first + WarpId()) + inclusive - value,
          Shuffle(through, first + kLogicalWarp - 1)};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
