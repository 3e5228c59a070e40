#pragma once

// The C++ type that stores each dtype. What is constexpr in src/math is device code too.

#include <cstdint>
#include <type_traits>

#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::math {

// A tensor's bool may be any byte, whereas C++'s `bool` may hold only 0 and 1.
struct Bool {
  std::uint8_t byte;
};
struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Calls `visitor` with a zero of the type that stores `dtype`.
template <class Visitor>
constexpr auto VisitType(DataType dtype, const Visitor& visitor) {
  // clang-format off
  switch (dtype) {
    case DataType::kBool: return visitor(Bool{});
    case DataType::kInt8: return visitor(std::int8_t{});
    case DataType::kInt16: return visitor(std::int16_t{});
    case DataType::kInt32: return visitor(std::int32_t{});
    case DataType::kInt64: return visitor(std::int64_t{});
    case DataType::kUInt8: return visitor(std::uint8_t{});
    case DataType::kUInt16: return visitor(std::uint16_t{});
    case DataType::kUInt32: return visitor(std::uint32_t{});
    case DataType::kUInt64: return visitor(std::uint64_t{});
    case DataType::kFloat16: return visitor(Float16{});
    case DataType::kBFloat16: return visitor(BFloat16{});
    case DataType::kFloat32: return visitor(float{});
    case DataType::kFloat64: break;
  }
  // clang-format on
  return visitor(double{});
}

// Calls `visitor` with a zero of the unsigned type of `size` bytes. Code that only moves bits then
// needs four instantiations, not thirteen.
template <class Visitor>
constexpr auto VisitWord(std::size_t size, const Visitor& visitor) {
  if (size == 4) return visitor(std::uint32_t{});
  if (size == 2) return visitor(std::uint16_t{});
  if (size == 1) return visitor(std::uint8_t{});
  return visitor(std::uint64_t{});
}

template <class T>
constexpr DataType FindDataType() {
  auto dtype = DataType::kBool;
  while (!VisitType(dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; })) {
    dtype = static_cast<DataType>(static_cast<int>(dtype) + 1);
  }
  return dtype;
}

template <class T>
inline constexpr DataType kDataTypeOf = FindDataType<T>();

// The unsigned type that is as wide as `T`.
template <class T>
using WordOf = std::conditional_t<sizeof(T) <= 2,
                                  std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

// Calls `visitor` with a zero of the type that stores `dtype`, which is a float.
template <class Visitor>
void VisitFloat(DataType dtype, const Visitor& visitor) {
  VisitType(dtype, [&]<class T>(T zero) {
    if constexpr (IsFloatingPoint(kDataTypeOf<T>)) visitor(zero);
  });
}

// Calls `visitor` with a zero of the float that stores `dtype`, or of the word that is as wide.
template <class Visitor>
void VisitFloatOrWord(DataType dtype, const Visitor& visitor) {
  VisitType(dtype, [&]<class T>(T) {
    visitor(std::conditional_t<IsFloatingPoint(kDataTypeOf<T>), T, WordOf<T>>{});
  });
}

constexpr DataType WordType(DataType dtype) {
  return VisitWord(ElementSize(dtype), [](auto zero) { return kDataTypeOf<decltype(zero)>; });
}

// An element is non-zero if it has one of these bits: all but the sign of a float.
constexpr std::uint64_t MagnitudeBits(DataType dtype) {
  return ~std::uint64_t{0} >> (64 - 8 * ElementSize(dtype) + (IsFloatingPoint(dtype) ? 1 : 0));
}

}  // namespace infini::ops::inline triops_abi::math
