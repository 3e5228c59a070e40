#pragma once

// Moves a tile between memory and its image in shared memory, which has the dtype of the output.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/tensor/operand.h"
#include "gpu/scan/tiling.h"
#include "gpu/tuning.h"
#include "math/convert.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// One operand's side of a tile.
class TileMover {
 public:
  __device__ TileMover(const TileWalk& walk, const ScanTile& tile)
      : walk_(walk),
        inner_(walk.is_turned ? tile.length : tile.columns),
        middle_(walk.is_turned ? tile.columns : tile.length),
        rows_(tile.rows) {}

  __device__ bool MovesPacks(const void* memory, const void* image) const {
    return Misalignment(memory) == Misalignment(image) &&
           (walk_.is_flat || (walk_.has_packs && Misalignment(memory) == 0));
  }

  // Calls `move(memory, image)` with pointers to this thread's share of the packs and elements.
  template <class Word, class Move>
  __device__ void ForEachUnit(Word* memory, Word* image, const Move& move) const {
    constexpr unsigned kSize = kPackBytes / sizeof(Word);
    const auto move_all = [&]<class Unit>(Unit, const Sweep& sweep) {
      Word* in_memory = memory + sweep.offset;
      Word* in_image = image + sweep.slot;
#pragma unroll 4
      for (unsigned i = 0; i < sweep.count; ++i, in_memory += sweep.stride, in_image += sweep.pitch)
        move(reinterpret_cast<Unit*>(in_memory), reinterpret_cast<Unit*>(in_image));
    };
    if (!MovesPacks(memory, image))
      return ForEachSweep<1>(0, [&](const Sweep& sweep) { move_all(Word{}, sweep); });

    const unsigned count = rows_ * middle_ * inner_;
    const unsigned head =
        std::min(count, (kSize - Misalignment(memory) / unsigned{sizeof(Word)}) % kSize);
    ForEachSweep<kSize>(head, [&](const Sweep& sweep) { move_all(uint4{}, sweep); });
    const unsigned tail = count - (count - head) % kSize;
    const unsigned edge = threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head;
    if (edge < count) move(memory + edge, image + edge);  // Only a flat tile has any.
  }

  // Loads elements of any dtype through registers, a batch at a time.
  template <class T>
  __device__ void LoadConverted(const void* memory, DataType from, DataType to, T* image) const {
    ForEachSweep<1>(0, [&](const Sweep& sweep) {
      math::VisitType(from, [&]<class From>(From) {
        // These divide the longest sweeps well, and leave registers to spare.
        constexpr int kBatch = sizeof(From) == 8                   ? 6
                               : sizeof(T) == 8                    ? 9
                               : math::Half<T> && math::Half<From> ? 17
                                                                   : 11;
        const auto* source = static_cast<const math::WordOf<From>*>(memory) + sweep.offset;
        T* target = image + sweep.slot;
#pragma unroll 1
        for (auto left = static_cast<int>(sweep.count); left > 0; left -= kBatch) {
          // Beyond the end, it loads the last element again.
          math::WordOf<From> words[kBatch];
#pragma unroll
          for (int u = 0; u < kBatch; ++u)
            words[u] = source[static_cast<unsigned>(std::min(u, left - 1)) * sweep.stride];
          source += kBatch * sweep.stride;
#pragma unroll
          for (int u = 0; u < kBatch; ++u, target += sweep.pitch) {
            const T value = Converted<T>(math::FromBits<From>(words[u]), to);
            if (u < left) *target = value;
          }
        }
      });
    });
  }

