// Validation and output inference of the comparisons.

#include "base/compare.h"

#include "ops/check.h"

namespace infini::ops::inline triops_abi::detail {

TensorSpec InferComparison(const char* op, const Tensor& input, const Tensor& other) {
  return {base::Check(op).Broadcast("input", input.shape(), "other", other.shape()),
          DataType::kBool};
}

void CheckComparison(const char* op, const Tensor& input, const Tensor& other, const Tensor& out) {
  const base::Check check(op);
  check.Shape("out", out, InferComparison(op, input, other).shape);
  const DataType dtype = out.dtype();
  if (dtype != DataType::kBool && dtype != DataType::kUInt8 && dtype != input.dtype()) {
    check.Fail("out has dtype {}; expected bool, uint8 or {}, the dtype of input", ToString(dtype),
               ToString(input.dtype()));
  }
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("other", other, out);
}

}  // namespace infini::ops::inline triops_abi::detail
