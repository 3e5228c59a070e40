#pragma once

// Reads a row of logits by groups, and applies its stored edits and its mask on the way. A subwarp
// of lanes takes a group. Each lane has a quad, which is 4 neighbouring tokens, from each word of
// the group's bitmaps.

#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/sampling/kernels.h"
#include "gpu/sampling/tuning.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

inline constexpr int kQuad = 32 / kSubwarpLanes;
inline constexpr int kQuads = base::kWordsPerGroup;

__device__ inline unsigned SubwarpLane() { return threadIdx.x % kSubwarpLanes; }

// Combines the values of a subwarp's lanes, and gives the result to all.
template <class T, class Combine>
__device__ T SubwarpReduce(T value, const Combine& combine) {
#pragma unroll
  for (unsigned distance = 1; distance < kSubwarpLanes; distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return value;
}

template <class T>
__device__ T SubwarpSum(T value) {
  return SubwarpReduce(value, [](T a, T b) { return a + b; });
}

// One lane's part of a group. Beyond the vocabulary it has -inf.
struct Slice {
  static constexpr int kSize = kQuads * kQuad;

  static constexpr int OffsetAt(int i) { return i / kQuad * 32 + i % kQuad; }
  __device__ std::int32_t TokenAt(int i) const { return first + OffsetAt(i); }

  // Whether each quad is one aligned pack of `row`.
  template <class T>
  __device__ bool IsPacked(const T* row, std::int64_t stride, std::int32_t vocabulary) const {
    return stride == 1 && reinterpret_cast<std::uintptr_t>(row) % (kQuad * sizeof(T)) == 0 &&
           TokenAt(kSize - 1) < vocabulary;
  }

  // For an index that is not a constant, which would move the array to local memory.
  __device__ float LogitAt(int index) const {
    float halves[kSize];
#pragma unroll
    for (int i = 0; i < kSize; ++i) halves[i] = logits[i];
#pragma unroll
    for (int half = kSize / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < kSize / 2; ++i) {
        if (i < half) halves[i] = (index & half) != 0 ? +halves[half + i] : +halves[i];
      }
    }
    return halves[0];
  }

  // Returns the least logit that `bound` keeps here. Ties with the bound count in the groups before
  // its own, and not in those after. In its own, it bans those that lie beyond it.
  __device__ __forceinline__ float CutAt(Key bound) {
    const std::int32_t groups_left = TokenOf(bound) / kGroupSize - first / kGroupSize;
    if (groups_left == 0) {
      const Cut cut(bound);
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        if (!cut.Keeps(logits[i], TokenAt(i))) logits[i] = -kInfinity;
      }
    }
    return LogitOf(groups_left >= 0 ? bound : bound - kMaxVocabulary);
  }

  // Calls `visit(key)` for the keys from `low` to `high`. If they are few, a loop over them needs
  // only one copy of `visit`. If they may be many, an unrolled one is 3 times as fast.
  template <bool kMayBeMany, class Visit>
  __device__ __forceinline__ void ForEachKey(Key low, Key high, const Visit& visit) const {
    const float most = LogitOf(low);
    const float least = LogitOf(high);
    const auto test = [&](float logit, int i) {
      const Key key = KeyOf(logit, TokenAt(i));
      if (key >= low && key <= high) visit(key);
    };
    unsigned left = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const bool is_near = logits[i] >= least && logits[i] <= most;
      if (kMayBeMany && is_near) test(logits[i], i);
      left |= !kMayBeMany && is_near ? 1U << i : 0;
    }
    for (; left != 0; left &= left - 1) {
      const int i = __ffs(static_cast<int>(left)) - 1;
      test(LogitAt(i), i);
    }
  }

  std::int32_t first;
  float logits[kSize];
};

// What the filters do to a group. It is loaded ahead of the logits, so that the two waits overlap.
struct Overlay {
  std::uint32_t allowed[kQuads];
  Pack<std::uint32_t, kQuads> edited;
  std::uint32_t first_slot;
};

class RowReader {
 public:
  // A bad index reads row 0. The kernel that draws reports it.
  __device__ RowReader(const Arguments& arguments, std::uint32_t row, bool is_raw = false)
      : logits_(arguments.data.logits.data),
        stride_(arguments.data.logits.column_stride),
        allowed_stride_(arguments.data.allowed.column_stride),
        vocabulary_(arguments.problem.vocabulary),
        dtype_(arguments.data.logits.dtype) {
    const base::SamplingData& data = arguments.data;
    const std::int64_t source = data.SourceOf(row);
    if (source >= 0 && source < arguments.problem.source_rows)
      logits_ = AddressOf(source * data.logits.row_stride);
    if (!is_raw && data.allowed) allowed_ = &data.allowed.At<std::uint32_t>(row);
    if (!is_raw && arguments.StoresEdits()) edits_ = arguments.Edits(row);
  }

  __device__ __forceinline__ Slice Load(std::int32_t group) const {
    const Overlay overlay = LoadOverlay(group);
    Slice slice = LoadRaw(group);
    Apply(overlay, slice);
    return slice;
  }

  __device__ __forceinline__ Overlay LoadOverlay(std::int32_t group) const {
    Overlay overlay{};
    if (allowed_ != nullptr) {
      const std::uint32_t* word = allowed_ + group * kQuads * allowed_stride_;
      const std::int32_t left = vocabulary_ - group * kGroupSize;
#pragma unroll
      for (int q = 0; q < kQuads; ++q, word += allowed_stride_) {
        if (32 * q < left) overlay.allowed[q] = *word;
      }
    }
    if (edits_.bits != nullptr) {
      overlay.edited = reinterpret_cast<const Pack<std::uint32_t, kQuads>*>(edits_.bits)[group];
      overlay.first_slot = edits_.starts[group];
    }
    return overlay;
  }

