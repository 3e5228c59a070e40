// Validation and output inference of sorting and selection.

#include <limits>

#include "base/argsort.h"
#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "base/topk.h"
#include "core/tensor/shape.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

std::int64_t LengthOf(const Check& check, const Tensor& input, std::int64_t dim) {
  return static_cast<std::int64_t>(core::AtLeastVector(input).size(check.Dim(dim, input)));
}

TensorSpecPair WithIndices(const Tensor::Shape& shape, DataType dtype) {
  return {{{shape, dtype}, {shape, DataType::kInt64}}};
}

TensorSpecPair OneOfEachRow(const Check& check, const Tensor& input, std::int64_t dim,
                            bool keepdim) {
  if (LengthOf(check, input, dim) == 0)
    check.Fail<IndexError>("input has size 0 in dimension {}; expected at least 1", dim);
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) {
    Tensor::Size* const size = shape.begin() + check.Dim(dim, input);
    *size = 1;
    if (!keepdim) shape.erase(size);
  }
  return WithIndices(shape, input.dtype());
}

void CheckIndices(const Check& check, const Tensor& input, std::int64_t dim, const char* name,
                  const Tensor& indices, const Tensor::Shape& shape) {
  check.Shape(name, indices, shape);
  check.SameDevice(name, indices, "input", input);
  const std::int64_t length = LengthOf(check, input, dim);
  const bool fits = length - 1 <= std::numeric_limits<std::int32_t>::max();
  if (indices.dtype() == DataType::kInt64 || (fits && indices.dtype() == DataType::kInt32)) return;
  check.Fail("{} has dtype {}; expected {} for {} elements", name, ToString(indices.dtype()),
             fits ? "int32 or int64" : "int64", length);
}

// Returns `dim` counted from the front.
std::int64_t CheckOutputs(const Check& check, const Tensor& input, std::int64_t dim,
                          const Tensor& values, const Tensor& indices,
                          const TensorSpecPair& expected) {
  check.Out("values", values, expected[0]);
  check.SameDevice("values", values, "input", input);
  CheckIndices(check, input, dim, "indices", indices, expected[1].shape);
  return check.Dim(dim, input);
}

}  // namespace

TensorSpecPair Sort::InferOutput(const Tensor& input, std::int64_t dim) {
  Check(kName).Dim(dim, input);
  return WithIndices(input.shape(), input.dtype());
}

Sort::Sort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& values,
           const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices, InferOutput(input, dim))),
      descending_(descending) {}

TensorSpec Argsort::InferOutput(const Tensor& input, std::int64_t dim) {
  Check(kName).Dim(dim, input);
  return {input.shape(), DataType::kInt64};
}

Argsort::Argsort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, input)),
      descending_(descending) {
  CheckIndices(Check(kName), input, dim, "out", out, InferOutput(input, dim).shape);
}

TensorSpecPair SortKeyValue::InferOutput(const Tensor& keys, const Tensor& values,
                                         std::int64_t dim) {
  const Check check(kName);
  check.Dim(dim, keys);
  check.Shape("values", values, keys.shape());
  return {{{keys.shape(), keys.dtype()}, {keys.shape(), values.dtype()}}};
}

SortKeyValue::SortKeyValue(const Tensor& keys, const Tensor& values, std::int64_t dim,
                           bool descending, const Tensor& out_keys, const Tensor& out_values)
    : keys_(keys.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      out_keys_(out_keys.WithData(nullptr)),
      out_values_(out_values.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, keys)),
      descending_(descending) {
  const Check check(kName);
  const TensorSpecPair expected = InferOutput(keys, values, dim);
  check.Out("out_keys", out_keys, expected[0]);
  check.Out("out_values", out_values, expected[1]);
  check.SameDevice("values", values, "keys", keys);
  check.SameDevice("out_keys", out_keys, "keys", keys);
  check.SameDevice("out_values", out_values, "keys", keys);
}

TensorSpecPair Topk::InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim) {
  const Check check(kName);
  const std::int64_t length = LengthOf(check, input, dim);
  if (k < 0 || k > length) check.Fail("k is {}; expected 0 to {}", k, length);
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) shape.begin()[check.Dim(dim, input)] = static_cast<Tensor::Size>(k);
  return WithIndices(shape, input.dtype());
}

Topk::Topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest,
           const Tensor& values, const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      k_(input.ndim() == 0 ? 1 : k),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices, InferOutput(input, k, dim))),
      largest_(largest) {}

TensorSpecPair Kthvalue::InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim,
                                     bool keepdim) {
  const Check check(kName);
  TensorSpecPair specs = OneOfEachRow(check, input, dim, keepdim);
  const std::int64_t length = LengthOf(check, input, dim);
  if (k < 1 || k > length) check.Fail("k is {}; expected 1 to {}", k, length);
  return specs;
}

Kthvalue::Kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim,
                   const Tensor& values, const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      k_(k),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices,
                        InferOutput(input, k, dim, keepdim))) {}

TensorSpecPair Median::InferOutput(const Tensor& input, std::int64_t dim, bool keepdim) {
  return OneOfEachRow(Check(kName), input, dim, keepdim);
}

TensorSpec Median::InferOutput(const Tensor& input) { return {{}, input.dtype()}; }

Median::Median(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
               const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices,
                        InferOutput(input, dim, keepdim))) {}

Median::Median(const Tensor& input, const Tensor& out)
    : input_(input.WithData(nullptr)), values_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input));
  check.SameDevice("input", input, out);
}

TensorSpecPair Mode::InferOutput(const Tensor& input, std::int64_t dim, bool keepdim) {
  return OneOfEachRow(Check(kName), input, dim, keepdim);
}

Mode::Mode(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
           const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices,
                        InferOutput(input, dim, keepdim))) {}

}  // namespace infini::ops::inline triops_abi
