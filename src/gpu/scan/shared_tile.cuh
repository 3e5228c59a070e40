#pragma once

// Copies a tile between global and shared memory, where it has the dtype of the output. Threads
// follow the memory order of each operand, so that transposed ones are coalesced too. They move
// 16-byte packs where both sides are aligned alike, and single elements otherwise.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/tensor/operand.h"
#include "gpu/scan/tiling.h"
#include "gpu/tuning.h"
#include "math/convert.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Moves one tile of one operand.
class TileMover {
 public:
  __device__ TileMover(const TileWalk& walk, const ScanTile& tile)
      : walk_(walk),
        inner_(walk.is_transposed ? tile.length : tile.columns),
        middle_(walk.is_transposed ? tile.columns : tile.length),
        rows_(tile.rows) {}

  __device__ bool MovesPacks(const void* memory, const void* smem) const {
    return Misalignment(memory) == Misalignment(smem) &&
           (walk_.is_flat || (walk_.has_packs && Misalignment(memory) == 0));
  }

  // Calls `move(memory, smem)` with pointers to each pack or element that this thread moves.
  template <class Word, class Move>
  __device__ void ForEachUnit(Word* memory, Word* smem, const Move& move) const {
    constexpr unsigned kSize = kPackBytes / sizeof(Word);
    const auto move_all = [&]<class Unit>(Unit, const StrideLoop& loop) {
      Word* in_memory = memory + loop.offset;
      Word* in_smem = smem + loop.slot;
#pragma unroll 4
      for (unsigned i = 0; i < loop.count; ++i, in_memory += loop.stride, in_smem += loop.pitch)
        move(reinterpret_cast<Unit*>(in_memory), reinterpret_cast<Unit*>(in_smem));
    };
    if (!MovesPacks(memory, smem))
      return ForEachLoop<1>(0, [&](const StrideLoop& loop) { move_all(Word{}, loop); });

    const unsigned count = rows_ * middle_ * inner_;
    const unsigned head =
        std::min(count, (kSize - Misalignment(memory) / unsigned{sizeof(Word)}) % kSize);
    ForEachLoop<kSize>(head, [&](const StrideLoop& loop) { move_all(uint4{}, loop); });
    const unsigned tail = count - (count - head) % kSize;
    const unsigned edge = threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head;
    if (edge < count) move(memory + edge, smem + edge);  // Only a flat tile has a head or a tail.
  }

  // Calls `visit(offset, slot)` with the places in global and in shared memory of each element that
  // this thread moves.
  template <class Visit>
  __device__ void ForEachElement(const Visit& visit) const {
    ForEachLoop<1>(0, [&](StrideLoop loop) {
#pragma unroll 4
      for (unsigned i = 0; i < loop.count; ++i, loop.offset += loop.stride, loop.slot += loop.pitch)
        visit(loop.offset, loop.slot);
    });
  }

  // Loads elements of any dtype through registers, a batch at a time.
  template <class T>
  __device__ void LoadConverted(const void* memory, DataType from, DataType to, T* smem) const {
    ForEachLoop<1>(0, [&](const StrideLoop& loop) {
      math::VisitType(from, [&]<class From>(From) {
        // These batch sizes divide a thread's items in the largest tiles with little waste, and
        // leave registers to spare.
        constexpr int kBatch = sizeof(From) == 8                   ? 6
                               : sizeof(T) == 8                    ? 9
                               : math::Half<T> && math::Half<From> ? 17
                                                                   : 11;
        const auto* source = static_cast<const math::WordOf<From>*>(memory) + loop.offset;
        T* destination = smem + loop.slot;
#pragma unroll 1
        for (auto left = static_cast<int>(loop.count); left > 0; left -= kBatch) {
          // Beyond the end it loads the last element again, which needs no branch.
          math::WordOf<From> words[kBatch];
#pragma unroll
          for (int u = 0; u < kBatch; ++u)
            words[u] = source[static_cast<unsigned>(std::min(u, left - 1)) * loop.stride];
          source += kBatch * loop.stride;
#pragma unroll
          for (int u = 0; u < kBatch; ++u, destination += loop.pitch) {
            const T value = Converted<T>(math::FromBits<From>(words[u]), to);
            if (u < left) *destination = value;
          }
        }
      });
    });
  }

