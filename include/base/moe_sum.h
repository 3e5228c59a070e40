#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MoeSum;

template <>
struct Schema<MoeSum> {
  static constexpr const char* kName = "moe_sum";
  static constexpr const char* kDoc =
      "The sum of a [tokens, k, width] tensor over its middle dimension, in that order.";
  static constexpr char kTopkIds[] = "topk_ids";
  static constexpr char kExpertMap[] = "expert_map";
  using Forms = FormList<
      Shorthand<In<arg::kInput>, Out<arg::kOut>>,
      CppOnly<Form<In<arg::kInput>, InOrNone<kTopkIds>, InOrNone<kExpertMap>, Out<arg::kOut>>>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& out) {
    next(input, std::optional<Tensor>(), std::optional<Tensor>(), out);
  }
};

// `input` has a float dtype. With `topk_ids` and `expert_map` as in `MoeAlignBlockSize`, it does
// not read the rows which that leaves out. For a bad id, a GPU makes the token's result NaN.
class MoeSum : public Operator<MoeSum> {
 public:
  MoeSum(const Tensor& input, const std::optional<Tensor>& topk_ids,
         const std::optional<Tensor>& expert_map, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread topk_ids = {}, Unread expert_map = {});

  virtual void operator()(const Tensor& input, const std::optional<Tensor>& topk_ids,
                          const std::optional<Tensor>& expert_map, const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
