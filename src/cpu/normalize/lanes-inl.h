// Loops over a row in steps of a cache line, for every instruction set. Element i always falls in
// lane i % 16 of floats, or i % 8 of doubles, so the width of the vectors has no bearing on a sum.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cpu/normalize/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A cache line in registers.
template <class Real>
struct Line {
  static constexpr std::int64_t kLanes = kCacheLine / sizeof(Real);
  using Tag = hn::CappedTag<Real, kLanes>;
  using Vector = hn::Vec<Tag>;
  static constexpr std::int64_t kWidth = hn::MaxLanes(Tag());
  static constexpr std::int64_t kVectors = kLanes / kWidth;

  HWY_INLINE explicit Line(Real value) {
    for (Vector& vector : vectors) vector = hn::Set(Tag(), value);
  }

  // Combines the lanes by halves: lane i with lane i + 8, then with i + 4, and so on.
  template <class Combine>
  HWY_INLINE Real Fold(const Combine& combine) const {
    Line line = *this;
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

// Calls `step(k, vector)` for vector k of each line of the row, whose last is padded with `fill`.
// If `out` is a pointer, it gets what `step` returns. Such a pass has the most arithmetic, so it
// prefetches the next tile.
template <class Real, class Out, class Step>
HWY_INLINE void ForEachVector(const Real* row, std::int64_t length, Real fill, Out out,
                              const Step& step) {
  using Lanes = Line<Real>;
  constexpr bool kStores = std::is_pointer_v<Out>;
  const auto visit = [&](const Real* from, [[maybe_unused]] Real* to) HWY_ATTR {
    const typename Lanes::Tag d;
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < Lanes::kVectors; ++k) {
      if constexpr (kStores) {
        hn::StoreU(step(k, hn::LoadU(d, from + k * Lanes::kWidth)), d, to + k * Lanes::kWidth);
      } else {
        step(k, hn::LoadU(d, from + k * Lanes::kWidth));
      }
    }
  };
  Real* const results = out;
  std::int64_t i = 0;
  for (; i + Lanes::kLanes <= length; i += Lanes::kLanes) {
    if constexpr (kStores) Prefetch(row, i + row_tuning::kTileBytes / sizeof(Real));
    visit(row + i, kStores ? results + i : nullptr);
  }
  if (i == length) return;
  Real last[Lanes::kLanes];
  const auto bytes = static_cast<std::size_t>(length) % Lanes::kLanes * sizeof(Real);
  std::fill_n(last, Lanes::kLanes, fill);
  CopyRow(last, row + i, bytes);
  visit(last, last);
  if constexpr (kStores) CopyRow(results + i, last, bytes);
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
