#pragma once

// `SegmentReduce` and `RepeatInterleave`. Lengths and counts become bounds by a scan.

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "base/repeat_interleave.h"
#include "base/segment_reduce.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "math/convert.h"
#include "ops/contiguous.h"
#include "ops/ragged/bag_lowering.h"
#include "ops/ragged/engine.h"
#include "ops/row_major.h"
#include "ops/scan/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// The running sums of lengths along their last dimension, as int64 in the workspace.
template <class Engines>
class SegmentEnds {
 public:
  SegmentEnds(const char* op, const Tensor& lengths, core::Workspace& workspace)
      : ends_(core::RowMajorLike(lengths, DataType::kInt64), workspace),
        scanner_(op, base::ScanKind::kSum, lengths, static_cast<std::int64_t>(lengths.ndim()) - 1,
                 ends_.view(), workspace) {}

  base::IntegerArray Of(const core::Context& context, const Tensor& lengths) const {
    const Tensor ends = ends_.In(context);
    scanner_.Run(context, lengths, ends);
    return {ends.data(), ends.dtype()};
  }

 private:
  Temporary ends_;
  typename Engines::Scanner scanner_;
};

template <class Engines>
class SegmentReduce final : public core::WithWorkspace<ops::SegmentReduce> {
 public:
  SegmentReduce(const Tensor& data, const std::optional<Tensor>& lengths,
                const std::optional<Tensor>& offsets, std::string_view reduce, std::int64_t axis,
                bool unsafe, const std::optional<Scalar>& initial,
                const std::optional<Tensor>& indices, const Tensor& out)
      : WithWorkspace(data, lengths, offsets, reduce, axis, unsafe, initial, indices, out),
        result_(out, workspace_) {
    if (offsets) {
      offsets_.emplace(*offsets, workspace_);
    } else {
      ends_.emplace(kName, *lengths, workspace_);
    }
    // The dimensions before the axis must merge into one, and so must those after it.
    const auto merged = [&](const Tensor::Strides& strides, std::size_t first, std::size_t end) {
      return core::Layout::InOrder(
          {data.shape().begin() + first, data.shape().begin() + end},
          {Tensor::Strides(strides.begin() + first, strides.begin() + end)});
    };
    const auto dim = static_cast<std::size_t>(axis_);
    Tensor::Strides strides = data.strides();
    if (merged(strides, 0, dim).rank() > 1 || merged(strides, dim + 1, data.ndim()).rank() > 1) {
      data_.emplace(data, workspace_);
      strides = core::RowMajorStrides(data.shape());
    }
    const core::Layout batches = merged(strides, 0, dim);
    const core::Layout row = merged(strides, dim + 1, data.ndim());
    reducer_.emplace(base::SegmentLayout{.dtype = data.dtype(),
                                         .merge = merge_,
                                         .batches = batches.count(),
                                         .count = SizeOf(out, axis_),
                                         .length = SizeOf(data, axis_),
                                         .width = row.count(),
                                         .table_rows = SizeOf(data, axis_),
                                         .batch_stride = batches.inner().strides[0],
                                         .row_stride = strides[dim],
                                         .column_stride = row.inner().strides[0]},
                     workspace_);
  }

  void operator()(const Tensor& data, const std::optional<Tensor>& lengths,
                  const std::optional<Tensor>& offsets, std::string_view /*reduce*/,
                  std::int64_t /*axis*/, bool unsafe, const std::optional<Scalar>& initial,
                  const std::optional<Tensor>& /*indices*/, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const double empty = initial ? Rounded(*initial, out.dtype()) : Identity();
    using Kind = base::Segments::Kind;
    const base::Segments segments{
        offsets ? Kind::kOffsets : Kind::kEnds,
        offsets ? base::IntegerArray(offsets_->Of(context, offsets->data()), offsets->dtype())
                : ends_->Of(context, *lengths),
        SizeOf(out, axis_), SizeOf(data, axis_), !offsets && !unsafe};
    reducer_->Run(context, {.segments = segments,
                            .table = data_ ? data_->Of(context, data.data()) : data.data(),
                            .out = result_.For(context, out),
                            .initial = empty,
                            .has_initial = initial.has_value(),
                            .empty = empty});
    result_.Finish(context, out);
  }

 private:
  static double Rounded(const Scalar& number, DataType dtype) {
    const std::uint64_t bits = core::FillOperand(kName, number.AsTensor(), dtype).bits;
    return math::VisitType(
        dtype, [bits]<class T>(T) { return math::Convert<double>(math::FromBits<T>(bits)); });
  }

  double Identity() const {
    using Limits = std::numeric_limits<double>;
    if (merge_ == Merge::kMean) return Limits::quiet_NaN();
    if (merge_ == Merge::kMin) return Limits::infinity();
    if (merge_ == Merge::kMax) return -Limits::infinity();
    return merge_ == Merge::kMultiply ? 1 : 0;
  }

