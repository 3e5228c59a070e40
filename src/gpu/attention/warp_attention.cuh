#pragma once

// One warp's share of attention: its rows' scores against a tile of keys in shared memory, their
// online softmax, and the weighted sum of the values. Scores and sums stay in registers, as the C
// fragments of primitives/matrix.cuh. Halves are multiplied on the matrix unit, and float32 by
// fused multiply-adds, since a matrix unit would round its factors.

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "gpu/attention/non_finite.cuh"
#include "gpu/attention/swizzle.cuh"
#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/pack.cuh"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// Tiles in shared memory have swizzled rows of `kWidth` elements.
template <class T, int kWidth, int kFragments, int kKeyCount>
class WarpAttention {
  static constexpr int kKeyFragments = kKeyCount / kMmaColumns;
  static constexpr int kSumFragments = kWidth / kMmaColumns;
  // Heads of up to this size, such as 80 and 96 in a width of 128, skip the last columns.
  static constexpr int kNarrowWidth = kWidth / 4 * 3;
  using Floats = Pack<float, 4>;
  using Layout = Swizzle<T, kWidth>;

 public:
  static constexpr int kRows = 2 * kFragments;  // Of which a lane has a part.

  __device__ WarpAttention(int head_size, float log2_scale)
      : is_wide_(head_size > kNarrowWidth), log2_scale_(log2_scale) {
#pragma unroll
    for (auto& normalizer : normalizers_) normalizer = {base::attention::kLowestScore, 0};
  }

  // The warp's row that is the lane's row `r`.
  __device__ static int RowOf(int r) { return r * 8 + static_cast<int>(FragmentRow()); }

  __device__ void Score(const T* queries, const T* keys) {
    scores_ = {};
    AddScores<0, kNarrowWidth>(queries, keys);
    if (is_wide_) AddScores<kNarrowWidth, kWidth>(queries, keys);
  }

  // Hides all keys of a row but the `window` that end with `last_key(row)`.
  template <class LastKey>
  __device__ void Mask(const LastKey& last_key, int window) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int last = last_key(RowOf(r)) - static_cast<int>(FragmentColumn());
#pragma unroll
      for (int i = 0; i < 2 * kKeyFragments; ++i) {
        const int age = last - (i / 2 * kMmaColumns + i % 2);
        if (!IsSeen(age, window)) At(scores_, r, i) = -INFINITY;
      }
    }
  }

  // Turns the scores into weights, and rescales the earlier sums to the new maximum.
  __device__ void UpdateSoftmax(int weight_shift) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      float max = normalizers_[r].max;
#pragma unroll
      for (int i = 0; i < 2 * kKeyFragments; ++i) max = fmaxf(max, At(scores_, r, i));
      max = fmaxf(max, ShuffleXor(max, 1));
      max = fmaxf(max, ShuffleXor(max, 2));
      const float decay = FastExp2((normalizers_[r].max - max) * log2_scale_);
      float total = 0;
#pragma unroll
      for (int i = 0; i < 2 * kKeyFragments; ++i)
        total += At(scores_, r, i) = Weight(At(scores_, r, i) - max, weight_shift);
      normalizers_[r] = {max, fmaf(normalizers_[r].sum, decay, total)};
