#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MoeAlignBlockSize;

template <>
struct Schema<MoeAlignBlockSize> {
  static constexpr const char* kName = "moe_align_block_size";
  static constexpr const char* kDoc =
      "The flat positions of `topk_ids` by expert, in stable order. Each expert's are padded to "
      "whole blocks with the number of ids. It also gives each block's expert, and the padded "
      "total. An id of -1 is left out.";
  static constexpr char kTopkIds[] = "topk_ids";
  static constexpr char kExpertMap[] = "expert_map";
  static constexpr char kNumExperts[] = "num_experts";
  static constexpr char kBlockSize[] = "block_size";
  static constexpr char kSortedTokenIds[] = "sorted_token_ids";
  static constexpr char kExpertIds[] = "expert_ids";
  static constexpr char kNumTokensPostPad[] = "num_tokens_post_pad";
  using Forms = FormList<Form<In<kTopkIds>, Default<InOrNone<kExpertMap>>,
                              MovedTo<1, Integer<kNumExperts>>, MovedTo<2, Integer<kBlockSize>>,
                              Out<kSortedTokenIds>, Out<kExpertIds>, Out<kNumTokensPostPad>>>;
};

// `topk_ids` is [tokens, k], and `expert_map` has an entry for each expert. Both are int32 or
// int64. An id is replaced by its entry in the map, which is -1 for an expert on another rank. Any
// other id or used entry outside the experts is bad data, which a GPU leaves out.
//
// The outputs are int32 vectors, of which the first two may be longer than `InferOutput` says.
// Beyond the total, `sorted_token_ids` holds padding and `expert_ids` holds -1.
class MoeAlignBlockSize : public Operator<MoeAlignBlockSize> {
 public:
  MoeAlignBlockSize(const Tensor& topk_ids, const std::optional<Tensor>& expert_map,
                    std::int64_t num_experts, std::int64_t block_size,
                    const Tensor& sorted_token_ids, const Tensor& expert_ids,
                    const Tensor& num_tokens_post_pad);

  // Sizes that suffice for any ids.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& topk_ids, Unread expert_map,
                                               std::int64_t num_experts, std::int64_t block_size);

  virtual void operator()(const Tensor& topk_ids, const std::optional<Tensor>& expert_map,
                          std::int64_t num_experts, std::int64_t block_size,
                          const Tensor& sorted_token_ids, const Tensor& expert_ids,
                          const Tensor& num_tokens_post_pad) const = 0;
};

}  // namespace infini::ops::inline triops_abi
