// Validation and output inference of the operators on runs of unequal length.

#include <cstdint>
#include <utility>

#include "base/embedding_bag.h"
#include "base/repeat_interleave.h"
#include "base/segment_reduce.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using IntegerOrNone = std::optional<std::int64_t>;

// The shape whose dimension `axis` is repeated.
struct Repeated {
  Repeated(const Tensor& input, IntegerOrNone dim)
      : shape(dim ? core::AtLeastVector(input).shape() : Tensor::Shape{input.numel()}),
        axis(dim ? static_cast<std::size_t>(Check(RepeatInterleave::kName).Dim(*dim, input)) : 0) {}

  Tensor::Shape shape;
  std::size_t axis;
};

Merge SegmentMerge(std::string_view reduce) {
  constexpr std::pair<std::string_view, Merge> kMerges[] = {
      {"sum", Merge::kAdd}, {"mean", Merge::kMean}, {"prod", Merge::kMultiply},
      {"min", Merge::kMin}, {"amin", Merge::kMin},  {"max", Merge::kMax},
      {"amax", Merge::kMax}};
  for (const auto& [name, merge] : kMerges) {
    if (name == reduce) return merge;
  }
  Check(SegmentReduce::kName)
      .Fail(R"(reduce is "{}"; expected "sum", "mean", "prod", "min" or "max")", reduce);
}

// In the order of ATen's numbers for them.
constexpr std::pair<std::string_view, Merge> kBagModes[] = {
    {"sum", Merge::kAdd}, {"mean", Merge::kMean}, {"max", Merge::kMax}};

Merge BagMerge(const Check& check, std::int64_t mode) {
  if (mode < 0 || mode >= std::ssize(kBagModes)) check.Fail("mode is {}; expected 0, 1 or 2", mode);
  return kBagModes[mode].second;
}

Merge BagMerge(const Check& check, std::string_view mode) {
  for (const auto& [name, merge] : kBagModes) {
    if (name == mode) return merge;
  }
  check.Fail(R"(mode is "{}"; expected "sum", "mean" or "max")", mode);
}

void CheckSampleWeights(const Check& check, const std::optional<Tensor>& weights, Merge merge,
                        const Tensor& indices, const Tensor& out) {
  if (!weights) return;
  if (merge != Merge::kAdd) check.Fail("per_sample_weights is given; expected it only for a sum");
  check.Out("per_sample_weights", *weights, {indices.shape(), out.dtype()});
  check.SameDevice("per_sample_weights", *weights, out);
}

// Checks one of the `BagRecords`, which may have either of two shapes.
void CheckRecord(const Check& check, const char* name, const Tensor& record, const Tensor& out,
                 const Tensor::Shape& shape, const Tensor::Shape& other_shape) {
  check.Index(name, record);
  if (record.shape() != other_shape) check.Shape(name, record, shape);
  check.SameDevice(name, record, out);
}

}  // namespace

TensorSpec RepeatInterleave::InferOutput(const std::optional<Tensor>& input, const Tensor& repeats,
                                         IntegerOrNone dim, IntegerOrNone output_size) {
  const Check check(kName);
  check.Index("repeats", repeats);
  if (!input || repeats.ndim() > 1) check.Rank("repeats", repeats, 1);
  check.NotNegative("output_size", output_size.value_or(0));
  const Tensor& source = input ? *input : repeats;
  auto [shape, axis] = Repeated(source, dim);
  if (repeats.numel() != 1) check.Shape("repeats", repeats, {shape[axis]});
  if (!input && repeats.dtype() == DataType::kInt32 && !std::in_range<std::int32_t>(shape[axis]))
    check.Fail("repeats has {} positions; expected int64 for so many", shape[axis]);
  shape[axis] = static_cast<std::size_t>(output_size.value_or(0));
  return {shape, source.dtype()};
}

TensorSpec RepeatInterleave::InferOutput(const Tensor& repeats, IntegerOrNone output_size) {
  return InferOutput(std::nullopt, repeats, std::nullopt, output_size);
}

