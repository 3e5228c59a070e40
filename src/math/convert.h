#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/half.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// Converts a stored value to a type that C++ computes with: float for the half types, and bool.
template <class Halves = PortableHalves, class T>
constexpr auto Widen(T x) {
  if constexpr (Half<T>) {
    return Halves::ToFloat(x);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return x.byte != 0;
  } else {
    return x;
  }
}

// Rounds towards zero. C++ leaves the cases out of range undefined; here they are the same on every
// backend. NaN becomes 0, and other values saturate as int32 or int64 and then wrap, so -1.0 is 255
// in uint8.
template <std::integral To, std::floating_point From>
constexpr To Truncate(From x) {
  if constexpr (std::is_same_v<To, std::uint64_t>) {
    if (x >= From{0x1p63}) return x < From{0x1p64} ? static_cast<To>(x) : ~To{0};
  }
  using Via = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, std::int32_t>, std::int32_t,
                                 std::int64_t>;
  constexpr Via kLowest = std::numeric_limits<Via>::lowest();
  constexpr auto kLimit = -static_cast<From>(kLowest);
  const Via inside = static_cast<Via>(x > -kLimit && x < kLimit ? x : From{0});
  return static_cast<To>(x >= kLimit ? ~kLowest : x <= -kLimit ? kLowest : inside);
}

// Converts as PyTorch's `to` does: integers wrap, and the half types are reached by way of float.
template <class To, class Halves = PortableHalves, class From>
constexpr To Convert(From from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else {
    const auto x = Widen<Halves>(from);
    if constexpr (std::is_same_v<To, Bool>) {
      return {static_cast<std::uint8_t>(x != 0)};
    } else if constexpr (std::is_same_v<To, Float16>) {
      return Halves::ToFloat16(static_cast<float>(x));
    } else if constexpr (std::is_same_v<To, BFloat16>) {
      return Halves::ToBFloat16(static_cast<float>(x));
    } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<decltype(x)>) {
      return Truncate<To>(x);
    } else {
      return static_cast<To>(x);
    }
  }
}

// A value of any dtype travels in the low bytes of 64 bits.
template <class T>
constexpr std::uint64_t ToBits(T x) {
  return std::bit_cast<WordOf<T>>(x);
}

template <class T>
constexpr T FromBits(std::uint64_t bits) {
  return std::bit_cast<T>(static_cast<WordOf<T>>(bits));
}

// The bits of +inf, for a float dtype.
constexpr std::uint64_t InfinityBits(DataType dtype) {
  return VisitType(
      dtype, []<class T>(T) { return ToBits(Convert<T>(std::numeric_limits<float>::infinity())); });
}

// What a result holds where bad data left it without a value: NaN, or 0 if the dtype has none.
constexpr std::uint64_t PoisonBits(DataType dtype) {
  return IsFloatingPoint(dtype) ? MagnitudeBits(dtype) : 0;
}

}  // namespace infini::ops::inline triops_abi::math
