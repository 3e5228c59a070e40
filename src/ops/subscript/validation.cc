// Validation and output inference of `Index`, `IndexPut` and the embeddings.

#include "base/embedding.h"
#include "base/index.h"
#include "base/index_put.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/subscript/subscript.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using base::Subscript;

// Checks the devices of the indices, and returns their layouts.
IndexList CheckedLayouts(const Check& check, IndexList indices, const Tensor& out) {
  for (std::size_t i = 0; i < indices.size(); ++i) {
    std::optional<Tensor>& index = indices[i];
    if (!index) continue;
    check.SameDevice(fmt::format("indices[{}]", i).c_str(), *index, out);
    index = index->WithData(nullptr);
  }
  return indices;
}

}  // namespace

TensorSpec Index::InferOutput(const Tensor& input, const IndexList& indices) {
  return {Subscript(kName, input, indices).selection, input.dtype()};
}

Tensor Schema<Index>::Bound(const Tensor& input, const IndexList& indices) {
  return {nullptr, Subscript(kName, input, indices).selection, input.dtype(), input.device()};
}

Index::Index(const Tensor& input, const IndexList& indices, const Tensor& out, const Sizing& sizing)
    : input_(input.WithData(nullptr)),
      indices_(CheckedLayouts(Check(kName), indices, out)),
      out_(out.WithData(nullptr)),
      allocates_(sizing.allocate != nullptr) {
  const Check check(kName);
  const Subscript subscript(kName, input, indices);
  if (sizing.count && !subscript.IsLoneMask())
    check.Fail("count is given; expected it only with a mask as the only index");
  if (subscript.is_sized_by_data) {
    check.SizedByData({subscript.selection, input.dtype()}, out, sizing.count,
                      subscript.LengthDim());
  } else {
    check.Out(out, {subscript.selection, input.dtype()});
  }
  check.SameDevice("input", input, out);
}

TensorSpec IndexPut::InferOutput(const Tensor& input, const IndexList& indices,
                                 const Tensor& values, Unread /*accumulate*/, Unread /*unsafe*/) {
  const Check check(kName);
  const Subscript subscript(kName, input, indices);
  check.Type("values", values, input.dtype());
  Tensor::Shape selection = subscript.selection;
  if (subscript.is_sized_by_data) {
    const std::optional<std::size_t> length = subscript.LengthOf(values);
    if (!length && !subscript.IsLoneMask()) {
      check.Fail(
          "a mask is not the only index, and no shape tells its number of true elements; expected "
          "the indices from nonzero in its place");
    }
    selection[subscript.LengthDim()] = length.value_or(1);
  }
  if (core::BroadcastShapes(selection, values.shape()) != selection) {
    check.Fail("values has shape {}; expected one that broadcasts to {}, which indices select",
               core::Bracketed(values.shape()), core::Bracketed(selection));
  }
  return {input.shape(), input.dtype()};
}

IndexPut::IndexPut(const Tensor& input, const IndexList& indices, const Tensor& values,
                   bool accumulate, const Tensor& out)
    : input_(input.WithData(nullptr)),
      indices_(CheckedLayouts(Check(kName), indices, out)),
      values_(values.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      accumulate_(accumulate) {
  const Check check(kName);
  check.Out(out, InferOutput(input, indices, values));
  check.SameDevice("input", input, out);
  check.SameDeviceOrHostScalar("values", values, out);
}

void Schema<Embedding>::RefuseMaxNorm(double max_norm) {
  core::Fail(kName, "max_norm is {}; expected none, as weight is only read: call renorm first",
             max_norm);
}

TensorSpec Embedding::InferOutput(const Tensor& input, const Tensor& weight, Unread /*padding_idx*/,
                                  Unread /*max_norm*/, Unread /*norm_type*/,
                                  Unread /*scale_grad_by_freq*/, Unread /*sparse*/) {
  const Check check(kName);
  check.Index("input", input);
  check.Rank("weight", weight, 2);
  Tensor::Shape shape = input.shape();
  shape.push_back(weight.size(1));
  return {shape, weight.dtype()};
}

Embedding::Embedding(const Tensor& input, const Tensor& weight, const Tensor& out)
    : input_(input.WithData(nullptr)),
      weight_(weight.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, weight));
  check.SameDevice("input", input, out);
  check.SameDevice("weight", weight, out);
}

TensorSpec EmbeddingDenseBackward::InferOutput(const Tensor& grad_output, const Tensor& indices,
                                               std::int64_t num_weights, Unread /*padding_idx*/,
                                               Unread /*scale_grad_by_freq*/) {
  const Check check(kName);
  check.Index("indices", indices);
  check.Floats("grad_output", grad_output.dtype());
  check.NotNegative("num_weights", num_weights);
  Tensor::Shape shape = indices.shape();
  shape.push_back(grad_output.ndim() > 0 ? grad_output.size(-1) : 1);
  check.Shape("grad_output", grad_output, shape);
  return {{static_cast<std::size_t>(num_weights), shape.back()}, grad_output.dtype()};
}

EmbeddingDenseBackward::EmbeddingDenseBackward(const Tensor& grad_output, const Tensor& indices,
                                               std::int64_t num_weights,
                                               std::int64_t /*padding_idx*/,
                                               bool scale_grad_by_freq, const Tensor& out)
    : grad_output_(grad_output.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      scale_grad_by_freq_(scale_grad_by_freq) {
  const Check check(kName);
  check.Out(out, InferOutput(grad_output, indices, num_weights));
  check.SameDevice("grad_output", grad_output, out);
  check.SameDevice("indices", indices, out);
}

std::vector<catalogue::Entry> catalogue::SubscriptFamily() {
  return Describe<Index, IndexPut, Embedding, EmbeddingDenseBackward>("subscript");
}

}  // namespace infini::ops::inline triops_abi