TensorSpec RepeatInterleave::InferOutput(const Tensor& input, std::int64_t repeats,
                                         IntegerOrNone dim, IntegerOrNone output_size) {
  const Check check(kName);
  check.NotNegative("repeats", repeats);
  auto [shape, axis] = Repeated(input, dim);
  std::int64_t size = 0;
  if (__builtin_mul_overflow(shape[axis], repeats, &size))
    check.Fail("repeats is {}; expected a result whose size fits in int64", repeats);
  if (output_size.value_or(size) != size)
    check.Fail("output_size is {}; expected {}", *output_size, size);
  shape[axis] = static_cast<std::size_t>(size);
  return {shape, input.dtype()};
}

Tensor Schema<RepeatInterleave>::Placeholder(const std::optional<Tensor>& input,
                                             const Tensor& repeats, IntegerOrNone dim,
                                             IntegerOrNone output_size) {
  const TensorSpec spec = RepeatInterleave::InferOutput(input, repeats, dim, output_size);
  return {nullptr, spec.shape, spec.dtype, (input ? *input : repeats).device()};
}

void RepeatInterleave::Measure(const Tensor& input, IntegerOrNone dim) {
  const auto [shape, axis] = Repeated(input, dim);
  dim_ = static_cast<std::int64_t>(axis);
  for (std::size_t d = 0; d < shape.size(); ++d)
    (d < axis ? outer_ : inner_) *= d == axis ? 1 : static_cast<std::int64_t>(shape[d]);
  length_ = static_cast<std::int64_t>(shape[axis]);
}

RepeatInterleave::RepeatInterleave(const std::optional<Tensor>& input, const Tensor& repeats,
                                   IntegerOrNone dim, IntegerOrNone output_size, const Tensor& out,
                                   const Sizing& sizing) {
  const Check check(kName);
  const TensorSpec expected = InferOutput(input, repeats, dim, output_size);
  Measure(input ? *input : repeats, dim);
  check.SizedByData(expected, out, sizing.count, static_cast<std::size_t>(dim_));
  if (length_ == 0 && !sizing.count && out.size(dim_) != 0)
    check.Fail("out has size {}; expected 0, as there is nothing to repeat", out.size(dim_));
  if (input) check.SameDevice("input", *input, out);
  check.SameDevice("repeats", repeats, out);
}

RepeatInterleave::RepeatInterleave(const Tensor& input, std::int64_t repeats, IntegerOrNone dim,
                                   IntegerOrNone output_size, const Tensor& out) {
  const Check check(kName);
  check.Out(out, InferOutput(input, repeats, dim, output_size));
  check.SameDevice("input", input, out);
  Measure(input, dim);
}

TensorSpec SegmentReduce::InferOutput(const Tensor& data, const std::optional<Tensor>& lengths,
                                      const std::optional<Tensor>& offsets, Unread /*reduce*/,
                                      std::int64_t axis, Unread /*unsafe*/, Unread /*initial*/,
                                      Unread /*indices*/) {
  const Check check(kName);
  check.Floats("data", data.dtype());
  if (data.ndim() == 0) check.Fail("data has 0 dimensions; expected at least 1");
  const auto dim = static_cast<std::size_t>(check.Dim(axis, data));
  if (!lengths && !offsets) check.Fail("there are no lengths and no offsets; expected one of them");
  const char* const name = offsets ? "offsets" : "lengths";
  const Tensor& bounds = offsets ? *offsets : *lengths;
  check.Index(name, bounds);
  check.Rank(name, bounds, dim + 1);
  Tensor::Shape shape = data.shape();
  shape[dim] = bounds.size(-1);
  check.Shape(name, bounds, {shape.begin(), shape.begin() + dim + 1});
  if (offsets && shape[dim]-- == 0) check.Fail("offsets is empty; expected at least one offset");
  return {shape, data.dtype()};
}

