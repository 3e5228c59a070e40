#pragma once

#include <optional>

#include "infini/ops/data_type.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// Bool, the integers and the floats, in that order.
constexpr int KindOf(DataType dtype) {
  return IsFloatingPoint(dtype) ? 2 : IsInteger(dtype) ? 1 : 0;
}

// The dtype of a float number, and of the float results of integers. It is float32, unless a front
// end has set another for the calling thread, as Python does to follow `torch.set_default_dtype`.
DataType DefaultFloat();
DataType ExchangeDefaultFloat(DataType dtype);

// As in PyTorch, a result may go into an `out` of its own kind or a higher one.
void CheckCast(const char* op, DataType result, DataType out);

// PyTorch's `promote_types`, extended to the wide unsigned types. It is empty only for uint64 with
// a signed integer.
std::optional<DataType> PromoteTypes(DataType a, DataType b);

// In PyTorch's `result_type`, a weaker operand counts only if it is of a higher kind: a float among
// integers, or an integer among bools.
enum class Strength { kNumber, kZeroDim, kDimensioned };

inline Strength StrengthOf(const Tensor& tensor) {
  return tensor.ndim() == 0 ? Strength::kZeroDim : Strength::kDimensioned;
}

std::optional<DataType> ResultType(DataType a, Strength a_strength, DataType b,
                                   Strength b_strength);

}  // namespace infini::ops::inline triops_abi::core