  __device__ __forceinline__ Slice LoadRaw(std::int32_t group) const {
    Slice slice;
    slice.first = group * kGroupSize + static_cast<std::int32_t>(SubwarpLane()) * kQuad;
    if (dtype_ == DataType::kFloat32) {
      Pack<std::uint32_t, kQuad> quads[kQuads];
      LoadQuads(slice, std::bit_cast<std::uint32_t>(-kInfinity), quads);
      Widen<float>(quads, slice);
    } else {
      constexpr std::uint16_t kBFloat16Fill = math::Convert<math::BFloat16>(-kInfinity).bits;
      constexpr std::uint16_t kFloat16Fill = math::Convert<math::Float16>(-kInfinity).bits;
      const bool is_bfloat16 = dtype_ == DataType::kBFloat16;
      Pack<std::uint16_t, kQuad> quads[kQuads];
      LoadQuads<std::uint16_t>(slice, is_bfloat16 ? +kBFloat16Fill : +kFloat16Fill, quads);
      is_bfloat16 ? Widen<math::BFloat16>(quads, slice) : Widen<math::Float16>(quads, slice);
    }
    return slice;
  }

  // A NaN stays, even if it is not allowed.
  __device__ __forceinline__ void Apply(const Overlay& overlay, Slice& slice) const {
    const unsigned shift = SubwarpLane() * kQuad;
    if (edits_.bits != nullptr) {
      std::uint32_t start = overlay.first_slot;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const std::uint32_t word = overlay.edited[q];
        std::uint32_t slot = start + __popc(word & ((1U << shift) - 1));
        start += __popc(word);
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          if ((word >> shift >> j & 1) != 0) slice.logits[q * kQuad + j] = edits_.values[slot++];
        }
      }
    }
    if (allowed_ == nullptr) return;
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      const bool is_allowed = (overlay.allowed[i / kQuad] >> shift >> i % kQuad & 1) != 0;
      if (!is_allowed && !IsNan(slice.logits[i])) slice.logits[i] = -kInfinity;
    }
  }

  __device__ float RawAt(std::int32_t token) const {
    if (dtype_ == DataType::kFloat32) return static_cast<const float*>(logits_)[token * stride_];
    const std::uint16_t bits = static_cast<const std::uint16_t*>(logits_)[token * stride_];
    return dtype_ == DataType::kBFloat16 ? Halves::ToFloat(math::BFloat16{bits})
                                         : Halves::ToFloat(math::Float16{bits});
  }

  __device__ void PrefetchAt(std::int32_t token) const {
    if (token < vocabulary_) Prefetch(AddressOf(token * stride_));
  }
  // All lanes of a subwarp call it.
  __device__ void PrefetchGroup(std::int32_t group) const {
    PrefetchAt(group * kGroupSize + static_cast<int>(SubwarpLane()) * Slice::kSize);
  }

  // One logit, of a row that has no NaN.
  __device__ float At(std::int32_t token) const {
    if (token >= vocabulary_) return -kInfinity;
    const std::uint32_t allowed =
        allowed_ != nullptr ? allowed_[token / 32 * allowed_stride_] : ~0U;
    float logit = RawAt(token);
    if (edits_.bits != nullptr && edits_.Has(token)) logit = edits_.values[edits_.SlotOf(token)];
    return (allowed >> token % 32 & 1) != 0 ? logit : -kInfinity;
  }

 private:
  __device__ const void* AddressOf(std::int64_t offset) const {
    return static_cast<const char*>(logits_) + offset * (dtype_ == DataType::kFloat32 ? 4 : 2);
  }

  // A strided or misaligned row, and the end of any row, is loaded by elements.
  template <class Word>
  __device__ __forceinline__ void LoadQuads(const Slice& slice, Word fill,
                                            Pack<Word, kQuad> (&quads)[kQuads]) const {
    using Quad = Pack<Word, kQuad>;
    const auto* const row = static_cast<const Word*>(logits_);
    if (slice.IsPacked(row, stride_, vocabulary_)) [[likely]] {
#pragma unroll
      for (int q = 0; q < kQuads; ++q)
        quads[q] = *reinterpret_cast<const Quad*>(row + slice.TokenAt(q * kQuad));
      return;
    }
    Word words[Slice::kSize];
    const Word* from = row + slice.first * stride_;
    const std::int32_t left = vocabulary_ - slice.first;
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      words[i] = Slice::OffsetAt(i) < left ? *from : fill;
      from += (Slice::OffsetAt(i + 1) - Slice::OffsetAt(i)) * stride_;
    }
#pragma unroll
    for (int q = 0; q < kQuads; ++q)
      quads[q] = Quad::From([&](int j) { return words[q * kQuad + j]; });
  }

  template <class T, class Quad>
  __device__ __forceinline__ static void Widen(const Quad (&quads)[kQuads], Slice& slice) {
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i)
      slice.logits[i] = math::Widen<Halves>(math::FromBits<T>(quads[i / kQuad][i % kQuad]));
  }

  const void* logits_;
  std::int64_t stride_;
  const std::uint32_t* allowed_ = nullptr;
  std::int64_t allowed_stride_;
  base::LogitEdits edits_{};
  std::int32_t vocabulary_;
  DataType dtype_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