SegmentReduce::SegmentReduce(const Tensor& data, const std::optional<Tensor>& lengths,
                             const std::optional<Tensor>& offsets, std::string_view reduce,
                             std::int64_t axis, bool unsafe,
                             const std::optional<Scalar>& /*initial*/,
                             const std::optional<Tensor>& indices, const Tensor& out)
    : merge_(SegmentMerge(reduce)), axis_(Check(kName).Dim(axis, data)) {
  const Check check(kName);
  if (indices) check.Fail("indices is given; expected lengths or offsets");
  check.Out(out, InferOutput(data, lengths, offsets, reduce, axis));
  if (!offsets && !unsafe && out.size(axis_) == 0 && data.size(axis_) > 0)
    check.Fail("lengths is empty; expected some that add up to {}", data.size(axis_));
  check.SameDevice("data", data, out);
  if (lengths) check.SameDevice("lengths", *lengths, out);
  if (offsets) check.SameDevice("offsets", *offsets, out);
}

BagOptions::BagOptions(std::string_view mode, bool include_last_offset, IntegerOrNone padding_idx,
                       std::optional<double> max_norm)
    : merge(BagMerge(Check(EmbeddingBag::kName), mode)),
      include_last_offset(include_last_offset),
      padding_idx(padding_idx) {
  if (max_norm) {
    Check(EmbeddingBag::kName)
        .Fail("max_norm is {}; expected none, as weight is only read: call renorm first",
              *max_norm);
  }
}

BagOptions::BagOptions(std::int64_t mode, bool include_last_offset, std::int64_t padding_idx)
    : merge(BagMerge(Check(EmbeddingBag::kName), mode)),
      include_last_offset(include_last_offset),
      padding_idx(padding_idx < 0 ? std::nullopt : IntegerOrNone(padding_idx)) {}

TensorSpec EmbeddingBag::InferOutput(const Tensor& input, const Tensor& weight,
                                     const std::optional<Tensor>& offsets,
                                     Unread /*per_sample_weights*/, Unread /*mode*/,
                                     bool include_last_offset, Unread /*padding_idx*/,
                                     Unread /*max_norm*/, Unread /*norm_type*/,
                                     Unread /*scale_grad_by_freq*/, Unread /*sparse*/) {
  const Check check(kName);
  check.Index("input", input);
  check.Floats("weight", weight.dtype());
  check.Rank("weight", weight, 2);
  if (input.ndim() != (offsets ? 1U : 2U))
    check.Fail("input has {} dimensions; expected 1 with offsets, and 2 without", input.ndim());
  if (!offsets) return {{input.size(0), weight.size(1)}, weight.dtype()};
  check.Index("offsets", *offsets);
  check.Rank("offsets", *offsets, 1);
  if (include_last_offset && offsets->numel() == 0)
    check.Fail("offsets is empty; expected at least the last offset");
  return {{offsets->numel() - (include_last_offset ? 1 : 0), weight.size(1)}, weight.dtype()};
}

std::array<TensorSpec, 4> EmbeddingBag::InferOutput(
    const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool /*scale_grad_by_freq*/,
    std::int64_t mode, bool /*sparse*/, const std::optional<Tensor>& per_sample_weights,
    bool include_last_offset, std::int64_t padding_idx) {
  const TensorSpec out = InferOutput(indices, weight, offsets, {}, {}, include_last_offset);
  const Merge merge = BagMerge(Check(kName), mode);
  const DataType dtype = indices.dtype() == offsets.dtype() ? indices.dtype() : DataType::kInt64;
  const bool is_host = weight.device().IsHost();
  // PyTorch's fast sum on the CPU leaves `offset2bag` to the backward pass.
  const bool omits_bags =
      is_host && merge == Merge::kAdd && padding_idx < 0 && weight.stride(1) == 1 &&
      (weight.dtype() == DataType::kFloat32 || weight.dtype() == DataType::kFloat16) &&
      (!per_sample_weights || per_sample_weights->IsContiguous());
  const Tensor::Shape unused{is_host ? out.shape[0] : 0};
  return {{out,
           {{omits_bags ? 0 : indices.numel()}, dtype},
           {{is_host ? out.shape[0] : offsets.numel()}, dtype},
           {merge == Merge::kMax ? out.shape : unused, dtype}}};
}

