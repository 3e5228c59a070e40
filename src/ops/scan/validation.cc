// Validation and output inference of the scans.

#include "base/cumulative.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace detail {

TensorSpec InferScan(const char* op, const Tensor& input, std::int64_t dim,
                     std::optional<DataType> dtype) {
  const base::Check check(op);
  check.Dim(dim, input);
  if (dtype == DataType::kBool) check.Fail("out has dtype bool; expected an integer or a float");
  return {input.shape(),
          dtype.value_or(IsFloatingPoint(input.dtype()) ? input.dtype() : DataType::kInt64)};
}

std::int64_t CheckScan(const char* op, const Tensor& input, std::int64_t dim, const Tensor& out) {
  const base::Check check(op);
  check.Out(out, InferScan(op, input, dim, out.dtype()));
  check.SameDevice("input", input, out);
  return check.Dim(dim, input);
}

}  // namespace detail

std::vector<catalogue::Entry> catalogue::ScanFamily() { return Describe<Cumsum, Cumprod>("scan"); }

}  // namespace infini::ops::inline triops_abi
