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
// elements, but takes part in the reductions. A lane of one pack has its row alone, and that must
// be in the `RowMatrix`: its code is then short enough for so few elements.
template <bool kIsPacked, int kPacks>
class RowLane {
 public:
  __device__ __forceinline__ explicit RowLane(const RowGrid<kIsPacked>& grid)
      : tiling_(grid.tiling) {
    if constexpr (kIsAlone) {
      const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
      has_row_ = row < static_cast<unsigned>(tiling_.rows);
      starts_ = grid.matrix(row);
      count_ = tiling_.last.count;
      items_ = has_row_ ? count_ : 0;
    } else {
      Locate(grid);
    }
  }

  __device__ __forceinline__ void MoveTo(unsigned chunk) {
    const RowTiling::Share share = chunk + 1 == tiling_.chunks ? tiling_.last : tiling_.usual;
    chunk_ = chunk;
    count_ = share.count;
    items_ = has_row_ ? share.items + (lane_ < share.longer_lanes ? turn() : 0) : 0;
  }

  __device__ std::int64_t row() const { return static_cast<std::int64_t>(row_); }
  __device__ unsigned chunk() const { return chunk_; }
  // The chunk's first element in the row, and its number of them.
  __device__ std::int64_t begin() const {
    return std::int64_t{chunk_} * static_cast<unsigned>(tiling_.usual.count);
  }
  __device__ int count() const { return count_; }
  // The offset of the row in an operand.
  __device__ std::int64_t start(int operand) const { return starts_[operand]; }
  // Whether this is the one thread that writes the chunk's statistics.
  __device__ bool IsLeader() const { return lane_ == 0 && has_row_; }
  // Whether it has element `i` of pack `u`.
  __device__ bool Has(int u, int i) const { return u * kRowPack + (kIsPacked ? 0 : i) < items_; }

  // Calls `visit(u)` for the packs that any lane has. All threads of the grid branch alike. The
  // norms' packed kernels take all, as branches would keep the loads of the residual from going
  // together.
  template <class Visit>
  __device__ __forceinline__ void ForEachPack(const Visit& visit) const {
#pragma unroll
    for (int u = 0; u < kPacks; ++u) {
      if (u > 0 && !(kIsPacked && kPacks == row_tuning::kNormLimits.packs) && u >= tiling_.packs)
        break;
      visit(u);
    }
  }

  // Calls `visit(i)` for the elements of a pack. A lone lane skips the half that a row of two
  // lacks.
  template <class Visit>
  __device__ __forceinline__ void ForEachItem(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < kRowPack; ++i) {
      if (kIsAlone && !kIsPacked && i == 2 && count_ <= 2) break;
      visit(i);
    }
  }

  // Calls `visit(u, i, address)` for each element of `row`, or in a packed kernel for each pack.
  template <class T, class Visit>
  __device__ __forceinline__ void ForEachAddress(T* row, std::int64_t step,
                                                 const Visit& visit) const {
    // Steps in bytes make each address one addition.
    const auto lanes = static_cast<unsigned>(kIsAlone ? 1 : tiling_.lanes);
    const std::int64_t bytes = step * std::int64_t{sizeof(T)};
    const std::int64_t item_bytes = turn() == 1 ? lanes * bytes : bytes;
    auto* pack = reinterpret_cast<std::conditional_t<std::is_const_v<T>, const char, char>*>(row) +
                 (begin() + static_cast<unsigned>(lane_ * turn())) * bytes;
    ForEachPack([&](int u) {
      auto* item = pack;
      ForEachItem([&](int i) {
        if (!kIsPacked || i == 0) visit(u, i, reinterpret_cast<T*>(item));
        item += item_bytes;
      });
      pack += kRowPack * lanes * bytes;
    });
  }

  template <class Visit>
  __device__ __forceinline__ void ForEachElement(const Visit& visit) const {
    ForEachPack([&](int u) { ForEachItem([&](int i) { visit(u, i); }); });
  }

  // Combines the lanes' values in a butterfly, and gives the result to all. The whole block calls
  // it.
  template <class T, class Combine>
  __device__ __forceinline__ T Reduce(T value, T identity, const Combine& combine) const {
    if (kIsAlone) return value;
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
  static constexpr bool kIsAlone = kPacks == 1;
  using Row = std::conditional_t<kIsPacked, std::uint32_t, std::uint64_t>;

  __device__ __forceinline__ void Locate(const RowGrid<kIsPacked>& grid) {
    const auto minor = static_cast<int>(threadIdx.x & ((1U << tiling_.thread_shift) - 1));
    const auto major = static_cast<int>(threadIdx.x >> tiling_.thread_shift);
    const auto [major_block, minor_block] = tiling_.minor_blocks.Divide(blockIdx.x);
    lane_ = IsColumnar() ? major : minor;
    const Row row = Row{IsColumnar() ? minor_block : major_block} * tiling_.rows_per_block +
                    (IsColumnar() ? minor : major);
    has_row_ = row < static_cast<Row>(tiling_.rows);
    row_ = has_row_ ? row : 0;
    starts_ = grid.StartsOf(static_cast<std::int64_t>(row_));
    MoveTo(IsColumnar() ? major_block : minor_block);
  }

  __device__ int turn() const { return kIsPacked ? kRowPack : tiling_.turn; }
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
  RowOffsets starts_;
  Row row_ = 0;
  unsigned chunk_ = 0;
  int count_;
  int items_;
  int lane_ = 0;
  bool has_row_;
};