EmbeddingBag::EmbeddingBag(const Tensor& input, const Tensor& weight,
                           const std::optional<Tensor>& offsets,
                           const std::optional<Tensor>& per_sample_weights,
                           const BagOptions& options, const Tensor& out,
                           const std::optional<BagRecords>& records) {
  const Check check(kName);
  check.Out(out, InferOutput(input, weight, offsets, {}, {}, options.include_last_offset));
  check.SameDevice("input", input, out);
  check.SameDevice("weight", weight, out);
  if (offsets) check.SameDevice("offsets", *offsets, out);
  CheckSampleWeights(check, per_sample_weights, options.merge, input, out);
  if (const IntegerOrNone padding = options.padding_idx) {
    const auto rows = static_cast<std::int64_t>(weight.size(0));
    if (*padding < -rows || *padding >= rows)
      check.Fail("padding_idx is {}; expected one of the {} rows of weight", *padding, rows);
    padding_ = *padding < 0 ? *padding + rows : *padding;
  }
  if (!records) return;
  CheckRecord(check, "offset2bag", records->offset2bag, out, input.shape(), {0});
  CheckRecord(check, "bag_size", records->bag_size, out, {out.size(0)}, offsets->shape());
  const Tensor::Shape shape =
      options.merge == Merge::kMax ? out.shape() : Tensor::Shape{records->max_indices.numel()};
  CheckRecord(check, "max_indices", records->max_indices, out, shape, shape);
}

TensorSpec EmbeddingBagDenseBackward::InferOutput(
    const Tensor& grad, Unread /*indices*/, Unread /*offset2bag*/, Unread /*bag_size*/,
    Unread /*maximum_indices*/, std::int64_t num_weights, Unread /*scale_grad_by_freq*/,
    Unread /*mode*/, Unread /*per_sample_weights*/, Unread /*padding_idx*/) {
  const Check check(kName);
  check.Floats("grad", grad.dtype());
  check.Rank("grad", grad, 2);
  check.NotNegative("num_weights", num_weights);
  return {{static_cast<std::size_t>(num_weights), grad.size(1)}, grad.dtype()};
}

EmbeddingBagDenseBackward::EmbeddingBagDenseBackward(
    const Tensor& grad, const Tensor& indices, const Tensor& offset2bag, const Tensor& bag_size,
    const Tensor& maximum_indices, std::int64_t num_weights, bool /*scale_grad_by_freq*/,
    std::int64_t mode, const std::optional<Tensor>& per_sample_weights,
    std::int64_t /*padding_idx*/, const Tensor& out)
    : merge_(BagMerge(Check(kName), mode)) {
  const Check check(kName);
  check.Out(out, InferOutput(grad, {}, {}, {}, {}, num_weights));
  check.SameDevice("grad", grad, out);
  check.Index("indices", indices);
  check.Rank("indices", indices, 1);
  check.SameDevice("indices", indices, out);
  CheckSampleWeights(check, per_sample_weights, merge_, indices, out);
  if (merge_ != Merge::kAdd)
    CheckRecord(check, "bag_size", bag_size, out, {grad.size(0)}, {grad.size(0) + 1});
  if (merge_ == Merge::kMax) {
    CheckRecord(check, "maximum_indices", maximum_indices, out, grad.shape(), grad.shape());
  } else {
    CheckRecord(check, "offset2bag", offset2bag, out, indices.shape(), indices.shape());
  }
}

std::vector<catalogue::Entry> catalogue::RaggedFamily() {
  return Describe<EmbeddingBag, EmbeddingBagDenseBackward, SegmentReduce, RepeatInterleave>(
      "ragged");
}

}  // namespace infini::ops::inline triops_abi
