// Validation and output inference of the operators that read or fill by index.

#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/take.h"
#include "base/take_along_dim.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

void CheckOut(const Check& check, const Tensor& input, const Tensor& index, const Tensor& out,
              const TensorSpec& expected) {
  check.Out(out, expected);
  check.SameDevice("input", input, out);
  check.SameDevice("index", index, out);
}

}  // namespace

TensorSpec IndexFill::InferOutput(const Tensor& input, const Tensor& index, int64_t dim) {
  const Check check(kName);
  check.Dim(dim, input);
  check.IndexVector(index);
  return {input.shape(), input.dtype()};
}

// NOLINTBEGIN(performance-unnecessary-value-param): the contract with vendors passes by value.
IndexFill::IndexFill(const Tensor input, const Tensor index, const double value, const int64_t dim,
                     Tensor out)
    : IndexFill(input, index, Scalar(value).AsTensor(), dim, out) {
  value_ = value;
}

IndexFill::IndexFill(const Tensor input, const Tensor index, const Tensor value, const int64_t dim,
                     Tensor out)
    : input_shape_(input.shape()),
      input_strides_(input.strides()),
      input_type_(input.dtype()),
      index_shape_(index.shape()),
      index_strides_(index.strides()),
      index_type_(index.dtype()),
      value_shape_(value.shape()),
      value_strides_(value.strides()),
      value_type_(value.dtype()),
      out_shape_(out.shape()),
      out_strides_(out.strides()),
      out_type_(out.dtype()),
      dim_(Check(kName).Dim(dim, input)),
      device_index_(out.device().index()) {
  const Check check(kName);
  CheckOut(check, input, index, out, InferOutput(input, index, dim));
  check.Value(value, out);
}
// NOLINTEND(performance-unnecessary-value-param)

TensorSpec IndexSelect::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  const Check check(kName);
  const auto axis = static_cast<std::size_t>(check.Dim(dim, input));
  check.IndexVector(index);
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) {
    shape[axis] = index.numel();
  } else if (index.numel() != 1) {
    check.Fail("index has {} elements; expected 1 for a 0-dim input", index.numel());
  }
  return {shape, input.dtype()};
}

IndexSelect::IndexSelect(const Tensor& input, const Tensor& index, std::int64_t dim,
                         const Tensor& out)
    : input_(input.WithData(nullptr)),
      index_(index.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, input)) {
  CheckOut(Check(kName), input, index, out, InferOutput(input, index, dim));
}

TensorSpec Gather::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim,
                               Unread /*sparse_grad*/) {
  const Check check(kName);
  check.IndexWithin(index, "input", input, check.Dim(dim, input));
  return {index.shape(), input.dtype()};
}

Gather::Gather(const Tensor& input, const Tensor& index, std::int64_t dim, const Tensor& out)
    : input_(input.WithData(nullptr)),
      index_(index.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, input)) {
  CheckOut(Check(kName), input, index, out, InferOutput(input, index, dim));
}

TensorSpec Take::InferOutput(const Tensor& input, const Tensor& index) {
  Check(kName).Index(index);
  return {index.shape(), input.dtype()};
}

Take::Take(const Tensor& input, const Tensor& index, const Tensor& out)
    : input_(input.WithData(nullptr)),
      index_(index.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  CheckOut(Check(kName), input, index, out, InferOutput(input, index));
}

TensorSpec TakeAlongDim::InferOutput(const Tensor& input, const Tensor& indices,
                                     std::optional<std::int64_t> dim) {
  const Check check(kName);
  check.Index("indices", indices);
  if (!dim) return {{indices.numel()}, input.dtype()};
  if (indices.ndim() != input.ndim())
    check.Fail("indices has {} dimensions; expected {}, as input has", indices.ndim(),
               input.ndim());
  const auto axis = static_cast<std::size_t>(check.Dim(*dim, input));
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) shape[axis] = indices.shape()[axis];
  const std::optional both = core::BroadcastShapes(shape, indices.shape());
  if (!both) {
    check.Fail("indices has shape {}; expected one that broadcasts with {} in all but dimension {}",
               core::Bracketed(indices.shape()), core::Bracketed(input.shape()), axis);
  }
  return {*both, input.dtype()};
}

TakeAlongDim::TakeAlongDim(const Tensor& input, const Tensor& indices,
                           std::optional<std::int64_t> dim, const Tensor& out)
    : input_(input.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, indices, dim));
  check.SameDevice("input", input, out);
  check.SameDevice("indices", indices, out);
  if (dim) dim_ = check.Dim(*dim, input);
}

std::vector<catalogue::Entry> catalogue::IndexFamily() {
  return Describe<Gather, IndexSelect, Take, TakeAlongDim, IndexFill>("index");
}

}  // namespace infini::ops::inline triops_abi
