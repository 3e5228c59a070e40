#pragma once

// `Index`, `IndexPut` and the embeddings. Integer indices go to integer_access.h. A mask that is
// the only index goes to the compaction engine, or to a select. Other masks become integer indices
// first (mask_lists.h).

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>

#include "base/embedding.h"
#include "base/index.h"
#include "base/index_put.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/elementwise/pointwise_map.h"
#include "ops/mask/lowering.h"
#include "ops/subscript/integer_access.h"
#include "ops/subscript/mask_lists.h"

namespace infini::ops::inline triops_abi::lowering {

// If a mask has too few true elements, its list of positions is padded with this index. It is out
// of range, so nothing is accessed.
inline constexpr std::int64_t kBadIndex = std::numeric_limits<std::int64_t>::max();

template <class Engines>
class Index final : public core::WithWorkspace<ops::Index> {
 public:
  Index(const Tensor& input, const IndexList& indices, const Tensor& out, const Sizing& sizing)
      : WithWorkspace(input, indices, out, sizing) {
    if (subscript_.masks == 0) {
      read_.emplace(kName, input_, indices_, /*wraps=*/true, out_, workspace_);
      return;
    }
    if (subscript_.IsLoneMask()) lone_.emplace(subscript_, input_, indices_);
    if (lone_ && lone_->selects_rows) {
      PlanCompaction();
    } else if (allocates_) {
      lists_.emplace(input_, indices_, std::nullopt, workspace_);
      spare_ = workspace_;
      if (!lone_ || lists_->table().ndim() > subscript_.kept.size() + 1) ReserveLinearIndex();
    } else {
      lists_.emplace(input_, indices_, out_.shape()[subscript_.LengthDim()], workspace_);
      read_.emplace(kName, lists_->table(), lists_->Layouts(indices_), /*wraps=*/true, out_,
                    workspace_);
    }
  }

  void operator()(const Tensor& input, const IndexList& indices, const Tensor& out,
                  const Sizing& sizing) const override {
    const core::Context context(kName, out.device(), handle());
    if (select_) return Compact(context, input, indices[lone_->entry].value(), out, sizing);
    if (lists_) {
      return allocates_ ? ReadCounted(context, input, indices, out, sizing)
                        : ReadPadded(context, input, indices, out, sizing);
    }
    if (!allocates_) return read_->Run(context, input.data(), indices, out);
    const auto size = static_cast<std::int64_t>(out.ndim() == 0 ? 0 : out.shape()[0]);
    read_->Run(context, input.data(), indices, sizing.Allocate(kName, out, size));
  }

 private:
  // A chunk of this many positions is large enough to hide the cost of its launches.
  static constexpr double kPositionsPerChunk = 1 << 22;

  Tensor Flat(const Tensor& out) const {
    return {out.data(), {out.numel()}, out.dtype(), out.device(), {out_stride_}};
  }

  // The engine writes a vector, so an `out` that no single stride walks is staged.
  void PlanCompaction() {
    if (core::Layout::InOrder(out_).rank() > 1) {
      staged_.emplace(core::RowMajorLike(out_), workspace_);
      stage_.emplace(core::Layout::Elementwise(staged_->view(), {&out_}));
      unstage_.emplace(core::Layout::Elementwise(out_, {&staged_->view()}));
    } else {
      out_stride_ = core::Layout::InOrder(out_).inner().strides[0];
    }
    const auto layout = base::MaskedLayout::Of(input_, lone_->aligned, nullptr);
    rows_per_flag_ = layout.span / lone_->row_size;
    compactor_.emplace(layout.flags, workspace_);
    select_.emplace(layout, Flat(out_));
  }

  void Compact(const core::Context& context, const Tensor& input, const Tensor& mask,
               const Tensor& out, const Sizing& sizing) const {
    const std::size_t dim = subscript_.LengthDim();
    if (!allocates_) {
      const base::CountCheck check = CountCheckOf(sizing, rows_per_flag_, out.shape()[dim]);
      const auto ranks = compactor_->Rank(context, mask.data(), check);
      if (!staged_) return select_->Run(context, ranks, input, Flat(out));
      const Tensor staged = staged_->In(context);
      stage_->Copy(context, staged, out);
      select_->Run(context, ranks, input, Flat(staged));
      return unstage_->Copy(context, out, staged);
    }
    const auto [ranks, count] = compactor_->RankAndCount(context, mask.data());
    const Tensor sized =
        sizing.Allocate(kName, out, count * rows_per_flag_, static_cast<std::int64_t>(dim));
    select_->Run(context, ranks, input, Flat(sized));
  }

  // With a capacity, the rows beyond the count repeat the first element under the mask.
  void ReadPadded(const core::Context& context, const Tensor& input, const IndexList& indices,
                  const Tensor& out, const Sizing& sizing) const {
    const base::CountCheck check = CountCheckOf(sizing, 1, out.shape()[subscript_.LengthDim()]);
    const IndexList listed = lists_->Padded(context, indices, check, sizing.count ? 0 : kBadIndex);
    if (!sizing.count || input.numel() > 0) read_->Run(context, input.data(), listed, out);
  }

