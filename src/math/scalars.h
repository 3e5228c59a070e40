#pragma once

// Turning a `Scalar` into an element, on the host and on a device alike.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "infini/ops/data_type.h"
#include "infini/ops/scalar.h"
#include "math/convert.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

constexpr Scalar ScalarFromBits(std::uint64_t bits, DataType dtype) {
  return VisitType(dtype,
                   [bits](auto zero) { return Scalar{Widen(FromBits<decltype(zero)>(bits))}; });
}

constexpr std::uint64_t ScalarToBits(Scalar value, DataType dtype) {
  return value.Visit([dtype](auto x) {
    return VisitType(dtype, [x](auto zero) { return ToBits(Convert<decltype(zero)>(x)); });
  });
}

template <class T>
inline constexpr double kLargest = static_cast<double>(std::numeric_limits<T>::max());
template <>
inline constexpr double kLargest<Float16> = 65504;
template <>
inline constexpr double kLargest<BFloat16> = 0x1.fep127;

// PyTorch's rule for a fill value. Infinities and NaN fit every float, anything fits bool, and an
// unsigned type takes the negatives of its integers, which wrap.
template <class To, class From>
constexpr bool Overflows(From x) {
  if constexpr (std::is_same_v<To, Bool> || std::is_same_v<From, bool>) {
    return false;
  } else if constexpr (!std::is_integral_v<To>) {
    const double magnitude = std::max(static_cast<double>(x), -static_cast<double>(x));
    return magnitude > kLargest<To> && magnitude <= kLargest<double>;
  } else if constexpr (std::is_floating_point_v<From>) {
    return !(x >= static_cast<double>(std::numeric_limits<To>::lowest()) && x < kLargest<To> + 1);
  } else if constexpr (std::is_unsigned_v<To> && std::is_signed_v<From>) {
    const auto bits = static_cast<std::uint64_t>(x);
    return !std::in_range<To>(x < 0 ? 0 - bits : bits);
  } else {
    return !std::in_range<To>(x);
  }
}

constexpr bool Overflows(Scalar value, DataType dtype) {
  return value.Visit([dtype](auto x) {
    return VisitType(dtype, [x](auto zero) { return Overflows<decltype(zero)>(x); });
  });
}

}  // namespace infini::ops::inline triops_abi::math