// A lane's elements of one operand. `Load` gives `fill` to the places without an element, and to
// all unless the row `is_given`. `Store` rounds and keeps each `value(u, i)`, and writes it if that
// `is_wanted`. If `kKeepsReals`, `Assign` keeps such values without rounding them.
template <class T, bool kIsPacked, int kPacks>
class RowFragment;

// Packs stay as they are stored, which takes a half type half the registers.
template <class T, int kPacks>
class RowFragment<T, true, kPacks> {
  using Lane = RowLane<true, kPacks>;
  using Packed = Pack<T, kRowPack>;

 public:
  static constexpr bool kKeepsReals = !math::Half<T>;

  __device__ __forceinline__ void Load(const Lane& lane, const T* row, std::int64_t /*step*/,
                                       float fill, bool is_given = true) {
    lane.ForEachAddress(row, 1, [&](int u, int i, const T* address) {
      packs_[u] = Packed::From([=](int) { return math::Convert<T>(fill); });
      if (is_given && lane.Has(u, i)) packs_[u] = *reinterpret_cast<const Packed*>(address);
    });
  }

  __device__ __forceinline__ float operator()(int u, int i) const {
    return math::Widen<Halves>(packs_[u][i]);
  }

  template <class Value>
  __device__ __forceinline__ void Assign(const Lane& lane, const Value& value) {
    lane.ForEachPack([&](int u) { Round(u, value); });
  }

  template <class Value>
  __device__ __forceinline__ void Store(const Lane& lane, T* row, std::int64_t /*step*/,
                                        const Value& value, bool is_wanted = true) {
    lane.ForEachAddress(row, 1, [&](int u, int i, T* address) {
      Round(u, value);
      if (is_wanted && lane.Has(u, i)) packs_[u].Store(address);
    });
  }

 private:
  template <class Value>
  __device__ __forceinline__ void Round(int u, const Value& value) {
    packs_[u] = Packed::From([&](int i) { return math::Convert<T, Halves>(value(u, i)); });
  }

  Packed packs_[kPacks];
};

// Single elements take a register each anyway, and are widened once all their loads are issued.
template <class T, int kPacks>
class RowFragment<T, false, kPacks> {
  using Lane = RowLane<false, kPacks>;
  using Real = RealOf<T>;

 public:
  static constexpr bool kKeepsReals = true;

  __device__ __forceinline__ void Load(const Lane& lane, const T* row, std::int64_t step, Real fill,
                                       bool is_given = true) {
    lane.ForEachAddress(row, step, [&](int u, int i, const T* address) {
      values_[u][i] = math::FromBits<Real>(math::ToBits(math::Convert<T>(fill)));
      if (is_given && lane.Has(u, i)) values_[u][i] = math::FromBits<Real>(math::ToBits(*address));
    });
    if constexpr (math::Half<T>) {
      lane.ForEachElement([&](int u, int i) {
        values_[u][i] = Halves::ToFloat(math::FromBits<T>(math::ToBits(values_[u][i])));
      });
    }
  }

  __device__ __forceinline__ Real operator()(int u, int i) const { return values_[u][i]; }

  template <class Value>
  __device__ __forceinline__ void Assign(const Lane& lane, const Value& value) {
    lane.ForEachElement([&](int u, int i) { values_[u][i] = value(u, i); });
  }

  template <class Value>
  __device__ __forceinline__ void Store(const Lane& lane, T* row, std::int64_t step,
                                        const Value& value, bool is_wanted = true) {
    lane.ForEachAddress(row, step, [&](int u, int i, T* address) {
      const T rounded = math::Convert<T, Halves>(value(u, i));
      values_[u][i] = math::Widen<Halves>(rounded);
      if (is_wanted && lane.Has(u, i)) *address = rounded;
    });
  }

 private:
  Real values_[kPacks][kRowPack];
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