  // The upper bound of the indices' broadcast shape may be far larger than the input and the
  // result, as in `x[rows[:, None], mask]`. So a large one is read in chunks along its last
  // dimension.
  void ReserveLinearIndex() {
    TensorSpec linear{subscript_.block, DataType::kInt64};
    Tensor::Size& length = linear.shape.back();
    const auto others = std::accumulate(linear.shape.begin(), &length, 1.0, std::multiplies());
    if (subscript_.integers > 0 && subscript_.is_sized_by_data) {
      chunk_length_ =
          static_cast<std::int64_t>(std::ceil(kPositionsPerChunk / std::max(others, 1.0)));
      length = std::min(length, static_cast<Tensor::Size>(chunk_length_));
    }
    workspace_.Reserve<char>(static_cast<std::int64_t>(linear.size_in_bytes()));
  }

  // The lengths are known only now, so the read is planned in the call.
  void ReadCounted(const core::Context& context, const Tensor& input, const IndexList& indices,
                   const Tensor& bound, const Sizing& sizing) const {
    const IndexList listed = lists_->Counted(context, indices);
    const auto length =
        static_cast<std::int64_t>(base::Subscript(kName, lists_->table(), listed).block.back());
    const auto dim = static_cast<std::int64_t>(subscript_.LengthDim());
    const Tensor out = sizing.Allocate(kName, bound, length, dim);
    // Even an empty result has one chunk, which checks the indices.
    for (std::int64_t begin = 0; begin == 0 || begin < length; begin += chunk_length_) {
      const auto cut = [&](const Tensor& tensor, std::int64_t along) {
        return length <= chunk_length_ ? tensor : tensor.Slice(along, begin, begin + chunk_length_);
      };
      IndexList chunk = listed;
      for (std::optional<Tensor>& index : chunk) {
        if (index && index->ndim() > 0 && index->size(-1) > 1) index = cut(*index, -1);
      }
      core::Workspace spare = spare_;
      IntegerRead<Engines>(kName, lists_->table(), chunk, /*wraps=*/true, cut(out, dim), spare)
          .Run(context, input.data(), chunk, cut(out, dim));
    }
  }

  base::Subscript subscript_{kName, input_, indices_};
  std::optional<IntegerRead<Engines>> read_;
  std::optional<MaskLists<Engines>> lists_;
  core::Workspace spare_;  // Reserves what `ReadCounted` may use.
  std::int64_t chunk_length_ = std::numeric_limits<std::int64_t>::max();

  std::optional<base::LoneMask> lone_;
  std::optional<typename Engines::Compactor> compactor_;
  std::optional<typename Engines::Compactor::Select> select_;
  std::int64_t rows_per_flag_ = 1;  // More if the mask is itself broadcast.
  std::int64_t out_stride_ = 1;
  std::optional<Temporary> staged_;
  std::optional<typename Engines::Map> stage_, unstage_;
};

template <class Engines>
class IndexPut final : public core::WithWorkspace<ops::IndexPut> {
 public:
  IndexPut(const Tensor& input, const IndexList& indices, const Tensor& values, bool accumulate,
           const Tensor& out)
      : WithWorkspace(input, indices, values, accumulate, out) {
    const base::Subscript subscript(kName, input_, indices_);
    if (subscript.masks == 0) {
      PlanWrite(out_, indices_);
      return;
    }
    length_ = subscript.is_sized_by_data ? subscript.LengthOf(values_) : subscript.block.back();
    if (subscript.IsLoneMask()) lone_.emplace(subscript, input_, indices_);
    if (!length_) {
      PlanSelect(subscript);
    } else if (lone_ && lone_->selects_rows && !accumulate) {
      PlanMaskedScatter(subscript);
    } else {
      lists_.emplace(out_, indices_, length_, workspace_);
      PlanWrite(lists_->table(), lists_->Layouts(indices_));
    }
  }

  void operator()(const Tensor& input, const IndexList& indices, const Tensor& values,
                  bool /*accumulate*/, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    if (select_) return Select(context, input, indices[lone_->entry].value(), values, out);
    if (!length_) return write_->Run(context, input, indices, values, out);
    const auto check =
        base::CountCheck::Matches(rows_per_flag_, static_cast<std::int64_t>(*length_));
    if (lists_) {
      return write_->Run(context, input, lists_->Padded(context, indices, check, kBadIndex), values,
                         out);
    }
    const auto ranks = compactor_->Rank(context, indices[lone_->entry].value().data(), check);
    masked_scatter_->Run(context, ranks, input, broadcast_values_.WithData(values.data()), out);
  }

