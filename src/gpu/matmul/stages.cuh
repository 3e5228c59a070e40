#pragma once

// A pipeline of stages in shared memory, through which a block streams a GEMM's factors along K.

#include <cstddef>
#include <cstdint>

#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

// Vectors of `kPacks` packs in shared memory. The packs of each are swizzled, so that the same pack
// of 8 consecutive vectors lies in 8 different groups of banks.
template <class T, int kPacks>
struct SwizzledTile {
  static constexpr int kPackSize = kPackBytes / sizeof(T);
  static constexpr unsigned kBankGroups = 8;
  static constexpr unsigned kVectorsPerTurn = kPacks < kBankGroups ? kBankGroups / kPacks : 1;

  __device__ T* At(unsigned vector, unsigned pack) const {
    return data + (vector * kPacks + (pack ^ vector % kBankGroups / kVectorsPerTurn)) * kPackSize;
  }

  __device__ Pack<T, kPackSize> Load(unsigned vector, unsigned pack) const {
    return *reinterpret_cast<const Pack<T, kPackSize>*>(At(vector, pack));
  }

  // The vectors from `first` on, which is a multiple of 8.
  __device__ SwizzledTile From(unsigned first) const { return {data + first * kPacks * kPackSize}; }

  T* data;
};

// `count` rows of `a` or columns of `b` in global memory.
template <class T>
struct GlobalVectors {
  // The block's `kThreads` threads start to copy one stage of `kVectors` vectors, from `start` on.
  // They write zeros beyond `k`, and leave the vectors from `count` on as they are: those reach no
  // output. Only whole, aligned packs travel asynchronously.
  template <int kVectors, unsigned kThreads, int kPacks>
  __device__ __forceinline__ void CopyStage(const SwizzledTile<T, kPacks>& to, std::int64_t start,
                                            std::int64_t k, bool has_packs) const {
    constexpr int kSize = kPackBytes / sizeof(T);
    if (has_packs) {
      constexpr int kPerPass = kThreads / kPacks;
      static_assert(kVectors % kPerPass == 0);
      const unsigned pack = threadIdx.x % kPacks;
      const unsigned vector = threadIdx.x / kPacks;
      const T* const from = data + vector * pitch + pack * kSize + start;
      const bool is_inside = start + pack * kSize < k;
#pragma unroll
      for (int i = 0; i < kVectors; i += kPerPass) {
        if (i < count - static_cast<int>(vector))
          CopyAsyncOrZero(to.From(i / 8 * 8).At(vector + i % 8, pack), from + i * pitch, is_inside);
      }
      return;
    }
    // Neighbouring threads go along the axis that is contiguous.
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < kVectors * kPacks; i += kThreads) {
      const unsigned pack = k_stride == 1 ? i % kPacks : i / kVectors;
      const unsigned vector = k_stride == 1 ? i / kPacks : i % kVectors;
      const std::int64_t l = start + pack * kSize;
      if (static_cast<int>(vector) >= count) continue;
      const T* const from = data + vector * pitch + l * k_stride;
      *reinterpret_cast<Pack<T, kSize>*>(to.At(vector, pack)) =
          Pack<T, kSize>::From([&](int e) { return l + e < k ? from[e * k_stride] : T{}; });
    }
  }

  const T* data;
  std::int64_t pitch, k_stride;
  int count;
};

// The ring of a pipeline's stages. It has `kStages`, or 2 on a device with less shared memory.
template <int kStages>
struct StageRing {
  static StageRing Fitting(std::size_t stage_bytes, std::size_t free_bytes) {
    return {kStages * stage_bytes <= free_bytes ? kStages : 2};
  }

  __device__ int Next(int slot) const { return slot + 1 == size ? 0 : slot + 1; }

  // Waits until the block may read the oldest stage, with the copies of `size` - 1 under way.
  __device__ __forceinline__ void Wait() const {
    size == kStages ? WaitForCopies<kStages - 2>() : WaitForCopies<0>();
    __syncthreads();
  }

  int size;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
