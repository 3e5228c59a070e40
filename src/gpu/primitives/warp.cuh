#pragma once

// A team is 32 neighbouring lanes: a whole warp, or half of a wide one. Algorithms whose register
// arrays and masks depend on the number of lanes work in teams, and are the same for every vendor.

#include <array>
#include <bit>
#include <cstdint>

#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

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

// Passes a value of any type through `shuffle`, in words of 32 bits.
template <class T, class Shuffler>
__device__ __forceinline__ T ShuffleWords(const T& value, const Shuffler& shuffle) {
  if constexpr (sizeof(T) < 4) {
    return static_cast<T>(shuffle(std::uint32_t{value}));
  } else {
    auto words = std::bit_cast<std::array<std::uint32_t, sizeof(T) / 4>>(value);
#pragma unroll
    for (std::uint32_t& word : words) word = shuffle(word);
    return std::bit_cast<T>(words);
  }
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

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
