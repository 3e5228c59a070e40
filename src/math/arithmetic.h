#pragma once

// Arithmetic, rounding and bits. Integers wrap, and every input has a defined result.

#include <cmath>
#include <limits>
#include <type_traits>

#include "math/function.h"

namespace infini::ops::inline triops_abi::math::fn {

// Returns `x` in a type whose arithmetic wraps instead of overflowing. An integer becomes unsigned
// and at least as wide as `int`, which is what the unary plus promotes it to.
template <class T>
constexpr auto Wrapping(T x) {
  if constexpr (Integer<T>) {
    return static_cast<std::make_unsigned_t<decltype(+x)>>(x);
  } else {
    return x;
  }
}

template <class T>
constexpr bool IsNegative([[maybe_unused]] T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
  } else {
    return false;
  }
}

struct Same : Unary<kIgnoresSign> {
  constexpr auto operator()(auto x) const { return x; }
};

struct Choose : Ternary<kIgnoresSign> {
  constexpr auto operator()(auto condition, auto x, auto y) const { return condition != 0 ? x : y; }
};

struct Neg : Unary<kIgnoresSign> {
  template <class T>
  constexpr T operator()(T x) const {
    return static_cast<T>(-Wrapping(x));
  }
};

struct Abs : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::fabs(x); }
  constexpr auto operator()(Integer auto x) const { return IsNegative(x) ? Neg{}(x) : x; }
};

// The sign of NaN is 0.
struct Sign : Unary<> {
  template <class T>
  constexpr T operator()(T x) const {
    return x > 0 ? T{1} : IsNegative(x) ? static_cast<T>(-1) : T{0};
  }
};

struct Add : Binary<kTakesNumber | kKeepsNumbers | kIgnoresSign> {
  template <class T>
  constexpr T operator()(T x, T y, T alpha) const {
    return static_cast<T>(Wrapping(x) + Wrapping(alpha) * Wrapping(y));
  }
};

struct Sub : Binary<kTakesNumber | kKeepsNumbers | kIgnoresSign> {
  constexpr auto operator()(auto x, auto y, auto alpha) const { return Add{}(x, y, Neg{}(alpha)); }
};

struct Mul : Binary<kKeepsNumbers | kIgnoresSign> {
  template <class T>
  constexpr T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) * Wrapping(y));
  }
};

struct Square : Unary<kIgnoresSign> {
  constexpr auto operator()(auto x) const { return Mul{}(x, x); }
};

struct Cube : Unary<kIgnoresSign> {
  constexpr auto operator()(auto x) const { return Mul{}(Square{}(x), x); }
};

struct Div : Binary<kKeepsNumbers> {
  template <Real T>
  constexpr T operator()(T x, T y) const {
    return x / y;
  }
};

struct Reciprocal : Unary<> {
  constexpr auto operator()(Real auto x) const { return 1 / x; }
};

struct InverseSquare : Unary<> {
  constexpr auto operator()(Real auto x) const { return 1 / (x * x); }
};

// The lowest integer divided by -1 wraps to itself, and any integer divided by 0 is 0.
struct TruncDiv : Binary<kExpensive | kKeepsNumbers | kDivides> {
  template <Real T>
  constexpr T operator()(T x, T y) const {
    return std::trunc(x / y);
  }
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    const bool is_minus_one = IsNegative(y) && y == static_cast<T>(-1);
    const auto quotient = static_cast<T>(x / (y == 0 || is_minus_one ? T{1} : y));
    return y == 0 ? T{0} : is_minus_one ? Neg{}(x) : quotient;
  }
};

// The result has the sign of `x`.
struct Fmod : Binary<kExpensive | kDivides> {
  template <Real T>
  constexpr T operator()(T x, T y) const {
    return std::fmod(x, y);
  }
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    return y == 0 ? T{0} : Sub{}(x, y, TruncDiv{}(x, y));
  }
};

// Whether a truncated division with the remainder `rest` gave more than the exact quotient.
template <class T>
constexpr bool WasRoundedUp(T rest, T divisor) {
  return rest != 0 && IsNegative(rest) != IsNegative(divisor);
}

// The result has the sign of `y`, unless it is zero.
struct Remainder : Binary<kExpensive | kComposite | kDivides> {
  template <class T>
  constexpr T operator()(auto library, T x, T y) const {
    const T rest = library(Fmod{}, x, y);
    return WasRoundedUp(rest, y) ? static_cast<T>(rest + y) : rest;
  }
};

