#pragma once

// The arithmetic of `rms_norm` and `layer_norm`. Multiplications are fused by hand, so that every
// kernel rounds a row alike.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The mean and the variance of some elements, each of which was first multiplied by `scale`. The
// mean is `pivot + offset`: one float would round away the digits that a large mean has beside a
// small spread. For a root mean square, the mean counts as 0.
template <class Real>
struct RowMoments {
  // The same elements under a smaller scale.
  constexpr RowMoments WithScale(Real smaller) const {
    const Real ratio = smaller / scale;
    return {count, smaller, pivot * ratio, offset * ratio, variance * ratio * ratio};
  }

  Real count;
  Real scale;  // A power of two.
  Real pivot;
  Real offset;
  Real variance;
};

// The moments of two groups together, by the formula of Chan, Golub and LeVeque.
struct MergeMoments {
  template <class Real>
  constexpr RowMoments<Real> operator()(RowMoments<Real> a, RowMoments<Real> b) const {
    const Real scale = std::min(+a.scale, +b.scale);
    a = a.WithScale(scale);
    b = b.WithScale(scale);
    const Real count = a.count + b.count;
    const Real gap = (b.pivot - a.pivot) + (b.offset - a.offset);
    const Real shift = gap * (b.count / count);
    return {count, scale, a.pivot, a.offset + shift,
            a.count / count * (a.variance + gap * shift) + b.count / count * b.variance};
  }
};

// The `eps` that is added to a variance. It is kept as its root, which is scaled like an element.
template <class Real>
class Epsilon {
  using Limits = std::numeric_limits<Real>;

 public:
  explicit Epsilon(double eps)
      : unit_(std::sqrt(std::fabs(eps)) < Limits::min() ? Limits::epsilon() * Limits::epsilon()
                                                        : 1),
        root_(static_cast<Real>(std::copysign(std::sqrt(std::fabs(eps)), eps) / unit_)),
        least_(eps > 0 ? Limits::min() : 0),
        unscaled_(AtScale(1)) {}

  // What the squares are divided by, under the scale of `moments`.
  constexpr Real AddedTo(const RowMoments<Real>& moments) const {
    return moments.variance + AtScale(moments.scale);
  }

  // For a scale of 1: whether no square has overflowed, and nothing that counts has underflowed.
  // However large `eps` is, the mean may have lost digits if the variance has underflowed.
  constexpr bool IsInRange(const RowMoments<Real>& moments) const {
    const Real total = moments.variance + unscaled_;
    return total >= Limits::min() / (Limits::epsilon() * Limits::epsilon()) &&
           total <= Limits::max() && (moments.variance > Limits::min() || moments.variance == 0);
  }

  // The normal power of two that brings the larger of `magnitude` and the root nearest to [1, 2).
  constexpr Real ScaleFor(Real magnitude) const {
    using Word = WordOf<Real>;
    constexpr int kShift = Limits::digits - 1;
    constexpr Word kTwiceTheBias = 2 * (Limits::max_exponent - 1);
    const Word exponent =
        std::bit_cast<Word>(std::fmax(magnitude, std::fabs(root_ * unit_))) >> kShift;
    const Word bounded = exponent < 1 ? 1 : exponent < kTwiceTheBias ? exponent : kTwiceTheBias - 1;
    return std::bit_cast<Real>((kTwiceTheBias - bounded) << kShift);
  }

 private:
  constexpr Real AtScale(Real scale) const {
    const Real root = root_ * scale * unit_;
    return std::fma(root, std::fabs(root), least_);
  }

  Real unit_;      // A power of two, which is 1 unless the root would be subnormal.
  Real root_;      // In those units, and with the sign of `eps`.
  Real least_;     // It keeps a positive `eps` from vanishing under a scale.
  Real unscaled_;  // What is added under a scale of 1.
};

// The sums of some differences, and of their squares.
template <class Real>
struct Deviations {
  friend constexpr Deviations operator+(Deviations a, Deviations b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }

  Real sum;
  Real squares;
};

// The corrected two-pass algorithm. `Row` has `count()`, its `first()` element, and three sums over
// d = x * scale - pivot: `Sum` of d, `SumOfSquares` of d * d with a pivot of 0, and `Deviations`.
// The first pass is relative to an element, so its mean is the nearest float even if it is large.
template <bool kCenters, class Row, class Real>
[[gnu::always_inline]] constexpr RowMoments<Real> MomentsOf(const Row& row, Real scale) {
  const Real count = row.count();
  const Real share = 1 / count;
  if constexpr (kCenters) {
    const Real first = row.first() * scale;
    const Real pivot = std::fma(row.Sum(scale, first), share, first);
    const Deviations<Real> deviations = row.Deviations(scale, pivot);
    const Real offset = deviations.sum * share;
    const Real variance = std::fma(-offset, deviations.sum, deviations.squares) * share;
    // Unless the pivot is exact, the variance stays above 0, so `IsInRange` sees it underflow.
    const Real least = std::min(std::fabs(deviations.sum), std::numeric_limits<Real>::min());
    return {count, scale, pivot, offset, variance < least ? least : variance};
  } else {
    return {count, scale, 0, 0, row.SumOfSquares(scale) * share};
  }
}

}  // namespace infini::ops::inline triops_abi::math
