#pragma once

// `EmbeddingBag` is a reduction of segments whose rows come through indices. So is the gradient of
// a sum or a mean, once a sort has listed the bags that name each row of the table. Neither ever
// stores a row for each index. The gradient of a maximum is a scatter of single elements.

#include <cstdint>
#include <optional>

#include "base/embedding_bag.h"
#include "base/scatter.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "math/scatter_reducer.h"
#include "ops/contiguous.h"
#include "ops/ragged/engine.h"
#include "ops/row_major.h"
#include "ops/scatter/scatter_layout.h"
#include "ops/sort/sort_op.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

inline std::int64_t SizeOf(const Tensor& tensor, std::int64_t dim) {
  return static_cast<std::int64_t>(tensor.size(dim));
}

template <class Map>
class ZeroFill {
 public:
  explicit ZeroFill(const Tensor& out) : map_(core::Layout::Elementwise(out, {})) {}

  void Run(const core::Context& context, const Tensor& out) const {
    if (out.numel() > 0) map_.Copy(context, out, core::Operand::Immediate(0, out.dtype()));
  }

 private:
  Map map_;
};

template <class Engines>
class EmbeddingBag final : public core::WithWorkspace<ops::EmbeddingBag> {
  using Map = typename Engines::Map;

 public:
  EmbeddingBag(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& offsets,
               const std::optional<Tensor>& per_sample_weights, const BagOptions& options,
               const Tensor& out, const std::optional<BagRecords>& records)
      : WithWorkspace(input, weight, offsets, per_sample_weights, options, out, records),
        indices_(input, workspace_),
        offsets_(offsets, workspace_),
        weights_(per_sample_weights, math::AccumulateType(weight.dtype()), workspace_),
        result_(out, workspace_),
        reducer_({.dtype = weight.dtype(),
                  .merge = options.merge,
                  .count = SizeOf(out, 0),
                  .length = static_cast<std::int64_t>(input.numel()),
                  .width = SizeOf(weight, 1),
                  .table_rows = SizeOf(weight, 0),
                  .row_stride = weight.stride(0),
                  .column_stride = weight.stride(1),
                  .has_indices = true,
                  .padding = padding_,
                  .finds_maxima = records && options.merge == Merge::kMax},
                 workspace_) {
    if (records) recorder_.emplace(*records, options.merge, SizeOf(out, 0), workspace_);
  }

  void operator()(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& offsets,
                  const std::optional<Tensor>& per_sample_weights, const BagOptions& options,
                  const Tensor& out, const std::optional<BagRecords>& records) const override {
    const core::Context context(kName, out.device(), handle());
    using Kind = base::Segments::Kind;
    base::Segments bags{Kind::kUniform, {},
                        SizeOf(out, 0), static_cast<std::int64_t>(input.numel()),
                        true,           SizeOf(input, -1)};
    if (offsets) {
      bags.kind = options.include_last_offset ? Kind::kOffsets : Kind::kStarts;
      bags.bounds = {offsets_.Of(context, offsets), offsets->dtype()};
    }
    base::SegmentLayout::Data data{.segments = bags,
                                   .table = weight.data(),
                                   .out = result_.For(context, out),
                                   .indices = {indices_.Of(context, input.data()), input.dtype()},
                                   .weights = weights_.Of(context, per_sample_weights)};
    if (records) recorder_->Request(context, *records, data);
    reducer_.Run(context, data);
    result_.Finish(context, out);
    if (records) recorder_->Finish(context, *records, bags);
  }

 private:
  class Recorder {
   public:
    Recorder(const BagRecords& records, Merge merge, std::int64_t bags, core::Workspace& workspace)
        : bags_(bags),
          bag_of_index_(records.offset2bag, workspace),
          sizes_(records.bag_size.Slice(0, 0, bags), workspace),
          last_size_(records.bag_size.Slice(0, bags, INT64_MAX)) {
      if (merge == Merge::kMax) {
        maxima_.emplace(records.max_indices, workspace);
      } else {
        no_maxima_.emplace(records.max_indices);
      }
    }

    // Asks the reduction to write the bags' sizes, and the rows of their maxima.
    void Request(const core::Context& context, const BagRecords& records,
                 base::SegmentLayout::Data& data) const {
      data.sizes = {sizes_.For(context, records.bag_size), records.bag_size.dtype()};
      if (maxima_)
        data.maxima = {maxima_->For(context, records.max_indices), records.max_indices.dtype()};
      data.no_index = records.max_indices.device().IsHost() ? 0 : -1;
    }

    void Finish(const core::Context& context, const BagRecords& records,
                const base::Segments& bags) const {
      const auto& [offset2bag, bag_size, max_indices] = records;
      if (offset2bag.numel() > 0) {
        repeater_.Run(context,
                      {bags, 1, static_cast<std::int64_t>(offset2bag.element_size()),
                       /*has_input=*/false, nullptr, bag_of_index_.For(context, offset2bag)});
      }
      bag_of_index_.Finish(context, offset2bag);
      sizes_.Finish(context, bag_size);
      if (SizeOf(bag_size, 0) > bags_) last_size_.Run(context, bag_size.Slice(0, bags_, INT64_MAX));
      if (maxima_) maxima_->Finish(context, max_indices);
      if (no_maxima_) no_maxima_->Run(context, max_indices);
    }

