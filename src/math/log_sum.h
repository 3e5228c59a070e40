#pragma once

// The arithmetic of `logcumsumexp`.

#include <cmath>
#include <limits>

namespace infini::ops::inline triops_abi::math {

// A sum of exponentials, as exp(max) (1 + rest). In this form nothing overflows, and a term that is
// far smaller than the largest still affects the logarithm. After a NaN, `rest` stays NaN.
template <class Real>
struct LogSum {
  // The logarithm of the smaller exponential over the larger. It is 0 for equal infinities too.
  static constexpr Real Gap(Real a, Real b) { return a == b ? 0 : -std::fabs(a - b); }

  // The `rest` after one more term, which may be the new largest. `ratio` is exp of the gap.
  static constexpr Real RestWith(Real rest, bool is_largest, Real ratio) {
    return is_largest ? (1 + rest) * ratio : rest + ratio;
  }

  constexpr LogSum With(Real x) const {
    return {x > max ? x : +max, RestWith(rest, x > max, std::exp(Gap(x, max)))};
  }

  Real max;
  Real rest;
};

// The binary operator of that scan.
struct LogSumExp {
  template <class Real>
  static constexpr LogSum<Real> Identity() {
    return {-std::numeric_limits<Real>::infinity(), 0};
  }

  template <class Real>
  constexpr LogSum<Real> operator()(LogSum<Real> a, LogSum<Real> b) const {
    const Real ratio = std::exp(LogSum<Real>::Gap(a.max, b.max));
    if (b.max > a.max) return {b.max, b.rest + (1 + a.rest) * ratio};
    return {a.max, a.rest + (1 + b.rest) * ratio};
  }
};

}  // namespace infini::ops::inline triops_abi::math
