#pragma once

// The device side of row_tiling.h: a thread's place, its elements, and reductions among the lanes.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/normalize/row_tiling.h"
#include "gpu/normalize/tuning.h"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/warp.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class T>
using RealOf = std::conditional_t<sizeof(T) == 8, double, float>;

// Calls `visitor` with zeros of the stored type and of the second one, which is the same, or float
// beside a half type, and with whether to use packs. Doubles gain nothing from those.
template <class Visitor>
void VisitRowTypes(DataType dtype, DataType second, bool allows_packs, const Visitor& visitor) {
  const auto visit = [&](auto zero, auto second_zero) {
    allows_packs ? visitor(zero, second_zero, std::true_type{})
                 : visitor(zero, second_zero, std::false_type{});
  };
  const auto visit_half = [&](auto zero) {
    second == dtype ? visit(zero, zero) : visit(zero, float{});
  };
  if (dtype == DataType::kBFloat16) return visit_half(math::BFloat16{});
  if (dtype == DataType::kFloat16) return visit_half(math::Float16{});
  if (dtype == DataType::kFloat32) return visit(float{}, float{});
  visitor(double{}, double{}, std::false_type{});
}

template <class T>
__device__ __forceinline__ T ShuffleWordsXor(const T& value, unsigned distance) {
  return ShuffleWords(value, [distance](std::uint32_t word) { return ShuffleXor(word, distance); });
}

// One thread of a row kernel, with up to `kPacks` packs. A thread beyond the last row has no
// elements, but takes part in the reductions.
template <bool kIsPacked, int kPacks>
class RowLane {
 public:
  __device__ __forceinline__ explicit RowLane(const RowGrid<kIsPacked>& grid)
      : tiling_(grid.tiling) {
    const auto minor = static_cast<int>(threadIdx.x & ((1U << tiling_.thread_shift) - 1));
    const auto major = static_cast<int>(threadIdx.x >> tiling_.thread_shift);
    const auto [major_block, minor_block] = tiling_.minor_blocks.Divide(blockIdx.x);
    lane_ = IsColumnar() ? major : minor;
    const Row row = Row{IsColumnar() ? minor_block : major_block} * tiling_.rows_per_block +
                    (IsColumnar() ? minor : major);
    has_row_ = row < static_cast<Row>(tiling_.rows);
    row_ = has_row_ ? row : 0;
    starts_ = grid.starts(row_);
    MoveTo(IsColumnar() ? major_block : minor_block);
  }

  __device__ __forceinline__ void MoveTo(unsigned chunk) {
    chunk_ = chunk;
    count_ = static_cast<int>(std::min<std::int64_t>(tiling_.length - begin(), +tiling_.chunk));
  }

  __device__ std::int64_t row() const { return static_cast<std::int64_t>(row_); }
  __device__ unsigned chunk() const { return chunk_; }
  // The chunk's first element in the row, and its number of them.
  __device__ std::int64_t begin() const { return std::int64_t{chunk_} * tiling_.chunk; }
  __device__ int count() const { return count_; }
  // The offset of the row in an operand.
  __device__ std::int64_t start(int operand) const { return starts_[operand]; }
  // Whether this is the one thread that writes the chunk's statistics.
  __device__ bool IsLeader() const { return lane_ == 0 && has_row_; }

  // Element `i` of pack `u` is this far from the lane's first element, which is at `first()`.
  __device__ int Distance(int u, int i) const {
    return u * kRowPack * tiling_.lanes + (IsStriped() ? i * tiling_.lanes : i);
  }
  __device__ int first() const { return IsStriped() ? lane_ : lane_ * kRowPack; }
  __device__ bool Has(int u, int i) const {
    return Distance(u, kIsPacked ? 0 : i) < (has_row_ ? count_ - first() : 0);
  }

  // Calls `visit(u)` for the packs that any lane has. All threads of the grid branch alike.
  template <class Visit>
  __device__ __forceinline__ void ForEachPack(const Visit& visit) const {
#pragma unroll
    for (int u = 0; u < kPacks; ++u) {
      if (u > 0 && u >= tiling_.packs) break;
      visit(u);
    }
  }

  template <class Visit>
  __device__ __forceinline__ void ForEachElement(const Visit& visit) const {
    ForEachPack([&](int u) {
#pragma unroll
      for (int i = 0; i < kRowPack; ++i) visit(u, i);
    });
  }