struct FloorDiv : Binary<kExpensive | kComposite | kKeepsNumbers | kDivides> {
  // As in Python, it is the floor of the exact quotient: 1 over 0.1 is 9.
  template <Real T>
  constexpr T operator()(auto library, T x, T y) const {
    if (y == 0) return x / y;
    const T rest = library(Fmod{}, x, y);
    const T nearly_whole = (x - rest) / y - (WasRoundedUp(rest, y) ? 1 : 0);
    if (nearly_whole == 0) return std::copysign(T{0}, x) * std::copysign(T{1}, y);
    const T below = std::floor(nearly_whole);
    return nearly_whole - below > T{0.5} ? below + 1 : below;
  }
  template <Integer T>
  constexpr T operator()(auto /*library*/, T x, T y) const {
    return static_cast<T>(TruncDiv{}(x, y) - (WasRoundedUp(Fmod{}(x, y), y) ? 1 : 0));
  }
};

// Both give NaN if either input is, and `x` if the two are equal.
struct Maximum : Binary<> {
  constexpr auto operator()(auto x, auto y) const { return x < y || y != y ? y : x; }
};

struct Minimum : Binary<> {
  constexpr auto operator()(auto x, auto y) const { return y < x || y != y ? y : x; }
};

struct ClampMin : Maximum {};
struct ClampMax : Minimum {};

struct Clamp : Ternary<> {
  constexpr auto operator()(auto x, auto min, auto max) const {
    return Minimum{}(Maximum{}(x, min), max);
  }
};

struct Addcmul : Ternary<kTakesNumber | kIgnoresSign> {
  constexpr auto operator()(auto x, auto y, auto z, auto value) const {
    return Add{}(x, z, Mul{}(value, y));
  }
};

struct Addcdiv : Ternary<kTakesNumber> {
  template <Real T>
  constexpr T operator()(T x, T y, T z, T value) const {
    return x + value * (y / z);
  }
};

// It interpolates from the nearer end, and so is exact at both.
struct Lerp : Ternary<kKeepsNumbers> {
  template <Real T>
  constexpr T operator()(T start, T end, T weight) const {
    const bool is_early = std::fabs(weight) < T{0.5};
    return (is_early ? start : end) + (is_early ? weight : weight - 1) * (end - start);
  }
};

struct Ceil : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::ceil(x); }
};

struct Floor : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::floor(x); }
};

struct Trunc : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::trunc(x); }
};

struct Frac : Unary<> {
  constexpr auto operator()(Real auto x) const { return x - std::trunc(x); }
};

// Ties go to the even neighbour.
struct Round : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::nearbyint(x); }
};

// Rounds to a number of decimals, which it takes as `NumberFor(decimals)`.
struct RoundDecimals : Unary<kExpensive | kTakesNumber> {
  // Returns 10^|decimals| with the sign of `decimals`. A positive one is divided by 2^64, because
  // the powers that subnormals need would overflow.
  static double NumberFor(double decimals) {
    if (decimals < 0) return -std::pow(10.0, -decimals);
    const double fewer = std::fmin(decimals, 400);  // From there on it is infinite.
    return std::ldexp(std::pow(5.0, fewer), static_cast<int>(fewer) - 64);
  }

  template <Real T>
  constexpr T operator()(T x, T number) const {
    using Limits = std::numeric_limits<T>;
    const T scaled = number > 0 ? x * T{0x1p64} * number : x / -number;
    const T whole = Round{}(scaled);
    const T rounded = number > 0   ? whole / number * T{0x1p-64}
                      : whole == 0 ? whole
                                   : whole * -number;
    // If the scaled value had no fraction, an overflow comes from the scaling, and `x` is exact.
    const bool had_fraction = std::fabs(scaled) < 1 / Limits::epsilon();
    return had_fraction || std::fabs(rounded) <= Limits::max() ? rounded : x;
  }
};

// Multiplies `x` by a factor of at most 1. A negative `factor` stands for its square, which by
// itself would underflow.
struct Shrink : Binary<> {
  template <Real T>
  constexpr T operator()(T x, T factor) const {
    return x * factor * (factor < 0 ? factor : T{1});
  }
};

struct BitwiseAnd : Binary<kIgnoresSign> {
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    return x & y;
  }
};

struct BitwiseOr : Binary<kIgnoresSign> {
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    return x | y;
  }
};

struct BitwiseXor : Binary<kIgnoresSign> {
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    return x ^ y;
  }
};

struct BitwiseNot : Unary<kIgnoresSign> {
  template <Integer T>
  constexpr T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

// In both, a count that is negative, or the width or more, shifts all bits out.
struct BitwiseLeftShift : Binary<kIgnoresSign> {
  template <Integer T>
  constexpr T operator()(T x, T count) const {
    return Wrapping(count) < 8 * sizeof(T) ? static_cast<T>(Wrapping(x) << count) : T{0};
  }
};

struct BitwiseRightShift : Binary<> {
  template <Integer T>
  constexpr T operator()(T x, T count) const {
    return static_cast<T>(Wrapping(count) < 8 * sizeof(T) ? x >> count : IsNegative(x) ? -1 : 0);
  }
};

}  // namespace infini::ops::inline triops_abi::math::fn