#pragma unroll
      for (int i = 0; i < 2 * kSumFragments; ++i) At(sums_, r, i) *= decay;
    }
    // Rounding the weights now frees half their registers, which `AddNonFiniteValues` needs.
    if constexpr (math::Half<T>) {
#pragma unroll
      for (int i = 0; i < kFragments * kKeyFragments; i += 2) {
        const int f = i / kKeyFragments, k = i % kKeyFragments;
        weights_[f][k / 2] = ToFragmentA<T>(scores_[f][k], scores_[f][k + 1]);
      }
    }
  }

  __device__ void AddValues(const T* values) {
    AddValues<0, kNarrowWidth>(values);
    if (is_wide_) AddValues<kNarrowWidth, kWidth>(values);
  }

  // Adds only the values that are not finite, and only to the rows that `Mask` lets see them.
  template <class LastKey>
  __device__ void AddNonFiniteValues(const T* values, const LastKey& last_key, int window) {
#pragma unroll 1
    for (int key = 0; key < kKeyCount; ++key) {
      bool is_seen[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r) is_seen[r] = IsSeen(last_key(RowOf(r)) - key, window);
      const unsigned first = Layout::At(key, ColumnOf(0));
#pragma unroll
      for (int i = 0; i < 2 * kSumFragments; ++i) {
        const T value = values[Layout::Beyond(first, 0, OffsetOf(i / 2) + i % 2)];
        const float term = IsFinite(value) ? -0.0F : math::Widen<Halves>(value);
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
          if (is_seen[r]) At(sums_, r, i) += term;
        }
      }
    }
  }

  // That of the lane's row `r`. All lanes must call it.
  __device__ base::attention::Normalizer NormalizerOf(int r) const {
    float total = normalizers_[r].sum;
    total += ShuffleXor(total, 1);
    total += ShuffleXor(total, 2);
    return {normalizers_[r].max, total};
  }

  // Calls `visit(column, first, second)` for the lane's pairs of neighbouring sums in its row `r`.
  template <class Visit>
  __device__ void ForEachPair(int r, const Visit& visit) {
#pragma unroll
    for (int n = 0; n < kSumFragments; ++n)
      visit(ColumnOf(n), At(sums_, r, 2 * n), At(sums_, r, 2 * n + 1));
  }

 private:
  template <int kColumnFragments>
  using Accumulators = std::array<std::array<FragmentC, kColumnFragments>, kFragments>;

  // Element `i` of the lane's part of its row `r`.
  template <class Tile>
  __device__ static float& At(Tile& tile, int r, int i) {
    return tile[r / 2][i / 2][r % 2 * 2 + i % 2];
  }

  // Whether a row sees the key that is `age` positions before its own.
  __device__ static bool IsSeen(int age, int window) {
    return static_cast<unsigned>(age) < static_cast<unsigned>(window);
  }

  // The weight of a score that is `gap` above the maximum. For `shift`, see
  // `Sequence::weight_shift`.
  __device__ float Weight(float gap, int shift) const {
    if constexpr (std::same_as<T, float>) {
      // A shifted exponent would be rounded more coarsely, which only bfloat16 does not notice.
      return FastExp2(gap * log2_scale_) * math::FromBits<float>((127U - shift) << 23);
    } else if constexpr (std::same_as<T, math::BFloat16>) {
      return FastExp2(fmaf(gap, log2_scale_, -static_cast<float>(shift)));
    } else {
      return FastExp2(gap * log2_scale_);  // No sum of float16 values overflows a float.
    }
  }

  // The lane's first column in a fragment of the sums, and how far that lies beyond its first of
  // all. With floats, a lane has four neighbouring columns of two fragments, which it loads as a
  // pack.
  __device__ static int ColumnOf(int fragment) {
    return static_cast<int>(FragmentColumn()) * (math::Half<T> ? 1 : 2) + OffsetOf(fragment);
  }
  static constexpr int OffsetOf(int fragment) {
    return math::Half<T> ? fragment * kMmaColumns
                         : fragment / 2 * 2 * kMmaColumns + fragment % 2 * 2;
  }

  __device__ static auto Corner(const T* tile, int row, int column) {
    // The constant part is added to the pointer last, so that it needs no register.
    const int spans = column / Layout::kSpan * Layout::kSpan;
    return [=](unsigned i, unsigned j) {
      return tile + Layout::Beyond(Layout::At(i, j), 0, column - spans) + (row * kWidth + spans);
    };
  }

  __device__ static Floats LoadFloats(const T* tile, unsigned at) {
    return *reinterpret_cast<const Floats*>(tile + at);
  }

  template <int kBegin, int kEnd>
  __device__ void AddScores(const T* queries, const T* keys)
    requires math::Half<T>
  {
#pragma unroll
    for (int d = kBegin; d < kEnd; d += kMmaDepth) {
      FragmentA a[kFragments];
#pragma unroll
      for (int f = 0; f < kFragments; ++f) a[f] = LoadFragmentA(Corner(queries, f * kMmaRows, d));
#pragma unroll
      for (int n = 0; n < kKeyFragments; n += 2) {
        const auto b = LoadFragmentsB(Corner(keys, n * kMmaColumns, d));
#pragma unroll
        for (int i = 0; i < 2 * kFragments; ++i)
          Mma<T>(scores_[i / 2][n + i % 2], a[i / 2], b[i % 2]);
      }
    }
  }

  template <int kBegin, int kEnd>
  __device__ void AddValues(const T* values)
    requires math::Half<T>
  {
#pragma unroll
    for (int k = 0; k < kKeyFragments; k += 2) {
#pragma unroll
      for (int n = kBegin / kMmaColumns; n < kEnd / kMmaColumns; n += 2) {
        const auto b = LoadFragmentsBTransposed(Corner(values, k * kMmaColumns, n * kMmaColumns));
#pragma unroll
        for (int i = 0; i < 2 * kFragments; ++i)
          Mma<T>(sums_[i / 2][n + i % 2], weights_[i / 2][k / 2], b[i % 2]);
      }
    }
  }

  template <int kBegin, int kEnd>
  __device__ void AddScores(const T* queries, const T* keys)
    requires(!math::Half<T>)
  {
#pragma unroll 2
    for (int d = kBegin; d < kEnd; d += 4) {
      Floats query[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        query[r] = LoadFloats(queries, Layout::Beyond(Layout::At(RowOf(0), d), 8 * r, 0));
#pragma unroll
      for (int i = 0; i < 2 * kKeyFragments; ++i) {
        const Floats key = LoadFloats(
            keys, Layout::Beyond(Layout::At(FragmentColumn() + i % 2, d), i / 2 * kMmaColumns, 0));
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
#pragma unroll
          for (int e = 0; e < 4; ++e)
            At(scores_, r, i) = fmaf(query[r][e], key[e], At(scores_, r, i));
        }
      }
    }
  }

  // The four lanes that share a row take turns to broadcast their weights.
  template <int kBegin, int kEnd>
  __device__ void AddValues(const T* values)
    requires(!math::Half<T>)
  {
#pragma unroll 1
    for (int owner = 0; owner < 4; ++owner) {
      const unsigned lane = FirstPhysicalLane() + 4 * FragmentRow() + owner;
#pragma unroll
      for (int i = 0; i < 2 * kKeyFragments; ++i) {
        float weights[kRows];
#pragma unroll
        for (int r = 0; r < kRows; ++r) weights[r] = Shuffle(At(scores_, r, i), lane);
#pragma unroll
        for (int n = kBegin / kMmaColumns; n < kEnd / kMmaColumns; n += 2) {
          const Floats value =
              LoadFloats(values, Layout::Beyond(Layout::At(2 * owner + i % 2, ColumnOf(0)),
                                                i / 2 * kMmaColumns, n * kMmaColumns));
#pragma unroll
          for (int r = 0; r < kRows; ++r) {
#pragma unroll
            for (int e = 0; e < 4; ++e)
              At(sums_, r, 2 * n + e) = fmaf(weights[r], value[e], At(sums_, r, 2 * n + e));
          }
        }
      }
    }
  }

  bool is_wide_;
  float log2_scale_;
  Accumulators<kKeyFragments> scores_;
  std::array<std::array<FragmentA, kKeyFragments / 2>, kFragments> weights_;  // Only for halves.
  Accumulators<kSumFragments> sums_{};
  // Until the end, a sum has only the weights of the lane's own keys.
  std::array<base::attention::Normalizer, kRows> normalizers_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
