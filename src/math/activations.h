#pragma once

// The activation functions of neural networks.

#include <numbers>

#include "math/elementary.h"
#include "math/function.h"

namespace infini::ops::inline triops_abi::math::fn {

struct Relu : Unary<> {
  template <class T>
  constexpr T operator()(T x) const {
    return Maximum{}(x, T{0});
  }
};

struct Silu : Unary<kComposite> {
  constexpr auto operator()(auto library, Real auto x) const { return x * library(Sigmoid{}, x); }
};

struct SiluAndMul : Binary<kExpensive | kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T gate, T up) const {
    return library(Silu{}, gate) * up;
  }
};

// The usual 1 + erf would cancel for a negative `x`.
struct Gelu : Unary<kExpensive | kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T x) const {
    return x * (library(Erfc{}, x * (-std::numbers::sqrt2_v<T> / 2)) / 2);
  }
};

// x (1 + tanh(y)) / 2 with y = sqrt(2 / pi) (x + 0.044715 x^3), as x sigmoid(2 y), which does not
// cancel.
struct GeluTanh : Unary<kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T x) const {
    constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr auto kCubic = static_cast<T>(kLinear * 0.044715);
    return x * library(Sigmoid{}, x * (static_cast<T>(kLinear) + kCubic * (x * x)));
  }
};

}  // namespace infini::ops::inline triops_abi::math::fn