   private:
    std::int64_t bags_;
    RowMajorResult<Map> bag_of_index_, sizes_;
    ZeroFill<Map> last_size_;
    std::optional<RowMajorResult<Map>> maxima_;
    std::optional<ZeroFill<Map>> no_maxima_;
    typename Engines::Repeater repeater_;
  };

  Contiguous<Map> indices_;
  ContiguousOrNone<Map> offsets_, weights_;
  RowMajorResult<Map> result_;
  typename Engines::SegmentReducer reducer_;

  std::optional<Recorder> recorder_;
};

// The arguments of `EmbeddingBagDenseBackward` that its methods share.
struct BagGradient {
  const Tensor &grad, &indices, &offset2bag, &bag_size, &maximum_indices;
  const std::optional<Tensor>& per_sample_weights;
  std::int64_t padding;
  const Tensor& out;
};

// The gradient of a sum or a mean, for at least one index.
template <class Engines>
class BagSumGradient {
  using Map = typename Engines::Map;

 public:
  BagSumGradient(const BagGradient& call, bool is_mean, bool scale_grad_by_freq,
                 core::Workspace& workspace)
      : indices_(call.indices, workspace),
        bag_of_index_(call.offset2bag, workspace),
        weights_(call.per_sample_weights, math::AccumulateType(call.out.dtype()), workspace),
        result_(call.out, workspace),
        keys_(Vector(call.indices.numel(), IndexTypeFor(call.out.size(0)), call), workspace),
        order_(Vector(call.indices.numel(), IndexTypeFor(call.indices.numel()), call), workspace),
        offsets_(Vector(call.out.size(0) + 1, order_.view().dtype(), call), workspace),
        entries_(Vector(call.indices.numel(), call.offset2bag.dtype(), call), workspace),
        scales_(Vector(is_mean || call.per_sample_weights ? call.indices.numel() : 0,
                       math::AccumulateType(call.out.dtype()), call),
                workspace),
        first_position_(order_.view().Slice(0, 0, 1)) {
    if (is_mean) bag_sizes_.emplace(call.bag_size, workspace);
    workspace.Share(
        [&] {
          if (call.indices.numel() > 1)
            sorter_.emplace(SortProblemOf(keys_.view(), 0, &keys_.view(), &order_.view()),
                            workspace);
        },
        [&] {
          reducer_.emplace(
              base::SegmentLayout{.dtype = call.out.dtype(),
                                  .merge = scale_grad_by_freq ? Merge::kMean : Merge::kAdd,
                                  .count = SizeOf(call.out, 0),
                                  .length = SizeOf(call.indices, 0),
                                  .width = SizeOf(call.out, 1),
                                  .table_rows = SizeOf(call.grad, 0),
                                  .row_stride = call.grad.stride(0),
                                  .column_stride = call.grad.stride(1),
                                  .has_indices = true},
              workspace);
        });
  }

  void Run(const core::Context& context, const BagGradient& call) const {
    const auto given = [&](const Contiguous<Map>& dense, const Tensor& tensor) {
      return base::IntegerArray(dense.Of(context, tensor.data()), tensor.dtype());
    };
    const auto scratch = [&](const Temporary& temporary) {
      return base::IntegerArray(temporary.In(context).data(), temporary.view().dtype());
    };
    const base::BagInversion inversion{
        .count = SizeOf(call.indices, 0),
        .bags = SizeOf(call.grad, 0),
        .table_rows = SizeOf(call.out, 0),
        .padding = call.padding,
        .indices = given(indices_, call.indices),
        .bag_of_index = given(bag_of_index_, call.offset2bag),
        .bag_sizes = bag_sizes_ ? given(*bag_sizes_, call.bag_size) : base::IntegerArray(),
        .scale_type = scales_.view().dtype(),
        .weights = weights_.Of(context, call.per_sample_weights),
        .keys = scratch(keys_),
        .order = scratch(order_),
        .offsets = scratch(offsets_),
        .entries = scratch(entries_),
        .scales = scales_.In(context).data()};
    inverter_.WriteKeys(context, inversion);
    void* const keys = keys_.In(context).data();
    if (sorter_) {
      sorter_->Run(context, {keys, keys, order_.In(context).data()});
    } else {
      first_position_.Run(context, order_.In(context));
    }
    inverter_.WriteLists(context, inversion);
    reducer_->Run(context, {.segments = {base::Segments::Kind::kOffsets, inversion.offsets,
                                         inversion.table_rows, inversion.count, false},
                            .table = call.grad.data(),
                            .out = result_.For(context, call.out),
                            .indices = inversion.entries,
                            .weights = inversion.scales});
    result_.Finish(context, call.out);
  }