  // Combines the lanes' values in a butterfly, and gives the result to all. The whole block calls
  // it.
  template <class T, class Combine>
  __device__ __forceinline__ T Reduce(T value, T identity, const Combine& combine) const {
    const auto lanes = static_cast<unsigned>(tiling_.lanes);
    if (IsColumnar() && lanes > 1) {  // The lanes are first transposed into one warp.
      T* const values = SharedValues<T>();
      const unsigned place = (threadIdx.x & (tiling_.rows_per_block - 1)) * lanes + lane_;
      values[place] = value;
      __syncthreads();
      values[threadIdx.x] = Butterfly(values[threadIdx.x], lanes, combine);
      __syncthreads();
      return values[place];
    }
    if (lanes < kLogicalWarp) return Butterfly(value, lanes, combine);
    value = Butterfly(value, kLogicalWarp, combine);
    if (lanes == kLogicalWarp) return value;
    T* const values = SharedValues<T>();
    const unsigned warps = lanes / kLogicalWarp;
    if (LaneId() == 0) values[WarpId()] = value;
    __syncthreads();
    const unsigned warp = LaneId() & ((1U << tiling_.thread_shift) / kLogicalWarp - 1);
    value = warp < warps ? values[warp] : identity;
    __syncthreads();
    return Butterfly(value, warps, combine);
  }

 private:
  using Row = typename RowWidth<kIsPacked>::Count;

  __device__ bool IsStriped() const { return !kIsPacked && tiling_.is_striped; }
  __device__ bool IsColumnar() const { return !kIsPacked && tiling_.is_columnar; }

  template <class T>
  __device__ static T* SharedValues() {
    __shared__ T values[kIsPacked ? kMaxWarps : row_tuning::kMaxColumnarThreads];
    return values;
  }

  template <class T, class Combine>
  __device__ __forceinline__ static T Butterfly(T value, unsigned lanes, const Combine& combine) {
    for (unsigned distance = 1; distance < lanes; distance *= 2)
      value = combine(value, ShuffleWordsXor(value, distance));
    return value;
  }

  const RowTiling& tiling_;
  std::array<std::int64_t, kRowOperands> starts_;
  Row row_;
  unsigned chunk_;
  int count_;
  int lane_;
  bool has_row_;
};

// A lane's elements of one operand. They stay as they are stored, so that no load is waited for
// before all are issued.
template <class T, bool kIsPacked, int kPacks>
class RowFragment {
  using Lane = RowLane<kIsPacked, kPacks>;
  using Real = RealOf<T>;
  using Packed = Pack<T, kRowPack>;

 public:
  // Places without an element get `fill`, and so do all if `row` is null.
  __device__ __forceinline__ void Load(const Lane& lane, const T* row, std::int64_t step,
                                       Real fill) {
    const T filler = math::Convert<T>(fill);
    const bool is_given = row != nullptr;
    const std::int64_t first = (lane.begin() + lane.first()) * (kIsPacked ? 1 : step);
    lane.ForEachPack([&](int u) {
      if constexpr (kIsPacked) {
        packs_[u] = Packed::From([=](int) { return filler; });
        if (is_given && lane.Has(u, 0))
          packs_[u] = *reinterpret_cast<const Packed*>(row + first + lane.Distance(u, 0));
      } else {
#pragma unroll
        for (int i = 0; i < kRowPack; ++i) {
          packs_[u][i] = filler;
          if (is_given && lane.Has(u, i)) packs_[u][i] = row[first + lane.Distance(u, i) * step];
        }
      }
    });
  }

  __device__ __forceinline__ Real operator()(int u, int i) const {
    return math::Widen<Halves>(packs_[u][i]);
  }

  // Rounds each `value(u, i)`, and keeps and stores it.
  template <class Value>
  __device__ __forceinline__ void Store(const Lane& lane, T* row, std::int64_t step,
                                        const Value& value) {
    const std::int64_t first = (lane.begin() + lane.first()) * (kIsPacked ? 1 : step);
    lane.ForEachPack([&](int u) {
      const auto rounded = [&](int i) { return math::Convert<T, Halves>(value(u, i)); };
      if constexpr (kIsPacked) {
        packs_[u] = Packed::From(rounded);
        if (lane.Has(u, 0)) packs_[u].Store(row + first + lane.Distance(u, 0));
      } else {
#pragma unroll
        for (int i = 0; i < kRowPack; ++i) {
          packs_[u][i] = rounded(i);
          if (lane.Has(u, i)) row[first + lane.Distance(u, i) * step] = packs_[u][i];
        }
      }
    });
  }

 private:
  std::conditional_t<kIsPacked, Packed, T[kRowPack]> packs_[kPacks];
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