 private:
  void PlanWrite(const Tensor& table, const IndexList& indices) {
    const typename IntegerWrite<Engines>::Options options{
        accumulate_ ? Merge::kAdd : Merge::kReplace, /*wraps=*/true, config().deterministic()};
    write_.emplace(kName, table, indices, values_, core::Layout::Elementwise(out_, {&input_}),
                   options, workspace_);
  }

  // Each true element takes the next row of `values`, as in `MaskedScatter`.
  void PlanMaskedScatter(const base::Subscript& subscript) {
    Tensor::Shape selection = subscript.selection;
    selection[subscript.LengthDim()] = length_.value();
    broadcast_values_ = values_.Expand(selection);
    const auto layout = base::MaskedLayout::Of(input_, lone_->aligned, &out_);
    rows_per_flag_ = layout.span / lone_->row_size;
    compactor_.emplace(layout.flags, workspace_);
    masked_scatter_.emplace(layout, input_, broadcast_values_, out_, workspace_);
  }

  // All true elements take the same `values`, so this is `where`, and needs no ranks.
  void PlanSelect(const base::Subscript& subscript) {
    const Tensor::Strides own = core::BroadcastStrides(values_, subscript.selection.size());
    Tensor::Strides strides(input_.ndim());
    for (std::size_t i = 0; i < subscript.kept.size(); ++i)
      strides[subscript.kept[i]] = own[subscript.DimOfKept(i)];
    if (values_.ndim() > 0)
      broadcast_values_ = {nullptr, input_.shape(), values_.dtype(), values_.device(), strides};
    if (accumulate_) {
      sums_.emplace(core::RowMajorLike(out_), workspace_);
      const detail::PointwiseRule rule{kName, detail::Dtypes::kAll, {arg::kInput, arg::kValues}};
      add_.emplace(detail::Pointwise{rule, {input_, broadcast_values_}, sums_->view()});
    }
    select_.emplace(core::Layout::Elementwise(
        out_, {&lone_->aligned, accumulate_ ? &sums_->view() : &broadcast_values_, &input_}));
  }

  void Select(const core::Context& context, const Tensor& input, const Tensor& mask,
              const Tensor& values, const Tensor& out) const {
    Tensor chosen = broadcast_values_.WithData(values.data());
    if (add_) {
      const Tensor sums = sums_->In(context);
      add_->Run(handle(), base::kFunction<math::fn::Add>, {input, chosen}, sums, 1);
      chosen = sums;
    }
    select_->Select(context, out, core::InputOperand(mask, DataType::kBool),
                    core::InputOperand(chosen, out.dtype()),
                    core::InputOperand(input, out.dtype()));
  }

  std::optional<IntegerWrite<Engines>> write_;
  std::optional<MaskLists<Engines>> lists_;
  std::optional<std::size_t> length_;  // How many true elements each mask must have.
  std::optional<base::LoneMask> lone_;
  Tensor broadcast_values_ = values_;  // The values, broadcast for `masked_scatter_` or `select_`.

  std::optional<typename Engines::Compactor> compactor_;
  std::optional<typename Engines::Compactor::Scatter> masked_scatter_;
  std::int64_t rows_per_flag_ = 1;

  std::optional<typename Engines::Map> select_;
  std::optional<Temporary> sums_;
  std::optional<PointwiseMap<Engines>> add_;
};

template <class Engines>
class Embedding final : public core::WithWorkspace<ops::Embedding> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& weight, const Tensor& out) const override {
    read_.Run({kName, out.device(), handle()}, weight.data(), input, out);
  }

 private:
  IntegerRead<Engines> read_{kName, weight_, {input_}, /*wraps=*/false, out_, workspace_};
};

// Accumulates into zeros, and then clears the padding row.
template <class Engines>
class EmbeddingDenseBackward final : public core::WithWorkspace<ops::EmbeddingDenseBackward> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& grad_output, const Tensor& indices, std::int64_t num_weights,
                  std::int64_t padding_idx, bool /*scale_grad_by_freq*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto zero = core::Operand::Immediate(0, out.dtype());
    write_.Run(context, zero, indices, grad_output, out);
    if (padding_idx >= 0 && padding_idx < num_weights)
      clear_row_.Copy(context, out.Select(0, padding_idx), zero);
  }

 private:
  IntegerWrite<Engines> write_{
      kName,
      out_,
      {indices_},
      grad_output_,
      core::Layout::Elementwise(out_, {}),
      {scale_grad_by_freq_ ? Merge::kMean : Merge::kAdd, /*wraps=*/false, config().deterministic()},
      workspace_};
  typename Engines::Map clear_row_{core::Layout::InOrder({out_.size(1)}, {{out_.stride(1)}})};
};

template <class Engines>
void AddSubscript(Registry& registry, Device::Type type) {
  registry.Add<ops::Index, Index<Engines>>(type);
  registry.Add<ops::IndexPut, IndexPut<Engines>>(type);
  registry.Add<ops::Embedding, Embedding<Engines>>(type);
  registry.Add<ops::EmbeddingDenseBackward, EmbeddingDenseBackward<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