 private:
  static DataType IndexTypeFor(Tensor::Size largest) {
    return core::Fits32Bits(static_cast<std::int64_t>(largest) + 1) ? DataType::kInt32
                                                                    : DataType::kInt64;
  }
  static Tensor Vector(Tensor::Size size, DataType dtype, const BagGradient& call) {
    return {nullptr, {size}, dtype, call.out.device()};
  }

  Contiguous<Map> indices_, bag_of_index_;
  ContiguousOrNone<Map> weights_;
  RowMajorResult<Map> result_;
  Temporary keys_, order_, offsets_, entries_, scales_;
  ZeroFill<Map> first_position_;  // In place of the sort of one key.
  std::optional<Contiguous<Map>> bag_sizes_;
  typename Engines::BagInverter inverter_;
  std::optional<typename Engines::Sorter> sorter_;
  std::optional<typename Engines::SegmentReducer> reducer_;
};

// The gradient of a maximum, for a `grad` and an `out` that are not empty. An empty bag adds zeros
// to row 0.
template <class Engines>
class BagMaxGradient {
  using Map = typename Engines::Map;

 public:
  BagMaxGradient(const BagGradient& call, bool is_deterministic, core::Workspace& workspace)
      : has_rows_({nullptr, {call.grad.size(0), 1}, DataType::kBool, call.out.device()}, workspace),
        index_(core::RowMajorLike(call.maximum_indices), workspace),
        source_(core::RowMajorLike(call.grad), workspace),
        zero_({nullptr, {}, call.out.dtype(), call.out.device()}, workspace),
        test_sizes_(core::Layout::InOrder({call.grad.size(0)}, {{1}, call.bag_size.strides()})),
        mask_index_(
            core::Layout::Elementwise(index_.view(), {&has_rows_.view(), &call.maximum_indices})),
        mask_source_(core::Layout::Elementwise(source_.view(), {&has_rows_.view(), &call.grad})),
        write_zero_(zero_.view()),
        scatterer_(
            base::ScatterLayout::Elements({zero_.view().Expand(call.out.shape()), index_.view(),
                                           source_.view(), call.out, 0, Merge::kAdd}),
            is_deterministic, workspace) {}

  void Run(const core::Context& context, const BagGradient& call) const {
    const Tensor has_rows = has_rows_.In(context);
    const Tensor index = index_.In(context);
    const Tensor source = source_.In(context);
    test_sizes_.Copy(context, has_rows, call.bag_size);
    mask_index_.Select(context, index, has_rows, call.maximum_indices,
                       core::Operand::Immediate(0, index.dtype()));
    mask_source_.Select(context, source, has_rows, call.grad,
                        core::Operand::Immediate(0, source.dtype()));
    const Tensor zero = zero_.In(context);
    write_zero_.Run(context, zero);
    scatterer_.Run(context, {call.out.data(), zero.data(), index.data(), source.data()});
  }

 private:
  Temporary has_rows_, index_, source_, zero_;
  Map test_sizes_, mask_index_, mask_source_;
  ZeroFill<Map> write_zero_;
  typename Engines::Scatterer scatterer_;
};

template <class Engines>
class EmbeddingBagDenseBackward final : public core::WithWorkspace<ops::EmbeddingBagDenseBackward> {
 public:
  EmbeddingBagDenseBackward(const Tensor& grad, const Tensor& indices, const Tensor& offset2bag,
                            const Tensor& bag_size, const Tensor& maximum_indices,
                            std::int64_t num_weights, bool scale_grad_by_freq, std::int64_t mode,
                            const std::optional<Tensor>& per_sample_weights,
                            std::int64_t padding_idx, const Tensor& out)
      : WithWorkspace(grad, indices, offset2bag, bag_size, maximum_indices, num_weights,
                      scale_grad_by_freq, mode, per_sample_weights, padding_idx, out) {
    const BagGradient call{
        grad, indices, offset2bag, bag_size, maximum_indices, per_sample_weights, padding_idx, out};
    if (grad.size(0) == 0 || indices.numel() == 0 || (merge_ == Merge::kMax && out.numel() == 0)) {
      zero_.emplace(out);
    } else if (merge_ == Merge::kMax) {
      max_.emplace(call, config().deterministic(), workspace_);
    } else {
      sum_.emplace(call, merge_ == Merge::kMean, scale_grad_by_freq, workspace_);
    }
  }

  void operator()(const Tensor& grad, const Tensor& indices, const Tensor& offset2bag,
                  const Tensor& bag_size, const Tensor& maximum_indices,
                  std::int64_t /*num_weights*/, bool /*scale_grad_by_freq*/, std::int64_t /*mode*/,
                  const std::optional<Tensor>& per_sample_weights, std::int64_t padding_idx,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const BagGradient call{
        grad, indices, offset2bag, bag_size, maximum_indices, per_sample_weights, padding_idx, out};
    if (zero_) zero_->Run(context, out);
    if (max_) max_->Run(context, call);
    if (sum_) sum_->Run(context, call);
  }

 private:
  std::optional<ZeroFill<typename Engines::Map>> zero_;
  std::optional<BagMaxGradient<Engines>> max_;
  std::optional<BagSumGradient<Engines>> sum_;
};

}  // namespace infini::ops::inline triops_abi::lowering
