#pragma once

// The routers of a mixture of experts. Each takes float32, float16 or bfloat16 logits of the shape
// [tokens, experts], and gives each token's best `k` experts with their float32 weights: the best
// first, and of ties the lowest id. A token's ids are always distinct and in range. A logit that is
// NaN or -inf ranks last and has the weight 0. With `renormalize`, a token's weights are divided by
// their sum, unless that is 0.

#include <array>
#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class TopkSoftmax;
class TopkSigmoid;
class GroupedTopk;

// What the schemas of the routers share.
struct RouterSchema {
  static constexpr char kGatingOutput[] = "gating_output";
  static constexpr char kBias[] = "bias";
  static constexpr char kIsPadding[] = "is_padding";
  static constexpr char kRenormalize[] = "renormalize";
  static constexpr char kScale[] = "routed_scaling_factor";
  static constexpr char kWeights[] = "weights";
  static constexpr char kIds[] = "ids";
  static constexpr char kTopkWeights[] = "topk_weights";
  static constexpr char kTopkIndices[] = "topk_indices";
  static constexpr char kTokenExpertIndices[] = "token_expert_indices";

  using TensorOrNone = std::optional<Tensor>;
  using IntegerOrNone = std::optional<std::int64_t>;
  using WithK = Shorthand<In<kGatingOutput>, Integer<arg::kK>, Default<Flag<kRenormalize>, false>,
                          Out<kWeights>, Out<kIds>>;
};

template <>
struct Schema<TopkSoftmax> : RouterSchema {
  static constexpr const char* kName = "topk_softmax";
  static constexpr const char* kDoc =
      "Each token's `k` best experts, weighted by the softmax of its logits. The best comes first, "
      "and of ties the lowest id.";
  using Forms =
      FormList<WithK, CppOnly<Shorthand<In<kGatingOutput>, InOrNone<kBias>, InOrNone<kIsPadding>,
                                        Flag<kRenormalize>, Out<kTopkWeights>, Out<kTopkIndices>,
                                        Out<kTokenExpertIndices>>>>;

  static void Forward(const auto& next, const Tensor& logits, std::int64_t k, bool renormalize,
                      const Tensor& weights, const Tensor& ids) {
    next(logits, TensorOrNone(), TensorOrNone(), IntegerOrNone(k), renormalize, weights, ids,
         TensorOrNone());
  }

  static void Forward(const auto& next, const Tensor& logits, const TensorOrNone& bias,
                      const TensorOrNone& is_padding, bool renormalize, const Tensor& weights,
                      const Tensor& ids, const Tensor& token_expert_indices) {
    next(logits, bias, is_padding, IntegerOrNone(), renormalize, weights, ids,
         TensorOrNone(token_expert_indices));
  }
};

// Experts are picked by their score plus `bias`, and weighted by the score alone. Without `k`, the
// outputs tell it. `ids` is int32, uint32 or int64, and is -1 for a token whose `is_padding` is
// set. Element [t, j] of the int32 `token_expert_indices` is j * tokens + t.
class TopkSoftmax : public Operator<TopkSoftmax> {
 public:
  TopkSoftmax(const Tensor& gating_output, const std::optional<Tensor>& bias,
              const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
              bool renormalize, const Tensor& weights, const Tensor& ids,
              const std::optional<Tensor>& token_expert_indices);

  static TensorSpecPair InferOutput(const Tensor& gating_output, std::int64_t k,
                                    Unread renormalize = {});
  // The upper bounds: as if all experts were picked.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& gating_output, Unread bias,
                                               Unread is_padding, Unread renormalize);

  virtual void operator()(const Tensor& gating_output, const std::optional<Tensor>& bias,
                          const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
                          bool renormalize, const Tensor& weights, const Tensor& ids,
                          const std::optional<Tensor>& token_expert_indices) const = 0;
};

template <>
struct Schema<TopkSigmoid> : RouterSchema {
  static constexpr const char* kName = "topk_sigmoid";
  static constexpr const char* kDoc =
      "Each token's `k` best experts, weighted by the sigmoid of their logits. The best comes "
      "first, and of ties the lowest id.";
  static constexpr char kCorrectionBias[] = "e_score_correction_bias";
  static constexpr char kTopkIds[] = "topk_ids";
  using Forms =
      FormList<WithK,
               CppOnly<Shorthand<In<kGatingOutput>, InOrNone<kCorrectionBias>, InOrNone<kIsPadding>,
                                 Flag<kRenormalize>, Attribute<kScale, double>, Out<kTopkWeights>,
                                 Out<kTopkIds>, Out<kTokenExpertIndices>>>>;

