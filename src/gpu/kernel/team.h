#pragma once

// A team is 32 neighbouring lanes: a whole warp, or half of a wide one. Algorithms whose register
// arrays and masks depend on the number of lanes work in teams, and are the same for every vendor.

#include <cstdint>
#include <type_traits>

#include "gpu/kernel/block_scan.h"
#include "vendor_kernel.h"

namespace infini::ops::TRIOPS_VENDOR {

inline constexpr unsigned kTeam = kSmallestWarp;
inline constexpr unsigned kMostTeams = 1024 / kTeam;

__device__ inline unsigned TeamLane() { return threadIdx.x % kTeam; }
__device__ inline unsigned TeamIndex() { return threadIdx.x / kTeam; }

// The lane of the warp at which this team begins.
__device__ inline unsigned TeamStart() { return threadIdx.x % WarpSize() & kTeam; }

// This team's part of a mask of the warp's lanes.
__device__ inline std::uint32_t OfTeam(std::uint64_t lanes) {
  return static_cast<std::uint32_t>(lanes >> TeamStart());
}

// Combines the lanes' values, and gives the result to all.
template <class T, class Combine>
__device__ T TeamReduce(T value, const Combine& combine) {
#pragma unroll
  for (unsigned distance = 1; distance < kTeam; distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return value;
}

template <class T>
__device__ T TeamMin(T value) {
  return TeamReduce(value, [](T a, T b) { return b < a ? b : a; });
}

template <class T>
__device__ T TeamInclusiveSum(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < kTeam; distance *= 2) {
    const T other = ShuffleUp(value, distance);
    if (TeamLane() >= distance) value += other;
  }
  return value;
}

// `BlockPrefixSum` for a block of any number of teams.
template <class T>
__device__ Prefix<T> TeamsPrefixSum(T value) {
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

// Whether this is the last of `blocks` to get here. That one sees what the others wrote before,
// and leaves `arrived` at 0 again.
__device__ inline bool ArrivesLast(unsigned* arrived, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicAdd(arrived, 1U) == blocks - 1;
    if (is_last) *arrived = 0;
  }
  __syncthreads();
  if (is_last) __threadfence();
  return is_last;
}

}  // namespace infini::ops::TRIOPS_VENDOR
