#pragma once

// A pipeline of stages in shared memory, through which a block streams a GEMM's factors along K.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gpu/matmul/tuning.h"
#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/tuning.h"
#include "math/types.h"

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
  // Prefetches the first `kPrefetchedLines` of each vector into L2, with a thread for each line.
  // The vectors have `length` elements.
  __device__ void PrefetchFront(std::int64_t length) const {
    constexpr int kLineBytes = 128;
    const auto vector = static_cast<int>(threadIdx.x / kPrefetchedLines);
    const auto k = static_cast<int>(threadIdx.x % kPrefetchedLines * kLineBytes / sizeof(T));
    if (vector < count && k < length) Prefetch(data + vector * pitch + k * k_stride);
  }

  const T* data;
  std::int64_t pitch, k_stride;
  int count;
};

// One thread's part in copying `kVectors` vectors to shared memory, stage after stage. With
// `has_packs` they consist of whole, aligned packs. Without, halves are copied synchronously.
template <class T, int kVectors, int kPacks, unsigned kThreads>
class StageCopier {
  static constexpr int kSize = kPackBytes / sizeof(T);
  static constexpr int kVectorsPerPass = kThreads / kPacks;
  static_assert(kVectors % kVectorsPerPass == 0);
  // Whether a thread can take one half of each vector, and hold them all in registers.
  static constexpr bool kHasThreadPerElement =
      math::Half<T> && kPacks * kSize == kThreads && kVectors <= kLogicalWarp;

 public:
  __device__ __forceinline__ StageCopier(const GlobalVectors<T>& from, bool has_packs)
      : from_(from), has_packs_(has_packs) {
    if (!has_packs) return;
    from_.data += threadIdx.x / kPacks * from.pitch + threadIdx.x % kPacks * kSize;
    from_.count -= static_cast<int>(threadIdx.x / kPacks);
  }

  // Starts to copy the next stage, where `rest` of K is left. Zeros fill it up. To skip those
  // instead would take branches, which cost more.
  __device__ __forceinline__ void CopyNext(const SwizzledTile<T, kPacks>& to, std::int64_t rest) {
    if (has_packs_) {
      CopyPacks(to, from_.count, rest);
      from_.data += kPacks * kSize;
      return;
    }
    if constexpr (kHasThreadPerElement) {
      if (from_.k_stride == 1) return CopyMisalignedHalves(to, rest);
    }
    // Neighbouring threads go along the axis that is contiguous. Absent vectors keep what they
    // held, which reaches only sums that nobody writes.
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < kVectors * kPacks; i += kThreads) {
      const unsigned pack = from_.k_stride == 1 ? i % kPacks : i / kVectors;
      const unsigned vector = from_.k_stride == 1 ? i / kPacks : i % kVectors;
      if (static_cast<int>(vector) >= from_.count) continue;
      const auto count = static_cast<int>(std::min<std::int64_t>(rest - pack * kSize, +kSize));
      const T* const first = from_.data + vector * from_.pitch + pack * kSize * from_.k_stride;
      T* const slot = to.At(vector, pack);
      if (!math::Half<T> && count >= kSize) {
#pragma unroll
        for (int e = 0; e < kSize; ++e) CopyAsync(slot + e, first + e * from_.k_stride);
        continue;
      }
      *reinterpret_cast<Pack<T, kSize>*>(slot) =
          Pack<T, kSize>::From([&](int e) { return e < count ? first[e * from_.k_stride] : T{}; });
    }
    from_.data += kPacks * kSize * from_.k_stride;
  }

  // The same for vectors of whole packs that run across K, and are `length` long.
  __device__ __forceinline__ void CopyNextVectors(const SwizzledTile<T, kPacks>& to,
                                                  std::int64_t rest, int length) {
    CopyPacks(to, static_cast<int>(std::min<std::int64_t>(rest, +kVectors) - threadIdx.x / kPacks),
              length);
    from_.data += kVectors * from_.pitch;
  }

 private:
  // An asynchronous copy needs 4-byte alignment, so these halves pass through registers, with all
  // of a thread's loads in flight at once. A prefetch of the next stages shortens their wait.
  __device__ __forceinline__ void CopyMisalignedHalves(const SwizzledTile<T, kPacks>& to,
                                                       std::int64_t rest) {
    const int count = threadIdx.x < rest ? from_.count : 0;
    // A narrow tile skips its absent vectors, with one branch for every eight.
    const auto is_beyond = [&](int v) { return v % 8 == 0 && v >= from_.count; };
    const T* element = from_.data + threadIdx.x;
    std::uint32_t bits[kVectors] = {};
#pragma unroll
    for (int v = 0; v < kVectors; ++v, element += from_.pitch) {
      if (is_beyond(v)) break;
      if (v < count) bits[v] = element->bits;
    }
    from_.data += kThreads;
    from_.PrefetchFront(rest - kThreads);
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      if (is_beyond(v)) break;
      to.From(v / 8 * 8).At(v % 8, threadIdx.x / kSize)[threadIdx.x % kSize] =
          math::FromBits<T>(bits[v]);
    }
  }

  // Copies the first `length` elements of `vectors` vectors, counted from this thread's first.
  __device__ __forceinline__ void CopyPacks(const SwizzledTile<T, kPacks>& to, int vectors,
                                            std::int64_t length) const {
    const unsigned pack = threadIdx.x % kPacks;
    const int count = pack * kSize < length ? vectors : 0;
#pragma unroll
    for (int i = 0; i < kVectors; i += kVectorsPerPass) {
      CopyAsyncOrZero(to.From(i / 8 * 8).At(threadIdx.x / kPacks + i % 8, pack),
                      from_.data + i * from_.pitch, i < count);
    }
  }

  GlobalVectors<T> from_;
  bool has_packs_;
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
