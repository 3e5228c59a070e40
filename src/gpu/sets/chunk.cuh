#pragma once

// Each block of a histogram's kernels reads one contiguous chunk of the input.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/sets/histogram.h"
#include "gpu/sets/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sets {

// The type of CUDA's 64-bit atomics.
using Atomic64 = unsigned long long;  // NOLINT(google-runtime-int)

// A key, and the order that gives it, in at least a whole register.
template <class Word>
using WideKey = std::conditional_t<sizeof(Word) == 8, std::uint64_t, std::uint32_t>;
template <class Word>
using WideOrder = math::Order<Word, WideKey<Word>>;

// A thread takes up to 4 packs and 16 elements of a tile.
template <class Word>
inline constexpr int kTilePacks = sizeof(Word) < 4 ? sizeof(Word) : 4;
template <class Word>
inline constexpr unsigned kTileElements =
    kChunkThreads * kTilePacks<Word> * kPackBytes / sizeof(Word);

// Calls `visit(element)` for the block's chunk, and on all threads `after_tile(tiles_done)`. A pass
// that goes backwards leaves the start of each chunk in L2 for a later one that goes forwards.
template <bool kIsBackwards, class Word, class Visit, class AfterTile>
__device__ __forceinline__ void ForEachInChunk(const Word* input, std::int64_t count,
                                               const Visit& visit, const AfterTile& after_tile) {
  constexpr int kSize = kPackBytes / sizeof(Word);
  constexpr int kPacks = kTilePacks<Word>;
  using Loaded = Pack<Word, kSize>;
  const auto head = std::min<std::int64_t>(
      count, (0 - reinterpret_cast<std::uintptr_t>(input)) % kPackBytes / sizeof(Word));
  const std::int64_t packs = (count - head) / kSize;
  // Block 0 takes the elements before the first aligned pack, and after the last.
  const std::int64_t loose = threadIdx.x < head ? threadIdx.x : threadIdx.x + packs * kSize;
  if (blockIdx.x == 0 && loose < count) visit(input[loose]);

  // Chunks begin at multiples of 32 packs, which keeps a warp's loads to the fewest cache lines.
  const std::int64_t share = math::CeilDiv(packs, std::int64_t{gridDim.x} * 32) * 32;
  const std::int64_t begin = std::min(blockIdx.x * share, +packs);
  const auto size = static_cast<unsigned>(std::min(packs - begin, +share));
  const Loaded* const chunk = reinterpret_cast<const Loaded*>(input + head) + begin;
  const unsigned tiles = math::CeilDiv(size, kChunkThreads * kPacks);
  for (unsigned done = 0; done < tiles; ++done) {
    const unsigned first =
        (kIsBackwards ? tiles - 1 - done : done) * kChunkThreads * kPacks + threadIdx.x;
    Loaded loaded[kPacks];
#pragma unroll
    for (int u = 0; u < kPacks; ++u)
      loaded[u] = chunk[std::min(first + u * kChunkThreads, size - 1)];
#pragma unroll
    for (int u = 0; u < kPacks; ++u) {
      if (first + u * kChunkThreads >= size) continue;
#pragma unroll
      for (int i = 0; i < kSize; ++i) visit(loaded[u][i]);
    }
    after_tile(done + 1);
  }
}

// Gives every lane the bounds of its warp. Every lane of the physical warp must call it.
__device__ inline math::KeyBounds WarpBounds(math::KeyBounds own) {
#pragma unroll 1
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2)
    own = own.With(ShuffleWords(own, [=](auto word) { return ShuffleXor(word, distance); }));
  return own;
}

// The bounds of the whole input. Every lane of the physical warp must call it.
__device__ inline math::KeyBounds MergeBounds(const ChunkBounds& bounds) {
  math::KeyBounds own = math::KeyBounds::Empty();
#pragma unroll 4
  for (unsigned chunk = LaneId(); chunk < bounds.chunks; chunk += kLogicalWarp)
    own = own.With(bounds.of_chunk[chunk]);
  return WarpBounds(own);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sets
