#include "base/cross.h"

#include <algorithm>

#include "ops/check.h"

namespace infini::ops::inline triops_abi {
namespace {

constexpr base::Check kCheck(Cross::kName);

std::int64_t VectorDim(const Tensor& input, std::optional<std::int64_t> dim) {
  if (dim) return kCheck.Dim(*dim, input);
  const auto* const first = std::find(input.shape().begin(), input.shape().end(), 3);
  if (first == input.shape().end())
    kCheck.Fail("input has shape {}; expected a dimension of size 3",
                core::Bracketed(input.shape()));
  return first - input.shape().begin();
}

}  // namespace

TensorSpec Cross::InferOutput(const Tensor& input, const Tensor& other,
                              std::optional<std::int64_t> dim) {
  if (input.dtype() == DataType::kBool)
    kCheck.Fail("input has dtype bool; expected an integer or a float");
  kCheck.Type("other", other, input.dtype());
  if (other.ndim() != input.ndim())
    kCheck.Fail("other has {} dimensions; expected {}, as input has", other.ndim(), input.ndim());
  const std::int64_t axis = VectorDim(input, dim);
  for (const Tensor* tensor : {&input, &other}) {
    if (tensor->ndim() > 0 && tensor->size(axis) == 3) continue;
    kCheck.Fail("{} has shape {}; expected size 3 in dimension {}",
                tensor == &input ? "input" : "other", core::Bracketed(tensor->shape()), axis);
  }
  return {kCheck.Broadcast("input", input.shape(), "other", other.shape()), input.dtype()};
}

Cross::Cross(const Tensor& input, const Tensor& other, std::optional<std::int64_t> dim,
             const Tensor& out)
    : input_(input.WithData(nullptr)),
      other_(other.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(VectorDim(input, dim)) {
  kCheck.Out(out, InferOutput(input, other, dim));
  kCheck.SameDevice("input", input, out);
  kCheck.SameDevice("other", other, out);
}

}  // namespace infini::ops::inline triops_abi
