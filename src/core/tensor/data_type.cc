#include "infini/ops/data_type.h"

#include <algorithm>

namespace infini::ops::inline triops_abi {

static_assert(std::ranges::all_of(kDataTypes, [](const DataTypeTraits& traits) {
  using enum DataTypeTraits::Kind;
  const auto [dtype, name, size, kind] = traits;
  return &traits == &kDataTypes[static_cast<std::size_t>(dtype)] && ElementSize(dtype) == size &&
         IsFloatingPoint(dtype) == (kind == kFloat) && IsUnsigned(dtype) == (kind == kUnsigned) &&
         IsInteger(dtype) == (kind == kSigned || kind == kUnsigned);
}));

std::string_view ToString(DataType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return index < kDataTypes.size() ? kDataTypes[index].name : "unknown";
}

}  // namespace infini::ops::inline triops_abi
