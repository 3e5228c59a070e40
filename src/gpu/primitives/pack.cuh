#pragma once

// Packs, which are vectorized loads and stores of up to 16 bytes. A warp stalls only when it uses a
// loaded value, so a thread should issue all its loads before it looks at any of them.

#include <cstddef>
#include <cstdint>

#include "core/tensor/operand.h"
#include "gpu/tuning.h"
#include "math/convert.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// `kSize` elements in 32-bit words, which is how registers hold them.
template <class T, int kSize>
struct alignas(kSize * sizeof(T) < kPackBytes ? kSize * sizeof(T) : kPackBytes) Pack {
  static constexpr int kWords = kSize * sizeof(T) / 4;

  __device__ T operator[](int i) const {
    if constexpr (sizeof(T) == 8) {
      return math::FromBits<T>(words[2 * i] | std::uint64_t{words[2 * i + 1]} << 32);
    } else {
      return math::FromBits<T>(words[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8));
    }
  }

  // The pack of `element(0)`, `element(1)`, ...
  template <class Element>
  __device__ static Pack From(const Element& element) {
    Pack pack{};
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const std::uint64_t bits = math::ToBits<T>(element(i));
      pack.words[i * sizeof(T) / 4] |= static_cast<std::uint32_t>(bits) << (i * sizeof(T) % 4 * 8);
      if constexpr (sizeof(T) == 8) pack.words[2 * i + 1] = static_cast<std::uint32_t>(bits >> 32);
    }
    return pack;
  }

  // Stores the pack to global memory. `to` must be aligned like a pack.
  __device__ void Store(T* to) const {
    if constexpr (kWords == 1) {
      *reinterpret_cast<std::uint32_t*>(to) = words[0];
    } else if constexpr (kWords == 2) {
      StoreVector(reinterpret_cast<uint2*>(to), uint2{words[0], words[1]});
    } else {
#pragma unroll
      for (int w = 0; w < kWords; w += 4) {
        StoreVector(reinterpret_cast<uint4*>(to) + w / 4,
                    uint4{words[w], words[w + 1], words[w + 2], words[w + 3]});
      }
    }
  }

  std::uint32_t words[kWords];
};

// How many elements `LoadPacks` may read before and after a misaligned pack.
template <class T>
inline constexpr int kPackMargin = sizeof(T) < 4 ? 4 / sizeof(T) - 1 : 0;

// Loads `packs[u]` from `from + u * step` wherever `wanted(u)`. `step` must be a multiple of the
// pack's size. If `from` is not aligned to a pack, it loads the 32-bit words that hold each pack,
// and funnel-shifts them into place.
template <class T, int kSize, int kCount, class Wanted>
__device__ __forceinline__ void LoadPacks(Pack<T, kSize> (&packs)[kCount], const T* from, int step,
                                          const Wanted& wanted) {
  using Loaded = Pack<T, kSize>;
  const auto address = reinterpret_cast<std::uintptr_t>(from);
  if (address % alignof(Loaded) == 0) {
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (wanted(u)) packs[u] = *reinterpret_cast<const Loaded*>(from + u * step);
    }
    return;
  }
  const unsigned skipped = sizeof(T) < 4 ? address % 4 : 0;
  std::uint32_t beyond[kCount] = {};
#pragma unroll
  for (int u = 0; u < kCount; ++u) {
    if (!wanted(u)) continue;
    const auto* words = reinterpret_cast<const std::uint32_t*>(
        reinterpret_cast<const char*>(from + u * step) - skipped);
#pragma unroll
    for (int w = 0; w < Loaded::kWords; ++w) packs[u].words[w] = words[w];
    if (skipped != 0) beyond[u] = words[Loaded::kWords];
  }
#pragma unroll
  for (int u = 0; u < kCount; ++u) {
#pragma unroll
    for (int w = 0; w < Loaded::kWords; ++w) {
      const std::uint64_t next = w + 1 < Loaded::kWords ? packs[u].words[w + 1] : beyond[u];
      packs[u].words[w] =
          static_cast<std::uint32_t>((next << 32 | packs[u].words[w]) >> (8 * skipped));
    }
  }
}

// Loads one element of an operand of the type `T`, or returns its immediate.
template <class T>
__device__ T LoadElement(const core::Operand& operand, std::int64_t offset) {
  return operand.data != nullptr ? static_cast<const T*>(operand.data)[offset]
                                 : math::FromBits<T>(operand.bits);
}

// Loads the bits of the first element of an operand of any dtype.
__device__ inline std::uint64_t LoadBits(const core::Operand& operand) {
  return math::VisitWord(ElementSize(operand.dtype), [&](auto word) -> std::uint64_t {
    return LoadElement<decltype(word)>(operand, 0);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
