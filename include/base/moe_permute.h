#pragma once

#include <array>
#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class MoePermute;
class MoeUnpermute;

template <>
struct Schema<MoePermute> {
  static constexpr const char* kName = "moe_permute";
  static constexpr const char* kDoc =
      "A copy of each token's row for each of its experts, sorted by expert in stable order. "
      "Expert `e` has the rows from `offsets[e]` up to `offsets[e + 1]`, and `inverse` tells where "
      "each copy went. An id of -1 is left out.";
  static constexpr char kTopkIds[] = "topk_ids";
  static constexpr char kNumExperts[] = "num_experts";
  static constexpr char kRows[] = "rows";
  static constexpr char kOffsets[] = "offsets";
  static constexpr char kInverse[] = "inverse";
  using Forms = FormList<Form<In<arg::kInput>, In<kTopkIds>, Integer<kNumExperts>, Out<kRows>,
                              Out<kOffsets>, Out<kInverse>>>;
};

// `input` is [tokens, width] of any dtype, and `topk_ids` is [tokens, k] of int32 or int64. `rows`
// is [tokens * k, width], and is zero beyond the last offset. `offsets` and `inverse` are int32,
// and `inverse` is -1 where the id is. Any other id outside the experts is bad data, which a GPU
// treats like -1.
class MoePermute : public Operator<MoePermute> {
 public:
  MoePermute(const Tensor& input, const Tensor& topk_ids, std::int64_t num_experts,
             const Tensor& rows, const Tensor& offsets, const Tensor& inverse);

  static std::array<TensorSpec, 3> InferOutput(const Tensor& input, const Tensor& topk_ids,
                                               std::int64_t num_experts);

  virtual void operator()(const Tensor& input, const Tensor& topk_ids, std::int64_t num_experts,
                          const Tensor& rows, const Tensor& offsets,
                          const Tensor& inverse) const = 0;
};

template <>
struct Schema<MoeUnpermute> {
  static constexpr const char* kName = "moe_unpermute";
  static constexpr const char* kDoc =
      "For each token `t`, the sum of `weights[t, j] * rows[inverse[t, j]]` in the order of `j`. "
      "An entry of -1 in `inverse` is left out.";
  static constexpr char kWeights[] = "weights";
  using Forms = FormList<Form<In<Schema<MoePermute>::kRows>, In<Schema<MoePermute>::kInverse>,
                              In<kWeights>, Out<arg::kOut>>>;
};

// `rows` is a matrix of floats. `inverse` is [tokens, k] of int32 or int64, and `weights` has that
// shape, in float32 or the dtype of `rows`. Any entry of `inverse` outside the rows but -1 is bad
// data, for which a GPU makes the token's result NaN.
class MoeUnpermute : public Operator<MoeUnpermute> {
 public:
  MoeUnpermute(const Tensor& rows, const Tensor& inverse, const Tensor& weights, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& rows, const Tensor& inverse, Unread weights);

  virtual void operator()(const Tensor& rows, const Tensor& inverse, const Tensor& weights,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
