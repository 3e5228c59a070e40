#pragma once

#include <cstdint>

#include "math/quantile.h"

namespace infini::ops::inline triops_abi::base {

// What to write for each row of a `SortProblem`: `count` quantiles, as its `values`.
struct QuantileSpec {
  math::QuantileRule rule;
  std::int64_t count;
  bool is_sorted;  // Whether the rows are in ascending order already.
};

// The `q` of one call: an array of the rows' type `T`, or without `data` one number.
struct Fractions {
  template <class T>
  constexpr double At(std::int64_t position) const {
    return data != nullptr ? static_cast<const T*>(data)[position * stride] : +number;
  }

  const void* data;
  std::int64_t stride;
  double number;
};

}  // namespace infini::ops::inline triops_abi::base
