// Loops over a row in steps of a cache line, for every instruction set. An element's lane within
// the line is always the same, so the width of the vectors has no bearing on a sum.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cpu/normalize/tuning.h"
#include "cpu/primitives/memory.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A cache line in registers.
template <class Real>
struct LaneLine {
  static constexpr std::int64_t kLanes = kCacheLine / sizeof(Real);
  using Tag = hn::CappedTag<Real, kLanes>;
  using Vector = hn::Vec<Tag>;
  static constexpr std::int64_t kWidth = hn::MaxLanes(Tag());
  static constexpr std::int64_t kVectors = kLanes / kWidth;

  HWY_INLINE explicit LaneLine(Real value) {
    for (Vector& vector : vectors) vector = hn::Set(Tag(), value);
  }

  // Combines the lanes by halves: lane i with lane i + 8, then with i + 4, and so on.
  template <class Combine>
  HWY_INLINE Real Fold(const Combine& combine) const {
    LaneLine line = *this;
    for (std::int64_t half = kVectors / 2; half > 0; half /= 2) {
      for (std::int64_t k = 0; k < half; ++k)
        line.vectors[k] = combine(line.vectors[k], line.vectors[k + half]);
    }
    return FoldVector(Tag(), line.vectors[0], combine);
  }

  Vector vectors[kVectors];

 private:
  template <class D, class Combine>
  static HWY_INLINE Real FoldVector([[maybe_unused]] D d, hn::Vec<D> vector,
                                    [[maybe_unused]] const Combine& combine) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(D()) > 1) {
      const hn::Half<D> half;
      return FoldVector(half, combine(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)),
                        combine);
    }
#endif
    return hn::GetLane(vector);
  }
};

struct AddLanes {
  template <class Vector>
  HWY_INLINE Vector operator()(Vector a, Vector b) const {
    return hn::Add(a, b);
  }
};

struct MaxOfLanes {
  template <class Vector>
  HWY_INLINE Vector operator()(Vector a, Vector b) const {
    return hn::Max(a, b);
  }
};

// The lane of element `i`. The last line of a row ends with it, and so may overlap the one before.
template <class Real>
constexpr std::int64_t LaneOf(std::int64_t i, std::int64_t length) {
  constexpr std::int64_t kLanes = LaneLine<Real>::kLanes;
  return (i < (length & -kLanes) ? i : i - length) & (kLanes - 1);
}

// Calls `add(k, x, map(x))` for each vector x of a row, which is vector k of its line. Lanes that
// repeat an element get NaN and 0. If `out` is a pointer, it gets the mapped elements, and may be
// the row. Such a pass has the most arithmetic, so it prefetches the next tile. The row has at
// least one line.
template <class Real, class Out, class Map, class Add>
HWY_INLINE void ForEachVector(const Real* row, std::int64_t length, Out out, const Map& map,
                              const Add& add) {
  using Lanes = LaneLine<Real>;
  constexpr bool kStores = std::is_pointer_v<Out>;
  const typename Lanes::Tag d;
  const std::int64_t last = length - Lanes::kLanes;
  Lanes last_line(0);
  for (std::int64_t k = 0; k < Lanes::kVectors; ++k)
    last_line.vectors[k] = hn::LoadU(d, row + last + k * Lanes::kWidth);

  std::int64_t i = 0;
  for (; i <= last; i += Lanes::kLanes) {
    if constexpr (kStores) Prefetch(row, i + row_tuning::kTileBytes / sizeof(Real));
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < Lanes::kVectors; ++k) {
      const auto x = hn::LoadU(d, row + i + k * Lanes::kWidth);
      const auto mapped = map(x);
      if constexpr (kStores) hn::StoreU(mapped, d, out + i + k * Lanes::kWidth);
      add(k, x, mapped);
    }
  }
  if (i == length) return;
#pragma GCC unroll 4
  for (std::int64_t k = 0; k < Lanes::kVectors; ++k) {
    const std::int64_t repeated = i - last - k * Lanes::kWidth;
    if (repeated >= Lanes::kWidth) continue;
    const auto is_repeated =
        hn::FirstN(d, static_cast<std::size_t>(std::max<std::int64_t>(repeated, 0)));
    const auto mapped = map(last_line.vectors[k]);
    if constexpr (kStores) hn::StoreU(mapped, d, out + last + k * Lanes::kWidth);
    add(k, hn::IfThenElse(is_repeated, hn::NaN(d), last_line.vectors[k]),
        hn::IfThenZeroElse(is_repeated, mapped));
  }
}

// The largest `map(x)` of such a row. A NaN may hide it.
template <class Real, class Map>
HWY_INLINE Real Largest(const Real* row, std::int64_t length, const Map& map) {
  using Lanes = LaneLine<Real>;
  const typename Lanes::Tag d;
  const auto load = [&](std::int64_t i, std::int64_t k)
                        HWY_ATTR { return map(hn::LoadU(d, row + i + k * Lanes::kWidth)); };
  // A maximum takes several cycles, so this many run side by side.
  constexpr std::int64_t kChains = std::max<std::int64_t>(Lanes::kVectors, 4);
  typename Lanes::Vector chains[kChains];
  for (std::int64_t k = 0; k < kChains; ++k)
    chains[k] = load(length - Lanes::kLanes, k % Lanes::kVectors);
  std::int64_t i = 0;
  for (; i + kChains * Lanes::kWidth <= length; i += kChains * Lanes::kWidth) {
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < kChains; ++k) chains[k] = hn::Max(load(i, k), chains[k]);
  }
  Lanes maxima(0);
  for (std::int64_t k = 0; k < kChains; ++k) {
    auto& max = maxima.vectors[k % Lanes::kVectors];
    max = k < Lanes::kVectors ? chains[k] : hn::Max(chains[k], max);
  }
  for (; i < length - Lanes::kLanes; i += Lanes::kLanes) {
    for (std::int64_t k = 0; k < Lanes::kVectors; ++k)
      maxima.vectors[k] = hn::Max(load(i, k), maxima.vectors[k]);
  }
  return maxima.Fold(MaxOfLanes{});
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
