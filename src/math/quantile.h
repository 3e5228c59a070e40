#pragma once

// Where a quantile lies among sorted elements, and its value there. Every backend gets the same
// bits from this.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/quantile.h"

namespace infini::ops::inline triops_abi::math {

constexpr bool IsFraction(double q) { return q >= 0 && q <= 1; }

// A quantile lies `weight` of the way from the element at `rank` to the next. With a weight of 0,
// there may be no next one.
struct QuantilePlace {
  // Interpolates. The result is finite if both elements are, and is the infinite one if only the
  // other is finite.
  template <class T>
  constexpr T Between(T low, T high) const {
    // Adding 0 turns -0.0 into 0.0, so it does not matter which of the equal zeros was selected.
    low += 0;
    high += 0;
    const auto w = static_cast<T>(weight);
    if (w == 0 || low == high) return low;
    if (w == 1) return high;
    const T gap = high - low;
    if (gap > std::numeric_limits<T>::max()) return std::fma(w, high, (1 - w) * low);
    return w < T{0.5} ? std::fma(w, gap, low) : std::fma(w - 1, gap, high);
  }

  std::int64_t rank;
  double weight;
};

struct QuantileRule {
  // Whether the quantiles of `length` elements are NaN, if `numbers` of the elements are not NaN.
  constexpr bool GivesNan(std::int64_t numbers, std::int64_t length) const {
    return ignores_nans ? numbers == 0 : numbers < length;
  }

  constexpr QuantilePlace PlaceOf(double q, std::int64_t numbers) const {
    const auto last = static_cast<double>(numbers - 1);
    // The `min` changes no value. It keeps the compiler from fusing the product and the
    // subtraction.
    const double position = has_float_positions ? static_cast<float>(q) * static_cast<float>(last)
                                                : std::min(q * last, +last);
    const auto rank = static_cast<std::int64_t>(position);
    const double rest = position - static_cast<double>(rank);
    if (rest == 0 || interpolation == Interpolation::kLower) return {rank, 0};
    if (interpolation == Interpolation::kLinear) return {rank, rest};
    if (interpolation == Interpolation::kMidpoint) return {rank, 0.5};
    const bool rounds_up =
        interpolation == Interpolation::kHigher || rest > 0.5 || (rest == 0.5 && rank % 2 != 0);
    return {rounds_up ? rank + 1 : rank, 0};
  }

  // How many elements of a sorted row come before its NaNs.
  template <class T>
  static constexpr std::int64_t NumbersIn(const T* row, std::int64_t step, std::int64_t length) {
    if (!std::isnan(row[(length - 1) * step])) return length;
    std::int64_t numbers = 0;
    for (std::int64_t end = length - 1; numbers < end;) {
      const std::int64_t middle = (numbers + end) / 2;
      if (std::isnan(row[middle * step])) {
        end = middle;
      } else {
        numbers = middle + 1;
      }
    }
    return numbers;
  }

  template <class T>
  constexpr T OfSorted(double q, const T* row, std::int64_t step, std::int64_t length) const {
    const std::int64_t numbers = NumbersIn(row, step, length);
    if (GivesNan(numbers, length)) return std::numeric_limits<T>::quiet_NaN();
    const QuantilePlace place = PlaceOf(q, numbers);
    return place.Between(row[place.rank * step],
                         row[(place.rank + (place.weight > 0 ? 1 : 0)) * step]);
  }

  // Up to this length, the positions in a row of float32 are computed in float32, as in PyTorch,
  // which refuses longer rows.
  static constexpr std::int64_t kMaxFloatLength = std::int64_t{1} << 24;

  Interpolation interpolation;
  bool ignores_nans;
  bool has_float_positions;
};

}  // namespace infini::ops::inline triops_abi::math
