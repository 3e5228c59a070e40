#pragma once

// Reads a row of logits by groups, and applies its edits and its mask on the way. A team of lanes
// takes a group. Each lane has a quad, which is 4 neighbouring tokens, from each word of the
// group's bitmaps.

#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/sampling/kernels.h"
#include "gpu/sampling/tuning.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

inline constexpr int kQuad = 32 / kTeamLanes;
inline constexpr int kQuads = base::kWordsPerGroup;

__device__ inline unsigned TeamLane() { return threadIdx.x % kTeamLanes; }

// Combines the values of a team's lanes, and gives the result to all.
template <class T, class Combine>
__device__ T TeamReduce(T value, const Combine& combine) {
#pragma unroll
  for (unsigned distance = 1; distance < kTeamLanes; distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return value;
}

template <class T>
__device__ T TeamSum(T value) {
  return TeamReduce(value, [](T a, T b) { return a + b; });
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

  std::int32_t first;
  float logits[kSize];
};

// What the filters do to a group. It is loaded ahead of the logits, so that the two waits overlap.
struct Overlay {
  std::uint32_t allowed[kQuads];
  Pack<std::uint32_t, kQuads> edited;
  std::uint32_t first_slot;
};

// A kernel that streams all logits has a team for each group. The last block's spare teams repeat
// the last group, so that whole warps take part in shuffles.
struct OwnGroup {
  static Grid GridFor(const base::SamplingProblem& problem) {
    return {math::CeilDiv(problem.rows * problem.groups(), kThreads / kTeamLanes)};
  }

  __device__ explicit OwnGroup(const Arguments& arguments) {
    const std::uint32_t team = (blockIdx.x * kThreads + threadIdx.x) / kTeamLanes;
    const std::uint32_t last =
        static_cast<std::uint32_t>(arguments.problem.rows) * arguments.groups.divisor() - 1;
    const auto place = arguments.groups.Divide(std::min(+team, +last));
    row = place.quotient;
    group = static_cast<std::int32_t>(place.remainder);
    is_spare = team > last;
  }

  std::uint32_t row;
  std::int32_t group;
  bool is_spare;
};

class RowReader {
 public:
  // A bad index reads row 0. The kernel that draws reports it.
  __device__ RowReader(const Arguments& arguments, std::uint32_t row, bool is_raw = false)
      : arguments_(arguments),
        row_(row),
        is_masked_(!is_raw && arguments.data.allowed),
        is_edited_(!is_raw && arguments.problem.HasEdits()) {
    const std::int64_t source = arguments.data.SourceOf(row);
    const bool is_good = source >= 0 && source < arguments.problem.source_rows;
    offset_ = is_good ? source * arguments.data.logits.row_stride : 0;
  }

  __device__ __forceinline__ Slice Load(std::int32_t group) const {
    const Overlay overlay = LoadOverlay(group);
    Slice slice = LoadRaw(group);
    Apply(overlay, slice);
    return slice;
  }

  __device__ __forceinline__ Overlay LoadOverlay(std::int32_t group) const {
    Overlay overlay{};
    if (is_masked_) {
      const base::StridedRows& allowed = arguments_.data.allowed;
      const std::uint32_t* word = &allowed.At<std::uint32_t>(row_, group * kQuads);
      const std::int32_t left = arguments_.problem.vocabulary - group * kGroupSize;
#pragma unroll
      for (int q = 0; q < kQuads; ++q, word += allowed.column_stride) {
        if (32 * q < left) overlay.allowed[q] = *word;
      }
    }
    if (is_edited_) {
      const base::LogitEdits edits = arguments_.scratch.Edits(row_);
      overlay.edited = reinterpret_cast<const Pack<std::uint32_t, kQuads>*>(edits.bits)[group];
      overlay.first_slot = edits.starts[group];
    }
    return overlay;
  }

  __device__ __forceinline__ Slice LoadRaw(std::int32_t group) const {
    Slice slice;
    slice.first = group * kGroupSize + static_cast<std::int32_t>(TeamLane()) * kQuad;
    const DataType dtype = arguments_.data.logits.dtype;
    if (dtype == DataType::kFloat32) {
      Pack<std::uint32_t, kQuad> quads[kQuads];
      LoadQuads(slice, std::bit_cast<std::uint32_t>(-kInfinity), quads);
      Widen<float>(quads, slice);
    } else {
      constexpr std::uint16_t kBFloat16Fill = math::Convert<math::BFloat16>(-kInfinity).bits;
      constexpr std::uint16_t kFloat16Fill = math::Convert<math::Float16>(-kInfinity).bits;
      const bool is_bfloat16 = dtype == DataType::kBFloat16;
      Pack<std::uint16_t, kQuad> quads[kQuads];
      LoadQuads<std::uint16_t>(slice, is_bfloat16 ? +kBFloat16Fill : +kFloat16Fill, quads);
      is_bfloat16 ? Widen<math::BFloat16>(quads, slice) : Widen<math::Float16>(quads, slice);
    }
    return slice;
  }

  // A NaN stays, even if it is not allowed.
  __device__ __forceinline__ void Apply(const Overlay& overlay, Slice& slice) const {
    const unsigned shift = TeamLane() * kQuad;
    if (is_edited_) {
      const float* const values = arguments_.scratch.Edits(row_).values;
      std::uint32_t start = overlay.first_slot;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const std::uint32_t word = overlay.edited[q];
        std::uint32_t slot = start + __popc(word & ((1U << shift) - 1));
        start += __popc(word);
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          if ((word >> shift >> j & 1) != 0) slice.logits[q * kQuad + j] = values[slot++];
        }
      }
    }
    if (!is_masked_) return;
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      const bool is_allowed = (overlay.allowed[i / kQuad] >> shift >> i % kQuad & 1) != 0;
      if (!is_allowed && !IsNan(slice.logits[i])) slice.logits[i] = -kInfinity;
    }
  }

  __device__ float RawAt(std::int32_t token) const {
    const base::StridedRows& logits = arguments_.data.logits;
    const std::int64_t offset = offset_ + token * logits.column_stride;
    if (logits.dtype == DataType::kFloat32) return static_cast<const float*>(logits.data)[offset];
    const std::uint16_t bits = static_cast<const std::uint16_t*>(logits.data)[offset];
    return logits.dtype == DataType::kBFloat16 ? Halves::ToFloat(math::BFloat16{bits})
                                               : Halves::ToFloat(math::Float16{bits});
  }

  // One logit, of a row that has no NaN.
  __device__ float At(std::int32_t token) const {
    if (token >= arguments_.problem.vocabulary) return -kInfinity;
    float logit = RawAt(token);
    if (is_edited_) {
      const base::LogitEdits edits = arguments_.scratch.Edits(row_);
      if (edits.Has(token)) logit = edits.values[edits.SlotOf(token)];
    }
    const bool is_allowed =
        !is_masked_ ||
        (arguments_.data.allowed.At<std::uint32_t>(row_, token / 32) >> token % 32 & 1) != 0;
    return is_allowed ? logit : -kInfinity;
  }

 private:
  // A strided or misaligned row, and the end of any row, is loaded by elements.
  template <class Word>
  __device__ __forceinline__ void LoadQuads(const Slice& slice, Word fill,
                                            Pack<Word, kQuad> (&quads)[kQuads]) const {
    using Quad = Pack<Word, kQuad>;
    const std::int64_t stride = arguments_.data.logits.column_stride;
    const std::int32_t vocabulary = arguments_.problem.vocabulary;
    const Word* const row = static_cast<const Word*>(arguments_.data.logits.data) + offset_;
    if (slice.IsPacked(row, stride, vocabulary)) [[likely]] {
#pragma unroll
      for (int q = 0; q < kQuads; ++q)
        quads[q] = *reinterpret_cast<const Quad*>(row + slice.TokenAt(q * kQuad));
      return;
    }
    Word words[Slice::kSize];
    const Word* from = row + slice.first * stride;
    const std::int32_t left = vocabulary - slice.first;
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      words[i] = Slice::OffsetAt(i) < left ? *from : fill;
      from += (Slice::OffsetAt(i + 1) - Slice::OffsetAt(i)) * stride;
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

  const Arguments& arguments_;
  std::uint32_t row_;
  bool is_masked_, is_edited_;
  std::int64_t offset_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
