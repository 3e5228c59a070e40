#pragma once

// A logical warp is 32 neighbouring lanes: a warp on NVIDIA, and half of a 64-wide wavefront on
// AMD. Algorithms whose register arrays and masks depend on the number of lanes use it, and so are
// the same for every vendor. In src/gpu, "warp" means this unless it says "physical".

#include <array>
#include <bit>
#include <cstdint>

#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kLogicalWarp = kMinWarpSize;
inline constexpr unsigned kMaxWarps = 1024 / kLogicalWarp;

__device__ inline unsigned LaneId() { return threadIdx.x % kLogicalWarp; }
__device__ inline unsigned WarpId() { return threadIdx.x / kLogicalWarp; }

// The lane of the physical warp at which this logical warp begins.
__device__ inline unsigned FirstPhysicalLane() { return threadIdx.x % WarpSize() & kLogicalWarp; }

// This logical warp's bits of a ballot of the physical warp.
__device__ inline std::uint32_t OwnWarpBits(std::uint64_t lanes) {
  return static_cast<std::uint32_t>(lanes >> FirstPhysicalLane());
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
__device__ T WarpReduce(T value, const Combine& combine) {
#pragma unroll
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return value;
}

template <class T>
__device__ T WarpMin(T value) {
  return WarpReduce(value, [](T a, T b) { return b < a ? b : a; });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
