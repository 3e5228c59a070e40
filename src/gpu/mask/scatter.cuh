#pragma once

// `masked_scatter` with a flag for each element. The threads side by side take the flags of one
// word, so they share its loads, and read two dense stretches: one of the source and one of the
// input.

#include <algorithm>
#include <cstdint>

#include "gpu/mask/ranks.h"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// All three tensors are contiguous.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    MaskedScatterFlat(const Ranks ranks, const Word* input, const Word* source,
                      const std::int64_t source_size, Word* out, const std::int64_t count) {
  constexpr int kUnroll = 8;
  __shared__ uint2 words[kThreads];
  const std::int64_t word_index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const std::int64_t first_rank = ranks.before_tile[blockIdx.x];
  words[threadIdx.x] = {ranks.words[word_index], ranks.before_word[word_index]};
  __syncthreads();

  const std::int64_t start = std::int64_t{blockIdx.x} * kTileFlags;
  const auto length = static_cast<unsigned>(std::min<std::int64_t>(count - start, +kTileFlags));
  const auto available =
      static_cast<int>(std::clamp<std::int64_t>(source_size - first_rank, 0, +kTileFlags));
  const std::uint32_t bit = 1U << threadIdx.x % kWordFlags;
  for (unsigned first = threadIdx.x; first < length; first += kUnroll * kThreads) {
    Word values[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      const uint2 word = words[i / kWordFlags];
      const auto rank = static_cast<int>(word.y + __popc(word.x & (bit - 1)));
      if ((word.x & bit) != 0) {
        if (rank < available) values[u] = (source + first_rank)[rank];
      } else if (i < length) {
        values[u] = (input + start)[i];
      }
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads < length) (out + start)[first + u * kThreads] = values[u];
    }
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
