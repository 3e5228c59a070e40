#pragma once

// Each operator of the moe family is one run of an engine.

#include <cstdint>
#include <limits>
#include <optional>

#include "base/moe_align_block_size.h"
#include "base/moe_permute.h"
#include "base/moe_routing.h"
#include "base/moe_sum.h"
#include "infini/ops/registry.h"
#include "ops/moe/engine.h"
#include "ops/moe/operands.h"
#include "ops/row_major.h"

namespace infini::ops::inline triops_abi::lowering {

// What the three routers share.
template <class Engines>
class ExpertRouting {
  using Map = typename Engines::Map;

 public:
  struct Tensors {
    const Tensor& logits;
    const std::optional<Tensor>& bias;
    const std::optional<Tensor>& is_padding;
    const Tensor& weights;
    const Tensor& ids;
    const std::optional<Tensor>& token_expert_indices;
  };

  // `problem` has the attributes, and gets its sizes and dtypes from `tensors`.
  ExpertRouting(base::RoutingProblem problem, const Tensors& tensors, core::Workspace& workspace)
      : logits_(tensors.logits, workspace),
        bias_(tensors.bias, workspace),
        is_padding_(tensors.is_padding, workspace),
        weights_(tensors.weights, workspace),
        ids_(tensors.ids, workspace) {
    if (tensors.weights.numel() == 0) return;
    if (tensors.token_expert_indices) indices_.emplace(*tensors.token_expert_indices, workspace);
    problem.tokens = static_cast<std::int64_t>(tensors.logits.size(0));
    problem.experts = static_cast<unsigned>(tensors.logits.size(1));
    problem.k = static_cast<unsigned>(tensors.weights.size(1));
    problem.token_stride = logits_.stride(0);
    problem.dtype = tensors.logits.dtype();
    problem.bias_type = tensors.bias ? tensors.bias->dtype() : DataType::kFloat32;
    router_.emplace(problem, workspace);
  }

  void Run(const core::Context& context, const Tensors& tensors) const {
    if (!router_) return;
    void* const indices =
        indices_ ? indices_->For(context, *tensors.token_expert_indices) : nullptr;
    router_->Run(context,
                 {logits_.Of(context, tensors.logits),
                  bias_.Of(context, tensors.bias),
                  static_cast<const std::uint8_t*>(is_padding_.Of(context, tensors.is_padding)),
                  static_cast<float*>(weights_.For(context, tensors.weights)),
                  {ids_.For(context, tensors.ids), tensors.ids.dtype()},
                  static_cast<std::int32_t*>(indices)});
    weights_.Finish(context, tensors.weights);
    ids_.Finish(context, tensors.ids);
    if (indices_) indices_->Finish(context, *tensors.token_expert_indices);
  }

 private:
  ContiguousRows<Map> logits_;
  ContiguousOrNone<Map> bias_, is_padding_;
  RowMajorResult<Map> weights_, ids_;
  std::optional<RowMajorResult<Map>> indices_;
  std::optional<typename Engines::ExpertRouter> router_;
};

template <class Engines>
class TopkSoftmax final : public core::WithWorkspace<ops::TopkSoftmax> {
 public:
  TopkSoftmax(const Tensor& logits, const std::optional<Tensor>& bias,
              const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
              bool renormalize, const Tensor& weights, const Tensor& ids,
              const std::optional<Tensor>& indices)
      : WithWorkspace(logits, bias, is_padding, k, renormalize, weights, ids, indices),
        routing_({math::routing::Scoring::kSoftmax, renormalize},
                 {logits, bias, is_padding, weights, ids, indices}, workspace_) {}

  void operator()(const Tensor& logits, const std::optional<Tensor>& bias,
                  const std::optional<Tensor>& is_padding, std::optional<std::int64_t> /*k*/,
                  bool /*renormalize*/, const Tensor& weights, const Tensor& ids,
                  const std::optional<Tensor>& indices) const override {
    routing_.Run({kName, ids.device(), handle()},
                 {logits, bias, is_padding, weights, ids, indices});
  }

 private:
  ExpertRouting<Engines> routing_;
};

template <class Engines>
class TopkSigmoid final : public core::WithWorkspace<ops::TopkSigmoid> {
 public:
  TopkSigmoid(const Tensor& logits, const std::optional<Tensor>& bias,
              const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
              bool renormalize, double scale, const Tensor& weights, const Tensor& ids,
              const std::optional<Tensor>& indices)
      : WithWorkspace(logits, bias, is_padding, k, renormalize, scale, weights, ids, indices),
        routing_({math::routing::Scoring::kSigmoid, renormalize, static_cast<float>(scale)},
                 {logits, bias, is_padding, weights, ids, indices}, workspace_) {}

