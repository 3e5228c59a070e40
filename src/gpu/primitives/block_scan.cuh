#pragma once

#include "gpu/primitives/warp.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class T>
struct Prefix {
  T before;  // The sum over the threads before this one.
  T total;
};

template <class T>
__device__ T TeamInclusiveSum(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < kTeam; distance *= 2) {
    const T other = ShuffleUp(value, distance);
    if (TeamLane() >= distance) value += other;
  }
  return value;
}

// All threads must call it, and pass a barrier before they call it again.
template <class T>
__device__ Prefix<T> BlockPrefixSum(T value) {
  __shared__ T totals[kMostTeams];
  const T inclusive = TeamInclusiveSum(value);
  if (TeamLane() == kTeam - 1) totals[TeamIndex()] = inclusive;
  __syncthreads();
  const T total = TeamLane() < blockDim.x / kTeam ? totals[TeamLane()] : T{0};
  const T through = TeamInclusiveSum(total);
  const unsigned first = TeamStart();
  return {Shuffle(through - total, first + TeamIndex()) + inclusive - value,
          Shuffle(through, first + kTeam - 1)};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