  RowMajorResult<typename Engines::Map> result_;
  std::optional<Contiguous<typename Engines::Map>> data_, offsets_;
  std::optional<SegmentEnds<Engines>> ends_;
  std::optional<typename Engines::SegmentReducer> reducer_;
};

template <class Engines>
class RepeatInterleave final : public core::WithWorkspace<ops::RepeatInterleave> {
  using IntegerOrNone = std::optional<std::int64_t>;

 public:
  RepeatInterleave(const std::optional<Tensor>& input, const Tensor& repeats, IntegerOrNone dim,
                   IntegerOrNone output_size, const Tensor& out, const Sizing& sizing)
      : WithWorkspace(input, repeats, dim, output_size, out, sizing), result_(out, workspace_) {
    if (input) input_.emplace(*input, workspace_);
    ends_.emplace(kName, Counts(repeats), workspace_);
    repeater_.emplace();
  }

  // With one count for all elements, it is a copy that broadcasts the input along a new axis.
  RepeatInterleave(const Tensor& input, std::int64_t repeats, IntegerOrNone dim,
                   IntegerOrNone output_size, const Tensor& out)
      : WithWorkspace(input, repeats, dim, output_size, out), result_(out, workspace_) {
    if (out.numel() == 0) return;
    input_.emplace(input, workspace_);
    broadcast_.emplace(core::Layout(core::Layout::Axes{
        {inner_, {1, 1}}, {repeats, {inner_, 0}}, {outer_ * length_, {repeats * inner_, inner_}}}));
  }

  void operator()(const std::optional<Tensor>& input, const Tensor& repeats, IntegerOrNone /*dim*/,
                  IntegerOrNone output_size, const Tensor& out,
                  const Sizing& sizing) const override {
    const core::Context context(kName, out.device(), handle());
    const bool waits = sizing.allocate != nullptr && !output_size;
    const bool knows_size = !waits && !sizing.count;
    base::Segments segments{base::Segments::Kind::kEnds, ends_->Of(context, Counts(repeats)),
                            length_, knows_size ? SizeOf(out, dim_) : INT64_MAX, knows_size};
    if (waits) {
      segments.length = repeater_->CheckAndWait(context, segments);
    } else {
      repeater_->Check(context, segments,
                       sizing.count ? static_cast<std::int64_t*>(sizing.count->data()) : nullptr);
      segments.length = SizeOf(out, dim_);
    }
    const Tensor result = sizing.allocate == nullptr ? out : Allocate(sizing, out, segments.length);
    if (result.numel() == 0) return;
    repeater_->Run(context,
                   {segments, outer_, inner_ * static_cast<std::int64_t>(out.element_size()),
                    input.has_value(), input ? input_->Of(context, input->data()) : nullptr,
                    result_.For(context, result)});
    result_.Finish(context, result);
  }

  void operator()(const Tensor& input, std::int64_t /*repeats*/, IntegerOrNone /*dim*/,
                  IntegerOrNone /*output_size*/, const Tensor& out) const override {
    if (!broadcast_) return;
    const core::Context context(kName, out.device(), handle());
    broadcast_->Copy(context, {result_.For(context, out), out.dtype()},
                     {input_->Of(context, input.data()), out.dtype()});
    result_.Finish(context, out);
  }

 private:
  Tensor Counts(const Tensor& repeats) const {
    return repeats.Expand({static_cast<Tensor::Size>(length_)});
  }

  Tensor Allocate(const Sizing& sizing, const Tensor& out, std::int64_t size) const {
    TensorSpec spec{out.shape(), out.dtype()};
    spec.shape[static_cast<std::size_t>(dim_)] = static_cast<Tensor::Size>(size);
    static_cast<void>(spec.size_in_bytes());  // It throws if no tensor can be so large.
    return sizing.Allocate(kName, out, size, dim_);
  }

  RowMajorResult<typename Engines::Map> result_;
  std::optional<Contiguous<typename Engines::Map>> input_;
  std::optional<SegmentEnds<Engines>> ends_;
  std::optional<typename Engines::Repeater> repeater_;
  std::optional<typename Engines::Map> broadcast_;
};

template <class Engines>
void AddRagged(Registry& registry, Device::Type type) {
  registry.Add<ops::EmbeddingBag, EmbeddingBag<Engines>>(type);
  registry.Add<ops::EmbeddingBagDenseBackward, EmbeddingBagDenseBackward<Engines>>(type);
  registry.Add<ops::SegmentReduce, SegmentReduce<Engines>>(type);
  registry.Add<ops::RepeatInterleave, RepeatInterleave<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
