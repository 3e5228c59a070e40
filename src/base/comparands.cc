#include "base/comparands.h"

#include <optional>

#include "core/promotion.h"
#include "math/scalars.h"

namespace infini::ops::base {
namespace {

// Whether `integers` is one value on the host, which `dtype` holds exactly.
bool FitsIn(const Tensor& integers, DataType dtype) {
  if (!core::IsHostScalar(integers)) return false;
  const Scalar value = core::ReadHostScalar(integers);
  const Scalar converted = math::ScalarFromBits(math::ScalarToBits(value, dtype), dtype);
  const auto is_negative = [](auto x) { return static_cast<double>(x) < 0; };
  return math::ScalarToBits(converted, DataType::kUInt64) ==
             math::ScalarToBits(value, DataType::kUInt64) &&
         converted.Visit(is_negative) == value.Visit(is_negative);
}

// With a float, PyTorch's promotion. Between integers, the narrowest dtype that loses nothing.
std::optional<DataType> CommonType(const Tensor& input, const Tensor& other,
                                   core::Strength other_strength) {
  if (IsFloatingPoint(input.dtype()) || IsFloatingPoint(other.dtype())) {
    return core::ResultType(input.dtype(), core::StrengthOf(input), other.dtype(), other_strength);
  }
  if (FitsIn(other, input.dtype())) return input.dtype();
  if (FitsIn(input, other.dtype())) return other.dtype();
  return core::PromoteTypes(input.dtype(), other.dtype());
}

Comparands Meet(const Tensor& input, const Tensor& other, core::Strength other_strength) {
  const std::optional<DataType> common = CommonType(input, other, other_strength);
  const auto type = [&](const Tensor& tensor) {
    return common.value_or(IsUnsigned(tensor.dtype()) ? DataType::kUInt64 : DataType::kInt64);
  };
  return {core::InputOperand(input, type(input)), core::InputOperand(other, type(other)),
          type(input), type(other)};
}

}  // namespace

Comparands Comparands::Of(const Tensor& input, const Tensor& other) {
  return Meet(input, other, core::StrengthOf(other));
}

Comparands Comparands::Of(const Tensor& input, const Scalar& other) {
  return Meet(input, other.AsTensor(), core::Strength::kNumber);
}

}  // namespace infini::ops::base
