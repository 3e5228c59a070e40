#include "infini/ops/data_type.h"

#include <array>

namespace infini::ops::inline triops_abi {

std::string_view ToString(DataType dtype) {
  static constexpr std::array<std::string_view, 13> kNames{
      "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
      "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "unknown";
}

}  // namespace infini::ops::inline triops_abi
