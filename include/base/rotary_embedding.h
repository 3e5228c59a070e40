#pragma once

#include <array>
#include <cstdint>

#include "infini/ops/in_out_or_none.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class RotaryEmbedding;

template <>
struct Schema<RotaryEmbedding> {
  static constexpr const char* kName = "rotary_embedding";
  static constexpr const char* kDoc =
      "Rotates pairs of elements in each head of `query` and `key`, in place, by the angles of the "
      "token's position. A row of `cos_sin_cache` has their cosines, and then their sines.";
  static constexpr char kPositions[] = "positions";
  static constexpr char kQuery[] = "query";
  static constexpr char kKey[] = "key";
  static constexpr char kCosSinCache[] = "cos_sin_cache";
  static constexpr char kHeadSize[] = "head_size";
  static constexpr char kIsNeox[] = "is_neox";
  static constexpr char kRopeDimOffset[] = "rope_dim_offset";
  static constexpr char kInverse[] = "inverse";

  using Forms = FormList<
      Form<In<kPositions>, InOut<kQuery>, InOutOrNone<kKey>, In<kCosSinCache>, Integer<kHeadSize>,
           Flag<kIsNeox>, Default<Integer<kRopeDimOffset>, 0>, Default<Flag<kInverse>, false>>>;
};

// `positions` is [tokens] or [batch, tokens], in int32 or int64. `query` and `key` have those
// dimensions, and then either [heads, head_size] or [heads * head_size]. They share a dtype, and
// `cos_sin_cache` has its own: each is float16, bfloat16 or float32.
//
// With 2n columns in `cos_sin_cache`, the 2n elements from `rope_dim_offset` on are rotated. Pair i
// is the elements i and i + n of those if `is_neox`, and otherwise 2i and 2i + 1. `inverse` rotates
// the other way. A position without a row is bad data.
class RotaryEmbedding : public Operator<RotaryEmbedding> {
 public:
  RotaryEmbedding(const Tensor& positions, const Tensor& query, const schema::TensorOrNone& key,
                  const Tensor& cos_sin_cache, std::int64_t head_size, bool is_neox,
                  std::int64_t rope_dim_offset, bool inverse);

  static std::array<TensorSpec, 0> InferOutput(const auto&... /*arguments*/) { return {}; }

  virtual void operator()(const Tensor& positions, const Tensor& query,
                          const schema::TensorOrNone& key, const Tensor& cos_sin_cache,
                          std::int64_t head_size, bool is_neox, std::int64_t rope_dim_offset,
                          bool inverse) const = 0;
};

}  // namespace infini::ops::inline triops_abi