  // Prefetches the tile into L2. Its elements have `size` bytes.
  __device__ void PrefetchTile(const char* memory, unsigned size,
                               const math::Divider<std::uint32_t>& cache_lines_per_run) const {
    const unsigned last_byte = (walk_.is_flat ? rows_ * middle_ * inner_ : inner_) * size - 1;
    const unsigned runs = walk_.is_flat ? 1 : rows_ * walk_.middle.divisor();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < runs * cache_lines_per_run.divisor(); i += kThreads) {
      const auto [run, line] = cache_lines_per_run.Divide(i);
      const auto [row, j] = walk_.middle.Divide(run);
      if (j >= middle_) continue;
      Prefetch(memory + (j * walk_.middle_stride + row * walk_.row_stride) * size +
               std::min(line * kCacheLineBytes, last_byte));
    }
  }

  __device__ static unsigned Misalignment(const void* address) {
    return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address) % kPackBytes);
  }

 private:
  // A block-stride loop over `count` units, from `offset` in global and `slot` in shared memory.
  struct StrideLoop {
    std::int64_t offset, stride;
    unsigned slot, pitch, count;
  };

  // Calls `visit` with this thread's loops over units of `kSize` elements. In a flat tile, the
  // first unit starts at element `head`.
  template <unsigned kSize, class Visit>
  __device__ void ForEachLoop(unsigned head, const Visit& visit) const {
    constexpr unsigned kBlockStride = kThreads * kSize;
    const math::Divider<std::uint32_t>& step = walk_.loop_steps[kSize == 1 ? 0 : 1];
    const unsigned starts = walk_.is_flat
                                ? kBlockStride
                                : step.divisor() * walk_.inner.divisor() *
                                      (walk_.loops_over_rows ? walk_.middle.divisor() : 1);
#pragma unroll 1
    for (unsigned start = threadIdx.x * kSize; start < starts; start += kBlockStride) {
      StrideLoop loop{
          head + start, kBlockStride, head + start, kBlockStride,
          (rows_ * middle_ * inner_ - head + kBlockStride - kSize - start) / kBlockStride};
      if (!walk_.is_flat) {
        const auto [outer, i] = walk_.inner.Divide(start);
        const auto [row, j] = walk_.middle.Divide(outer);
        if (i >= inner_ || j >= middle_ || row >= rows_) continue;
        const unsigned left = walk_.loops_over_rows ? rows_ - row : middle_ - j;
        loop = {i * walk_.inner_stride + j * walk_.middle_stride + row * walk_.row_stride,
                step.divisor() * (walk_.loops_over_rows ? walk_.row_stride : walk_.middle_stride),
                i * walk_.inner_pitch + j * walk_.middle_pitch + row * walk_.row_pitch,
                step.divisor() * (walk_.loops_over_rows ? walk_.row_pitch : walk_.middle_pitch),
                step.Divide(left - 1).quotient + 1};
      }
      visit(loop);
    }
  }

  // An unsigned `T` serves both integer dtypes of its width. They differ only in how a float
  // converts to them.
  template <class T, class From>
  __device__ static T Converted(From x, DataType to) {
    if constexpr (std::is_integral_v<T> && sizeof(T) >= 4 &&
                  IsFloatingPoint(math::kDataTypeOf<From>)) {
      if (!IsUnsigned(to)) return static_cast<T>(math::Convert<std::make_signed_t<T>, Halves>(x));
    }
    return math::Convert<T, Halves>(x);
  }

  const TileWalk& walk_;
  unsigned inner_, middle_, rows_;
};

// Where the tile starts in shared memory. It gets the misalignment of a flat output, so that whole
// packs can be stored. Narrow elements get that of the input instead, since loading them one by one
// would stall the thread.
template <class T>
__device__ T* SharedTileFor(const ScanTiling& tiling, const void* input, bool converts,
                            const T* out) {
  const bool follows_input = sizeof(T) < 4 && !converts && tiling.input_walk.is_flat;
  const void* const leader = follows_input ? input : tiling.out_walk.is_flat ? out : nullptr;
  return static_cast<T*>(DynamicSharedMemory()) + TileMover::Misalignment(leader) / sizeof(T);
}

// Loads a tile that needs no conversion.
template <class T>
__device__ void CopyToSharedTile(const TileMover& mover, const void* input, T* smem) {
  using Word = math::WordOf<T>;
  mover.ForEachUnit(static_cast<Word*>(const_cast<void*>(input)), reinterpret_cast<Word*>(smem),
                    [](const auto* source, auto* destination) { CopyAsync(destination, source); });
  WaitForAsyncCopies();
}

template <class T>
__device__ void LoadSharedTile(const TileMover& mover, void* input, DataType from, DataType to,
                               T* smem) {
  // An asynchronous copy moves at least 4 bytes, and cannot convert.
  if (from != to || (sizeof(T) < 4 && !mover.MovesPacks(input, smem)))
    return mover.LoadConverted(input, from, to, smem);
  CopyToSharedTile(mover, input, smem);
}

template <class T>
__device__ void StoreSharedTile(const TileMover& mover, T* out, T* smem) {
  using Word = math::WordOf<T>;
  mover.ForEachUnit(
      reinterpret_cast<Word*>(out), reinterpret_cast<Word*>(smem),
      [](auto* destination, const auto* source) { StoreStreaming(destination, *source); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
