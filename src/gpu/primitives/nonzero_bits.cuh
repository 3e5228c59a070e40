#pragma once

#include <cstdint>

#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Bit `i` tells whether element `i` has any of the bits of `magnitude`; see `math::MagnitudeBits`.
template <class Word, int kSize>
__device__ std::uint32_t NonzeroBits(const Pack<Word, kSize>& pack, Word magnitude) {
  std::uint32_t bits = 0;
  if constexpr (sizeof(Word) == 1) {
#pragma unroll
    for (int w = 0; w < pack.kWords; ++w) {
      // The sum carries into the top bit of each byte that is not zero, and the product lines up
      // those four bits at the top of the word.
      const std::uint32_t word = pack.words[w];
      const std::uint32_t tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
      bits |= (tops * 0x00204081) >> 28 << (4 * w);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kSize; ++i) bits |= (pack[i] & magnitude) != 0 ? 1U << i : 0;
  }
  return bits;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