  static void Forward(const auto& next, const Tensor& logits, std::int64_t k, bool renormalize,
                      const Tensor& weights, const Tensor& ids) {
    next(logits, TensorOrNone(), TensorOrNone(), IntegerOrNone(k), renormalize, 1.0, weights, ids,
         TensorOrNone());
  }

  static void Forward(const auto& next, const Tensor& logits, const TensorOrNone& bias,
                      const TensorOrNone& is_padding, bool renormalize, double scale,
                      const Tensor& weights, const Tensor& ids,
                      const Tensor& token_expert_indices) {
    next(logits, bias, is_padding, IntegerOrNone(), renormalize, scale, weights, ids,
         TensorOrNone(token_expert_indices));
  }
};

// As `TopkSoftmax`. The weights are multiplied by `routed_scaling_factor` at the end.
class TopkSigmoid : public Operator<TopkSigmoid> {
 public:
  TopkSigmoid(const Tensor& gating_output, const std::optional<Tensor>& bias,
              const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
              bool renormalize, double routed_scaling_factor, const Tensor& weights,
              const Tensor& ids, const std::optional<Tensor>& token_expert_indices);

  static TensorSpecPair InferOutput(const Tensor& gating_output, std::int64_t k,
                                    Unread renormalize = {});
  // The upper bounds: as if all experts were picked.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& gating_output, Unread bias,
                                               Unread is_padding, Unread renormalize,
                                               Unread routed_scaling_factor);

  virtual void operator()(const Tensor& gating_output, const std::optional<Tensor>& bias,
                          const std::optional<Tensor>& is_padding, std::optional<std::int64_t> k,
                          bool renormalize, double routed_scaling_factor, const Tensor& weights,
                          const Tensor& ids,
                          const std::optional<Tensor>& token_expert_indices) const = 0;
};

template <>
struct Schema<GroupedTopk> : RouterSchema {
  static constexpr const char* kName = "grouped_topk";
  static constexpr const char* kDoc =
      "Each token's `topk` best experts within its `topk_group` best groups, as in DeepSeek-V3. "
      "Experts rank by score plus `bias`, and groups by the sum of their best two. The weights are "
      "the scores alone. A `scoring_func` of 1 takes their sigmoid first.";
  static constexpr char kScores[] = "scores";
  static constexpr char kNumExpertGroup[] = "num_expert_group";
  static constexpr char kTopkGroup[] = "topk_group";
  static constexpr char kTopk[] = "topk";
  static constexpr char kScoringFunc[] = "scoring_func";
  using Forms =
      FormList<Form<In<kScores>, In<kBias>, Integer<kNumExpertGroup>, Integer<kTopkGroup>,
                    Integer<kTopk>, Flag<kRenormalize>, Default<Attribute<kScale, double>, 1>,
                    Default<Integer<kScoringFunc>, 0>, Out<kWeights>, Out<kIds>>>;
};

// The experts form `num_expert_group` consecutive groups of equal size, which is at least 2. Of
// tied groups, the lowest is kept. A score of +inf ranks last too. `ids` is as in `TopkSoftmax`.
class GroupedTopk : public Operator<GroupedTopk> {
 public:
  GroupedTopk(const Tensor& scores, const Tensor& bias, std::int64_t num_expert_group,
              std::int64_t topk_group, std::int64_t topk, bool renormalize,
              double routed_scaling_factor, std::int64_t scoring_func, const Tensor& weights,
              const Tensor& ids);

  static TensorSpecPair InferOutput(const Tensor& scores, Unread bias, Unread num_expert_group,
                                    Unread topk_group, std::int64_t topk, Unread renormalize,
                                    Unread routed_scaling_factor = {}, Unread scoring_func = {});

  virtual void operator()(const Tensor& scores, const Tensor& bias, std::int64_t num_expert_group,
                          std::int64_t topk_group, std::int64_t topk, bool renormalize,
                          double routed_scaling_factor, std::int64_t scoring_func,
                          const Tensor& weights, const Tensor& ids) const = 0;
};

}  // namespace infini::ops::inline triops_abi
