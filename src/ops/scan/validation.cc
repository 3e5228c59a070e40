// Validation and output inference of the scans.

#include "base/cumulative.h"
#include "base/cumulative_extremes.h"
#include "base/logcumsumexp.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/sort/row_checks.h"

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

TensorSpecPair InferExtremeScan(const char* op, const Tensor& input, std::int64_t dim) {
  base::Check(op).Dim(dim, input);
  return base::WithIndices(input.shape(), input.dtype());
}

std::int64_t CheckExtremeScan(const char* op, const Tensor& input, std::int64_t dim,
                              const Tensor& values, const Tensor& indices) {
  return base::CheckOutputs(base::Check(op), input, dim, values, indices,
                            InferExtremeScan(op, input, dim));
}

}  // namespace detail

TensorSpec Logcumsumexp::InferOutput(const Tensor& input, std::int64_t dim) {
  base::Check(kName).Floats("input", input.dtype());
  return detail::InferScan(kName, input, dim, input.dtype());
}

Logcumsumexp::Logcumsumexp(const Tensor& input, std::int64_t dim, const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)) {
  base::Check(kName).Out(out, InferOutput(input, dim));
  dim_ = detail::CheckScan(kName, input, dim, out);
}

std::vector<catalogue::Entry> catalogue::ScanFamily() {
  return Describe<Cumsum, Cumprod, Cummax, Cummin, Logcumsumexp>("scan");
}

}  // namespace infini::ops::inline triops_abi
