#pragma once

#include <cmath>

#include "math/elementary.h"

namespace infini::ops::inline triops_abi::cpu {

// The C library's functions, as the functors call them. Only `std::lgamma` is replaced: it also
// writes a global variable.
struct LibmMath {
  static float Of(math::fn::Lgamma /*functor*/, float x) {
    int sign = 0;
    return lgammaf_r(x, &sign);
  }
  static double Of(math::fn::Lgamma /*functor*/, double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
  }
};

}  // namespace infini::ops::inline triops_abi::cpu
