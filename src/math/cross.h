#pragma once

#include <array>

#include "math/arithmetic.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::math {

template <class Halves = PortableHalves, class T>
constexpr std::array<T, 3> CrossProduct(const std::array<T, 3>& a, const std::array<T, 3>& b) {
  const auto across = [&](int i, int j) {
    const auto term = [&](int from_a, int from_b) {
      return fn::Wrapping(Widen<Halves>(a[from_a])) * fn::Wrapping(Widen<Halves>(b[from_b]));
    };
    return Convert<T, Halves>(term(i, j) - term(j, i));
  };
  return {across(1, 2), across(2, 0), across(0, 1)};
}

}  // namespace infini::ops::inline triops_abi::math