  void operator()(const Tensor& logits, const std::optional<Tensor>& bias,
                  const std::optional<Tensor>& is_padding, std::optional<std::int64_t> /*k*/,
                  bool /*renormalize*/, double /*scale*/, const Tensor& weights, const Tensor& ids,
                  const std::optional<Tensor>& indices) const override {
    routing_.Run({kName, ids.device(), handle()},
                 {logits, bias, is_padding, weights, ids, indices});
  }

 private:
  ExpertRouting<Engines> routing_;
};

template <class Engines>
class GroupedTopk final : public core::WithWorkspace<ops::GroupedTopk> {
  using Scoring = math::routing::Scoring;

 public:
  GroupedTopk(const Tensor& scores, const Tensor& bias, std::int64_t groups,
              std::int64_t kept_groups, std::int64_t k, bool renormalize, double scale,
              std::int64_t scoring_func, const Tensor& weights, const Tensor& ids)
      : WithWorkspace(scores, bias, groups, kept_groups, k, renormalize, scale, scoring_func,
                      weights, ids),
        routing_({.scoring = scoring_func == 1 ? Scoring::kSigmoid : Scoring::kNone,
                  .renormalize = renormalize,
                  .scale = static_cast<float>(scale),
                  .groups = static_cast<unsigned>(groups),
                  .kept_groups = static_cast<unsigned>(kept_groups),
                  .largest_logit = std::numeric_limits<float>::max()},
                 {scores, bias, std::nullopt, weights, ids, std::nullopt}, workspace_) {}

  void operator()(const Tensor& scores, const Tensor& bias, std::int64_t /*groups*/,
                  std::int64_t /*kept_groups*/, std::int64_t /*k*/, bool /*renormalize*/,
                  double /*scale*/, std::int64_t /*scoring_func*/, const Tensor& weights,
                  const Tensor& ids) const override {
    routing_.Run({kName, ids.device(), handle()},
                 {scores, bias, std::nullopt, weights, ids, std::nullopt});
  }

 private:
  ExpertRouting<Engines> routing_;
};

template <class Engines>
class MoeAlignBlockSize final : public core::WithWorkspace<ops::MoeAlignBlockSize> {
 public:
  MoeAlignBlockSize(const Tensor& ids, const std::optional<Tensor>& map, std::int64_t experts,
                    std::int64_t block_size, const Tensor& sorted, const Tensor& block_experts,
                    const Tensor& total)
      : WithWorkspace(ids, map, experts, block_size, sorted, block_experts, total),
        ids_(ids, map, experts, workspace_),
        sorted_(sorted, workspace_),
        block_experts_(block_experts, workspace_),
        partitioner_(base::PartitionProblem{static_cast<std::int64_t>(ids.numel()), experts,
                                            block_size, static_cast<std::int64_t>(sorted.numel()),
                                            static_cast<std::int64_t>(block_experts.numel())},
                     workspace_) {}

  void operator()(const Tensor& ids, const std::optional<Tensor>& map, std::int64_t /*experts*/,
                  std::int64_t /*block_size*/, const Tensor& sorted, const Tensor& block_experts,
                  const Tensor& total) const override {
    const core::Context context(kName, total.device(), handle());
    partitioner_.Run(
        context,
        {.ids = ids_.Of(context, ids, map),
         .sorted = static_cast<std::int32_t*>(sorted_.For(context, sorted)),
         .block_experts = static_cast<std::int32_t*>(block_experts_.For(context, block_experts)),
         .total = static_cast<std::int32_t*>(total.data())});
    sorted_.Finish(context, sorted);
    block_experts_.Finish(context, block_experts);
  }

 private:
  SlotIdsInput<typename Engines::Map> ids_;
  RowMajorResult<typename Engines::Map> sorted_, block_experts_;
  typename Engines::Partitioner partitioner_;
};

template <class Engines>
class MoePermute final : public core::WithWorkspace<ops::MoePermute> {
 public:
  MoePermute(const Tensor& input, const Tensor& ids, std::int64_t experts, const Tensor& rows,
             const Tensor& offsets, const Tensor& inverse)
      : WithWorkspace(input, ids, experts, rows, offsets, inverse),
        input_(input, workspace_),
        ids_(ids, std::nullopt, experts, workspace_),
        rows_(rows, workspace_),
        offsets_(offsets, workspace_),
        inverse_(inverse, workspace_),
        permuter_(
            base::PermuteProblem{
                static_cast<std::int64_t>(ids.size(0)), static_cast<std::int64_t>(ids.size(1)),
                experts, static_cast<std::int64_t>(input.size(1) * input.element_size()),
                input_.stride(0) * static_cast<std::int64_t>(input.element_size())},
            workspace_) {}

  void operator()(const Tensor& input, const Tensor& ids, std::int64_t /*experts*/,
                  const Tensor& rows, const Tensor& offsets, const Tensor& inverse) const override {
    const core::Context context(kName, offsets.device(), handle());
    const base::PartitionProblem::Data partition{
        .ids = ids_.Of(context, ids),
        .offsets = static_cast<std::int32_t*>(offsets_.For(context, offsets)),
        .inverse = static_cast<std::int32_t*>(inverse_.For(context, inverse))};
    permuter_.Run(context, {partition, input_.Of(context, input), rows_.For(context, rows)});
    rows_.Finish(context, rows);
    offsets_.Finish(context, offsets);
    inverse_.Finish(context, inverse);
  }

