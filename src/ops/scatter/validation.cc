// Validation and output inference of the operators that write by index.

#include <string_view>
#include <utility>

#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/index_reduce.h"
#include "base/put.h"
#include "base/scatter.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using detail::WriteByIndex;

// The checks that all share. `name` is that of the source.
WriteByIndex Checked(const Check& check, const char* name, WriteByIndex write) {
  check.Out(write.out, {write.input.shape(), write.input.dtype()});
  check.Type(name, write.source, write.input.dtype());
  check.SameDevice("input", write.input, write.out);
  check.SameDevice("index", write.index, write.out);
  check.SameDevice(name, write.source, write.out);
  for (Tensor* tensor : {&write.input, &write.index, &write.source, &write.out})
    *tensor = tensor->WithData(nullptr);
  return write;
}

TensorSpec InferScatter(const Check& check, const Tensor& input, const Tensor& index,
                        std::int64_t dim) {
  check.IndexWithin(index, "input", input, check.Dim(dim, input));
  return {input.shape(), input.dtype()};
}

WriteByIndex CheckedScatter(const Check& check, WriteByIndex write) {
  InferScatter(check, write.input, write.index, write.dim);
  check.IndexWithin(write.index, "src", write.source, std::nullopt);
  write.dim = check.Dim(write.dim, write.input);
  return Checked(check, "src", std::move(write));
}

TensorSpec InferSlices(const Check& check, const Tensor& input, const Tensor& index,
                       std::int64_t dim) {
  check.Dim(dim, input);
  check.IndexVector(index);
  return {input.shape(), input.dtype()};
}

WriteByIndex CheckedSlices(const Check& check, WriteByIndex write) {
  Tensor::Shape shape = InferSlices(check, write.input, write.index, write.dim).shape;
  write.dim = check.Dim(write.dim, write.input);
  if (shape.empty()) shape = {1};  // As in PyTorch, a 0-dim tensor stands for one of shape [1].
  shape[static_cast<std::size_t>(write.dim)] = write.index.numel();
  if (core::AtLeastVector(write.source).shape() != shape) {
    check.Fail("source has shape {}; expected {}: a slice of input for each index",
               core::Bracketed(write.source.shape()), core::Bracketed(shape));
  }
  return Checked(check, "source", std::move(write));
}

Merge ScatterMerge(std::string_view reduce) {
  if (reduce == "add") return Merge::kAdd;
  if (reduce == "multiply") return Merge::kMultiply;
  core::Fail(Scatter::kName, R"(reduce is "{}"; expected "add" or "multiply")", reduce);
}

Merge ReduceMerge(const Check& check, std::string_view reduce, DataType dtype) {
  if (reduce == "sum") return Merge::kAdd;
  if (reduce == "prod") return Merge::kMultiply;
  if (reduce == "amin" || reduce == "min") return Merge::kMin;
  if (reduce == "amax" || reduce == "max") return Merge::kMax;
  if (reduce != "mean")
    check.Fail(R"(reduce is "{}"; expected "sum", "prod", "mean", "amin" or "amax")", reduce);
  if (dtype == DataType::kBool) check.Fail("input has dtype bool; expected numbers for a mean");
  return Merge::kMean;
}

// One element beside `input`, as a source for `index`.
Tensor Expanded(const Tensor& input, const Tensor& index) {
  return {nullptr, index.shape(), input.dtype(), input.device(), Tensor::Strides(index.ndim())};
}

}  // namespace

TensorSpec Scatter::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  return InferScatter(Check(kName), input, index, dim);
}

Scatter::Scatter(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
                 const Tensor& out)
    : write_(CheckedScatter(Check(kName), {input, index, src, out, dim})) {}

Scatter::Scatter(const Tensor& input, const Tensor& index, const Scalar& /*value*/,
                 std::int64_t dim, const Tensor& out)
    : Scatter(input, index, Expanded(input, index), dim, out) {
  has_value_ = true;
}

Scatter::Scatter(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
                 std::string_view reduce, const Tensor& out)
    : Scatter(input, index, src, dim, out) {
  write_.merge = ScatterMerge(reduce);
}

Scatter::Scatter(const Tensor& input, const Tensor& index, const Scalar& value, std::int64_t dim,
                 std::string_view reduce, const Tensor& out)
    : Scatter(input, index, value, dim, out) {
  write_.merge = ScatterMerge(reduce);
}

TensorSpec ScatterAdd::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  return InferScatter(Check(kName), input, index, dim);
}

ScatterAdd::ScatterAdd(const Tensor& input, const Tensor& index, const Tensor& src,
                       std::int64_t dim, const Tensor& out)
    : write_(CheckedScatter(Check(kName), {input, index, src, out, dim, Merge::kAdd})) {}

TensorSpec ScatterReduce::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  return InferScatter(Check(kName), input, index, dim);
}

ScatterReduce::ScatterReduce(const Tensor& input, const Tensor& index, const Tensor& src,
                             std::int64_t dim, std::string_view reduce, bool include_self,
                             const Tensor& out)
    : write_(CheckedScatter(Check(kName),
                            {input, index, src, out, dim,
                             ReduceMerge(Check(kName), reduce, input.dtype()), include_self})) {}

TensorSpec IndexAdd::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  return InferSlices(Check(kName), input, index, dim);
}

IndexAdd::IndexAdd(const Tensor& input, const Tensor& index, const Tensor& source, std::int64_t dim,
                   const Scalar& /*alpha*/, const Tensor& out)
    : write_(CheckedSlices(Check(kName), {input, index, source, out, dim, Merge::kAdd})) {}

TensorSpec IndexCopy::InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim) {
  return InferSlices(Check(kName), input, index, dim);
}

IndexCopy::IndexCopy(const Tensor& input, const Tensor& index, const Tensor& source,
                     std::int64_t dim, const Tensor& out)
    : write_(CheckedSlices(Check(kName), {input, index, source, out, dim})) {}

TensorSpec IndexReduce::InferOutput(const Tensor& input, const Tensor& index, Unread /*source*/,
                                    std::int64_t dim, Unread /*reduce*/, Unread /*include_self*/) {
  return InferSlices(Check(kName), input, index, dim);
}

IndexReduce::IndexReduce(const Tensor& input, const Tensor& index, const Tensor& source,
                         std::int64_t dim, std::string_view reduce, bool include_self,
                         const Tensor& out)
    : write_(CheckedSlices(Check(kName), {input, index, source, out, dim})) {
  const Check check(kName);
  if (reduce != "prod" && reduce != "mean" && reduce != "amin" && reduce != "amax")
    check.Fail(R"(reduce is "{}"; expected "prod", "mean", "amin" or "amax")", reduce);
  write_.merge = ReduceMerge(check, reduce, input.dtype());
  write_.include_self = include_self;
}

TensorSpec Put::InferOutput(const Tensor& input, const Tensor& index, Unread /*source*/,
                            Unread /*accumulate*/) {
  Check(kName).Index(index);
  return {input.shape(), input.dtype()};
}

Put::Put(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate,
         const Tensor& out)
    : write_(Checked(Check(kName), "source",
                     {input, index, source, out, 0, accumulate ? Merge::kAdd : Merge::kReplace})) {
  InferOutput(input, index);
  if (source.numel() != index.numel())
    Check(kName).Fail("source has {} elements; expected {}, as index has", source.numel(),
                      index.numel());
}

std::vector<catalogue::Entry> catalogue::ScatterFamily() {
  return Describe<Scatter, ScatterAdd, ScatterReduce, IndexAdd, IndexCopy, IndexReduce, Put>(
      "scatter");
}

}  // namespace infini::ops::inline triops_abi
