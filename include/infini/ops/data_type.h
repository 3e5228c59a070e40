#pragma once

#include <array>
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

struct DataTypeTraits {
  enum class Kind { kBool, kSigned, kUnsigned, kFloat };

  DataType dtype;
  std::string_view name;  // PyTorch's.
  std::size_t size;
  Kind kind;
};

// Every dtype, in the order of the enum. Kernels cannot index a table of the host, so the functions
// below spell their answers out, and data_type.cc holds them to this table when it is compiled.
inline constexpr std::array kDataTypes = [] {
  using enum DataTypeTraits::Kind;
  return std::to_array<DataTypeTraits>({
      {DataType::kBool, "bool", 1, kBool},
      {DataType::kInt8, "int8", 1, kSigned},
      {DataType::kInt16, "int16", 2, kSigned},
      {DataType::kInt32, "int32", 4, kSigned},
      {DataType::kInt64, "int64", 8, kSigned},
      {DataType::kUInt8, "uint8", 1, kUnsigned},
      {DataType::kUInt16, "uint16", 2, kUnsigned},
      {DataType::kUInt32, "uint32", 4, kUnsigned},
      {DataType::kUInt64, "uint64", 8, kUnsigned},
      {DataType::kFloat16, "float16", 2, kFloat},
      {DataType::kBFloat16, "bfloat16", 2, kFloat},
      {DataType::kFloat32, "float32", 4, kFloat},
      {DataType::kFloat64, "float64", 8, kFloat},
  });
}();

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
    case DataType::kBool:
    case DataType::kInt8:
    case DataType::kUInt8:
      break;
  }
  return 1;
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