 private:
  ContiguousRows<typename Engines::Map> input_;
  SlotIdsInput<typename Engines::Map> ids_;
  RowMajorResult<typename Engines::Map> rows_, offsets_, inverse_;
  typename Engines::Permuter permuter_;
};

// What `MoeUnpermute` and `MoeSum` share. The ids choose among `rows` if that is a matrix.
template <class Engines>
class ExpertCombination {
  using Map = typename Engines::Map;

 public:
  struct Tensors {
    const Tensor& rows;
    const std::optional<Tensor>& ids;
    const std::optional<Tensor>& map;
    const std::optional<Tensor>& weights;
    const Tensor& out;
  };

  ExpertCombination(const Tensors& tensors, Tensor::Size id_limit, core::Workspace& workspace)
      : rows_(tensors.rows, workspace),
        ids_(tensors.ids, tensors.map, static_cast<std::int64_t>(id_limit), workspace),
        weights_(tensors.weights, workspace),
        out_(tensors.out, workspace) {
    const Tensor& out = tensors.out;
    if (out.size(0) == 0) return;
    const bool ids_are_rows = tensors.rows.ndim() == 2;
    combiner_.emplace(
        base::CombineProblem{
            .tokens = static_cast<std::int64_t>(out.size(0)),
            .k = static_cast<std::int64_t>((ids_are_rows ? *tensors.ids : tensors.rows).size(1)),
            .width = static_cast<std::int64_t>(out.size(1)),
            .token_stride = ids_are_rows ? 0 : rows_.stride(0),
            .row_stride = rows_.stride(ids_are_rows ? 0 : 1),
            .ids_are_rows = ids_are_rows,
            .dtype = out.dtype(),
            .weight_type = tensors.weights ? tensors.weights->dtype() : out.dtype()},
        workspace);
  }

  void Run(const core::Context& context, const Tensors& tensors) const {
    if (!combiner_) return;
    combiner_->Run(context,
                   {rows_.Of(context, tensors.rows), ids_.Of(context, tensors.ids, tensors.map),
                    weights_.Of(context, tensors.weights), out_.For(context, tensors.out)});
    out_.Finish(context, tensors.out);
  }

 private:
  ContiguousRows<Map> rows_;
  SlotIdsInput<Map> ids_;
  ContiguousOrNone<Map> weights_;
  RowMajorResult<Map> out_;
  std::optional<typename Engines::Combiner> combiner_;
};

template <class Engines>
class MoeUnpermute final : public core::WithWorkspace<ops::MoeUnpermute> {
 public:
  MoeUnpermute(const Tensor& rows, const Tensor& inverse, const Tensor& weights, const Tensor& out)
      : WithWorkspace(rows, inverse, weights, out),
        combination_({rows, inverse, std::nullopt, weights, out}, rows.size(0), workspace_) {}

  void operator()(const Tensor& rows, const Tensor& inverse, const Tensor& weights,
                  const Tensor& out) const override {
    combination_.Run({kName, out.device(), handle()}, {rows, inverse, std::nullopt, weights, out});
  }

 private:
  ExpertCombination<Engines> combination_;
};

template <class Engines>
class MoeSum final : public core::WithWorkspace<ops::MoeSum> {
 public:
  MoeSum(const Tensor& input, const std::optional<Tensor>& ids, const std::optional<Tensor>& map,
         const Tensor& out)
      : WithWorkspace(input, ids, map, out),
        combination_({input, ids, map, std::nullopt, out}, map ? map->numel() : INT32_MAX,
                     workspace_) {}

  void operator()(const Tensor& input, const std::optional<Tensor>& ids,
                  const std::optional<Tensor>& map, const Tensor& out) const override {
    combination_.Run({kName, out.device(), handle()}, {input, ids, map, std::nullopt, out});
  }

 private:
  ExpertCombination<Engines> combination_;
};

template <class Engines>
void AddMoe(Registry& registry, Device::Type type) {
  registry.Add<ops::TopkSoftmax, TopkSoftmax<Engines>>(type);
  registry.Add<ops::TopkSigmoid, TopkSigmoid<Engines>>(type);
  registry.Add<ops::GroupedTopk, GroupedTopk<Engines>>(type);
  registry.Add<ops::MoeAlignBlockSize, MoeAlignBlockSize<Engines>>(type);
  registry.Add<ops::MoePermute, MoePermute<Engines>>(type);
  registry.Add<ops::MoeUnpermute, MoeUnpermute<Engines>>(type);
  registry.Add<ops::MoeSum, MoeSum<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
