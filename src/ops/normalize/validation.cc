// Validation and output inference of softmax and the norms of a layer.

#include <algorithm>
#include <limits>

#include "base/layer_norm.h"
#include "base/softmax.h"
#include "base/sum.h"
#include "core/tensor/promotion.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

void CheckFloat(const Check& check, const char* name, DataType dtype) {
  if (!IsFloatingPoint(dtype))
    check.Fail("{} has dtype {}; expected a floating-point one", name, ToString(dtype));
}

TensorSpec InferNorm(const Check& check, const Tensor& input) {
  CheckFloat(check, "input", input.dtype());
  if (input.ndim() == 0) check.Fail("input has 0 dimensions; expected at least 1");
  return {input.shape(), input.dtype()};
}

// `other` is `out`, or the residual.
void CheckNorm(const Check& check, const Tensor& input, double eps, const char* name,
               const Tensor& other) {
  check.Out(name, other, InferNorm(check, input));
  check.SameDevice(name, other, "input", input);
  if (!(eps >= 0 && eps <= std::numeric_limits<float>::max()))
    check.Fail("eps is {}; expected a number from 0 to the largest float32", eps);
}

// A weight or a bias has the shape of the last `rank` dimensions of `input`.
void CheckParameter(const Check& check, const char* name, const std::optional<Tensor>& parameter,
                    const Tensor& input, std::size_t rank) {
  if (!parameter) return;
  CheckFloat(check, name, parameter->dtype());
  check.Shape(name, *parameter, Tensor::Shape(input.shape().end() - rank, input.shape().end()));
  check.SameDevice(name, *parameter, "input", input);
}

}  // namespace

TensorSpec detail::InferSoftmax(const char* op, const Tensor& input, std::int64_t dim,
                                std::optional<DataType> dtype) {
  const Check check(op);
  check.Dim(dim, input);
  CheckFloat(check, dtype ? "out" : "input", dtype.value_or(input.dtype()));
  return {input.shape(), dtype.value_or(input.dtype())};
}

std::int64_t detail::CheckSoftmax(const char* op, const Tensor& input, std::int64_t dim,
                                  const Tensor& out) {
  const Check check(op);
  check.Out(out, InferSoftmax(op, input, dim, out.dtype()));
  check.SameDevice("input", input, out);
  return check.Dim(dim, input);
}

DataType detail::DtypeByFlag(const char* op, const Tensor& input, bool half_to_float) {
  const Check check(op);
  CheckFloat(check, "input", input.dtype());
  if (half_to_float && input.element_size() != 2) {
    check.Fail("half_to_float is set, but input has dtype {}; expected float16 or bfloat16",
               ToString(input.dtype()));
  }
  return half_to_float ? DataType::kFloat32 : input.dtype();
}

Logsumexp::Logsumexp(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out)
    : Reduction(input, dim, out, InferOutput(input, dim, keepdim)) {}

TensorSpec Logsumexp::InferOutput(const Tensor& input, const Dims& dim, bool keepdim) {
  return detail::InferTotal(kName, /*is_mean=*/false, input, dim, keepdim,
                            IsFloatingPoint(input.dtype()) ? input.dtype() : core::DefaultFloat());
}

RmsNorm::RmsNorm(const Tensor& input, const std::optional<Tensor>& weight, double eps,
                 const Tensor& out) {
  const Check check(kName);
  CheckNorm(check, input, eps, "out", out);
  CheckParameter(check, "weight", weight, input, 1);
}

TensorSpec RmsNorm::InferOutput(const Tensor& input, Unread /*weight*/, Unread /*eps*/) {
  return InferNorm(Check(kName), input);
}

FusedAddRmsNorm::FusedAddRmsNorm(const Tensor& input, const Tensor& residual,
                                 const std::optional<Tensor>& weight, double eps) {
  const Check check(kName);
  CheckNorm(check, input, eps, "residual", residual);
  CheckParameter(check, "weight", weight, input, 1);
}

LayerNorm::LayerNorm(const Tensor& input, const std::optional<Tensor>& weight,
                     const std::optional<Tensor>& bias, const Dims& normalized_shape, double eps,
                     const Tensor& out) {
  const Check check(kName);
  CheckNorm(check, input, eps, "out", out);
  const std::size_t rank = normalized_shape.size();
  const auto is_same = [](std::int64_t given, Tensor::Size size) {
    return given == static_cast<std::int64_t>(size);
  };
  if (rank == 0 || rank > input.ndim() ||
      !std::equal(normalized_shape.begin(), normalized_shape.end(), input.shape().end() - rank,
                  is_same)) {
    check.Fail("normalized_shape is {}; expected one or more last sizes of {}, the shape of input",
               core::Bracketed(normalized_shape), core::Bracketed(input.shape()));
  }
  CheckParameter(check, "weight", weight, input, rank);
  CheckParameter(check, "bias", bias, input, rank);
}

TensorSpec LayerNorm::InferOutput(const Tensor& input, Unread /*weight*/, Unread /*bias*/,
                                  Unread /*normalized_shape*/, Unread /*eps*/) {
  return InferNorm(Check(kName), input);
}

std::vector<catalogue::Entry> catalogue::NormalizeFamily() {
  return Describe<Softmax, LogSoftmax, Logsumexp, RmsNorm, FusedAddRmsNorm, LayerNorm>("normalize");
}

}  // namespace infini::ops::inline triops_abi
