#pragma once

// What the softmax family makes of a row's `LogSum`.

#include <cmath>
#include <limits>

#include "math/log_sum.h"

namespace infini::ops::inline triops_abi::math {

// The `rest` by which a row is normalised. An infinite maximum leaves the ratios undefined.
template <class Real>
constexpr Real RestOrNan(const LogSum<Real>& total) {
  using Limits = std::numeric_limits<Real>;
  return std::fabs(total.max) == Limits::infinity() ? Limits::quiet_NaN() : +total.rest;
}

}  // namespace infini::ops::inline triops_abi::math
