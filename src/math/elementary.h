#pragma once

// Roots, powers and the transcendental functions of the standard library, which every GPU's
// compiler has too.

#include <cmath>

#include "math/arithmetic.h"
#include "math/function.h"

namespace infini::ops::inline triops_abi::math::fn {

struct Sqrt : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::sqrt(x); }
};

struct Rsqrt : Unary<> {
  constexpr auto operator()(Real auto x) const { return 1 / std::sqrt(x); }
};

// `scale` times `x` to the power of `n`, which is not negative.
template <class T, Integer N>
constexpr T ScaledPower(T scale, T x, N n) {
  for (; n != 0; n >>= 1, x = Square{}(x)) scale = (n & 1) != 0 ? Mul{}(scale, x) : scale;
  return scale;
}

struct Pow : Binary<kExpensive> {
  template <Real T>
  constexpr T operator()(T x, T y) const {
    return std::pow(x, y);
  }
  // A negative power is rounded towards zero, and that of 0 is 0.
  template <Integer T>
  constexpr T operator()(T x, T y) const {
    if (!IsNegative(y)) return ScaledPower(T{1}, x, y);
    return Abs{}(x) != 1 ? T{0} : (y & 1) != 0 ? x : T{1};
  }
};

struct Exp : Unary<> {
  constexpr auto operator()(Real auto x) const { return std::exp(x); }
};

struct Sigmoid : Unary<kComposite> {
  constexpr auto operator()(auto library, Real auto x) const {
    // exp(-x) would overflow where the result is still a subnormal.
    const auto small = library(Exp{}, -std::fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
  }
};

struct Expm1 : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::expm1(x); }
};

struct Log : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::log(x); }
};

struct Log2 : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::log2(x); }
};

struct Log10 : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::log10(x); }
};

struct Log1p : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::log1p(x); }
};

struct Sin : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::sin(x); }
};

struct Cos : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::cos(x); }
};

struct Tan : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::tan(x); }
};

struct Asin : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::asin(x); }
};

struct Acos : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::acos(x); }
};

struct Atan : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::atan(x); }
};

struct Atan2 : Binary<kExpensive> {
  template <Real T>
  constexpr T operator()(T y, T x) const {
    return std::atan2(y, x);
  }
};

struct Sinh : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::sinh(x); }
};

struct Cosh : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::cosh(x); }
};

struct Tanh : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::tanh(x); }
};

struct Erf : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::erf(x); }
};

struct Erfc : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::erfc(x); }
};

struct Lgamma : Unary<kExpensive> {
  constexpr auto operator()(Real auto x) const { return std::lgamma(x); }
};

}  // namespace infini::ops::inline triops_abi::math::fn
