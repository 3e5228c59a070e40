#pragma once

// Exact scaling by powers of two, and a float that keeps its exponent apart. Nothing here calls the
// C library, so loops around it vectorise.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The exponents from -`kMaxExponent` to `kMaxExponent` are those of normal numbers.
template <class Real>
inline constexpr int kMaxExponent = std::numeric_limits<Real>::max_exponent - 2;
template <class Real>
inline constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;

template <class Number>
constexpr Number Clamped(Number x, Number limit) {
  return x < -limit ? -limit : x > limit ? limit : x;
}

// 2 to the `exponent`, which must be within `kMaxExponent` of 0.
template <class Real>
constexpr Real PowerOfTwo(int exponent) {
  return std::bit_cast<Real>(static_cast<WordOf<Real>>(exponent + kMaxExponent<Real> + 1)
                             << kFractionBits<Real>);
}

// The exponent field, unbiased: -127 for a float that is 0 or subnormal, and 128 if it is not
// finite.
template <class Real>
constexpr int ExponentOf(Real x) {
  return static_cast<int>(std::bit_cast<WordOf<Real>>(x) << 1 >> (kFractionBits<Real> + 1)) -
         (kMaxExponent<Real> + 1);
}

// The reciprocal of what `PowerOfTwo` gives.
template <class Real>
constexpr Real InverseOfPower(Real power) {
  using Word = WordOf<Real>;
  return std::bit_cast<Real>(2 * std::bit_cast<Word>(Real{1}) - std::bit_cast<Word>(power));
}

// As `ldexp`, for exponents of up to twice `kMaxExponent`. Larger ones count as that.
template <class Real, class Exponent>
constexpr Real TimesPowerOfTwo(Real x, Exponent exponent) {
  const auto whole = static_cast<int>(Clamped<Exponent>(exponent, 2 * kMaxExponent<Real>));
  return x * PowerOfTwo<Real>(whole >> 1) * PowerOfTwo<Real>(whole - (whole >> 1));
}

// `x` is `fraction` times 2 to the `exponent`. The fraction's magnitude is from 1 up to 2, unless
// it is 0 or not finite.
template <class Real>
struct Split {
  constexpr explicit Split(Real x) {
    constexpr int kLift = kFractionBits<Real> + 1;
    const bool is_subnormal = std::fabs(x) < std::numeric_limits<Real>::min();
    const Real normal = x * (is_subnormal ? PowerOfTwo<Real>(kLift) : Real{1});
    const int own = ExponentOf(normal);
    const int shift = own > kMaxExponent<Real> + 1 || x == 0 ? 0 : own;
    fraction = std::bit_cast<Real>(std::bit_cast<WordOf<Real>>(normal) -
                                   (static_cast<WordOf<Real>>(shift) << kFractionBits<Real>));
    exponent = shift - (is_subnormal ? kLift : 0);
  }

  Real fraction;
  int exponent;
};

// A running product that neither overflows nor underflows: `mantissa` times 2 to the `exponent`. It
// stays a plain float until it leaves the safe range, so ordinary factors cost only one more
// comparison. It is packed, so that a GPU can shuffle and publish it as 32-bit words.
#pragma pack(push, 4)
template <class Real>
struct ScaledFloat {
  // The product of two mantissas between 2^-`kSafeExponent` and 2^`kSafeExponent` is normal.
  static constexpr int kSafeExponent = sizeof(Real) == 4 ? 60 : 480;

  static constexpr bool IsInSafeRange(Real x) {
    constexpr Real kLow = PowerOfTwo<Real>(-kSafeExponent);
    constexpr Real kHigh = PowerOfTwo<Real>(kSafeExponent);
    const Real size = std::fabs(x);
    return (size >= kLow) & (size <= kHigh);
  }

  friend constexpr ScaledFloat operator*(ScaledFloat a, ScaledFloat b) {
    const Real plain = a.mantissa * b.mantissa;
    if (IsInSafeRange(plain)) [[likely]]
      return {plain, a.exponent + b.exponent};
    const Split<Real> x(a.mantissa);
    const Split<Real> y(b.mantissa);
    const Real product = x.fraction * y.fraction;
    return {product, product == 0 ? 0 : a.exponent + b.exponent + (x.exponent + y.exponent)};
  }

  // The nearest float. It is rounded only once if this is a result of `*`.
  constexpr Real Value() const {
    return exponent == 0 ? Real{mantissa} : TimesPowerOfTwo(Real{mantissa}, +exponent);
  }

  Real mantissa;
  std::int64_t exponent;
};
#pragma pack(pop)

}  // namespace infini::ops::inline triops_abi::math
