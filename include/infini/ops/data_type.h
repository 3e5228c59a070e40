#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace infini::ops::inline triops_abi {

// The type of a tensor's elements. A `kBool` is one byte, and any non-zero byte is true.
enum class DataType : std::uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

constexpr std::size_t ElementSize(DataType dtype) {
  switch (dtype) {
    case DataType::kInt16:
    case DataType::kUInt16:
    case DataType::kFloat16:
    case DataType::kBFloat16:
      return 2;
    case DataType::kInt32:
    case DataType::kUInt32:
    case DataType::kFloat32:
      return 4;
    case DataType::kInt64:
    case DataType::kUInt64:
    case DataType::kFloat64:
      return 8;
    default:
      return 1;
  }
}

constexpr bool IsFloatingPoint(DataType dtype) { return dtype >= DataType::kFloat16; }

// Whether `dtype` is one of the eight integer types. `kBool` is not.
constexpr bool IsInteger(DataType dtype) {
  return dtype >= DataType::kInt8 && dtype <= DataType::kUInt64;
}

constexpr bool IsUnsigned(DataType dtype) {
  return dtype >= DataType::kUInt8 && dtype <= DataType::kUInt64;
}

// PyTorch's name for it: "bool", "int8", ..., "bfloat16".
std::string_view ToString(DataType dtype);

}  // namespace infini::ops::inline triops_abi
