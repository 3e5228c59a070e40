#pragma once

// A block finds and clears the NaNs and infinities in a tile of shared memory.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "gpu/attention/tuning.h"
#include "gpu/primitives/matrix.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

template <class T>
__device__ bool IsFinite(T x) {
  return fabsf(math::Widen<Halves>(x)) < INFINITY;
}

// The whole block calls this, and it has a barrier. `votes` is in shared memory.
template <int kCount, class T>
__device__ bool HasNonFinite(const T* tile, bool (&votes)[kWarps]) {
  // An exponent of all ones carries into the sign bit if 1 is added. A word holds one or two.
  constexpr std::uint32_t kInEachElement = sizeof(T) == 2 ? 0x10001 : 0x10000;
  constexpr std::uint32_t kSigns = 0x8000 * kInEachElement;
  constexpr std::uint32_t kOnes =
      (std::is_same_v<T, math::Float16> ? 0x400 : 0x80) * kInEachElement;
  constexpr unsigned kPacks = kCount * sizeof(T) / kPackBytes;
  static_assert(kPacks % kBlockThreads == 0);
  std::uint32_t carries = 0;
#pragma unroll 2
  for (unsigned i = 0; i < kPacks; i += kBlockThreads) {
    const uint4 pack = reinterpret_cast<const uint4*>(tile)[i + UnhoistedThreadId()];
    for (const std::uint32_t word : {pack.x, pack.y, pack.z, pack.w})
      carries |= (word & (kSigns - kOnes)) + kOnes;
  }
  const bool is_found = Ballot((carries & kSigns) != 0) != 0;
  if (LaneId() == 0) votes[WarpId()] = is_found;
  __syncthreads();
  bool is_any = false;
#pragma unroll
  for (const bool vote : votes) is_any |= vote;
  return is_any;
}

template <int kCount, class T>
__device__ void ZeroNonFinite(T* tile) {
#pragma unroll 1
  for (unsigned i = UnhoistedThreadId(); i < kCount; i += kBlockThreads) {
    if (!IsFinite(tile[i])) tile[i] = T{};
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