  // Asks the cache for the tile, whose elements have `size` bytes.
  __device__ void Announce(const char* memory, unsigned size,
                           const math::Divider<std::uint32_t>& lines_per_run) const {
    const unsigned last_byte = (walk_.is_flat ? rows_ * middle_ * inner_ : inner_) * size - 1;
    const unsigned runs = walk_.is_flat ? 1 : rows_ * walk_.middle.divisor();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < runs * lines_per_run.divisor(); i += kThreads) {
      const auto [run, line] = lines_per_run.Divide(i);
      const auto [row, j] = walk_.middle.Divide(run);
      if (j >= middle_) continue;
      Prefetch(memory + (j * walk_.middle_stride + row * walk_.row_stride) * size +
               std::min(line * kLineBytes, last_byte));
    }
  }

  __device__ static unsigned Misalignment(const void* address) {
    return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address) % kPackBytes);
  }

 private:
  // `count` units, from `offset` in memory and `slot` in the image.
  struct Sweep {
    std::int64_t offset, stride;
    unsigned slot, pitch, count;
  };

  // Shares out units of `kSize` elements. Those of a flat tile start at `head`.
  template <unsigned kSize, class Visit>
  __device__ void ForEachSweep(unsigned head, const Visit& visit) const {
    constexpr unsigned kReach = kThreads * kSize;
    const math::Divider<std::uint32_t>& step = walk_.sweeps[kSize == 1 ? 0 : 1];
    const unsigned starts = walk_.is_flat ? kReach
                                          : step.divisor() * walk_.inner.divisor() *
                                                (walk_.sweeps_rows ? walk_.middle.divisor() : 1);
#pragma unroll 1
    for (unsigned start = threadIdx.x * kSize; start < starts; start += kReach) {
      Sweep sweep{head + start, kReach, head + start, kReach,
                  (rows_ * middle_ * inner_ - head + kReach - kSize - start) / kReach};
      if (!walk_.is_flat) {
        const auto [line, i] = walk_.inner.Divide(start);
        const auto [row, j] = walk_.middle.Divide(line);
        if (i >= inner_ || j >= middle_ || row >= rows_) continue;
        const unsigned left = walk_.sweeps_rows ? rows_ - row : middle_ - j;
        sweep = {i * walk_.inner_stride + j * walk_.middle_stride + row * walk_.row_stride,
                 step.divisor() * (walk_.sweeps_rows ? walk_.row_stride : walk_.middle_stride),
                 i * walk_.inner_pitch + j * walk_.middle_pitch + row * walk_.row_pitch,
                 step.divisor() * (walk_.sweeps_rows ? walk_.row_pitch : walk_.middle_pitch),
                 step.Divide(left - 1).quotient + 1};
      }
      visit(sweep);
    }
  }

  // An unsigned `T` stands for both dtypes of its width, which only a float tells apart.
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

// Where a tile's image starts: as far into a pack as a flat output does, so that whole packs move.
// Narrow elements follow the input instead, as loading them one by one keeps a thread waiting.
template <class T>
__device__ T* ImageFor(const ScanTiling& tiling, const void* input, bool converts, const T* out) {
  const bool follows_input = sizeof(T) < 4 && !converts && tiling.input_walk.is_flat;
  const void* const leader = follows_input ? input : tiling.out_walk.is_flat ? out : nullptr;
  return static_cast<T*>(DynamicSharedMemory()) + TileMover::Misalignment(leader) / sizeof(T);
}

template <class T>
__device__ void LoadImage(const TileMover& mover, void* input, DataType from, DataType to,
                          T* image) {
  using Word = math::WordOf<T>;
  // The copies that need no register take at least 4 bytes.
  if (from != to || (sizeof(T) < 4 && !mover.MovesPacks(input, image)))
    return mover.LoadConverted(input, from, to, image);
  mover.ForEachUnit(static_cast<Word*>(input), reinterpret_cast<Word*>(image),
                    [](const auto* source, auto* target) { CopyAsync(target, source); });
  WaitForAsyncCopies();
}

template <class T>
__device__ void StoreImage(const TileMover& mover, T* out, T* image) {
  using Word = math::WordOf<T>;
  mover.ForEachUnit(reinterpret_cast<Word*>(out), reinterpret_cast<Word*>(image),
                    [](auto* target, const auto* source) { StoreStreaming(target, *source); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
