// A Llama-style decoder. Read it from `Forward`, at the end.
//
// Nothing here computes: `New` and `Append` add calls to a program, which then runs as one graph.
// `New` returns a call's results, and `Append` is given the tensors to write. Views are free.

#include "model.h"

#include <infini/ops.h>

#include <cstdint>
#include <numbers>

namespace llama {
namespace {

using enum DataType;

// Pair i of a head turns by position / theta^(2i / head size). These calls have no program, so
// they run at once.
OwnedTensor Rotations(const Architecture& a, std::size_t context, Device device) {
  const OwnedTensor exponents = New<Div>(New<Arange>(device, 0, a.head_size, 2), a.head_size);
  OwnedTensor frequencies = New<Reciprocal>(New<Pow>(a.rope_theta, exponents));
  if (a.rope_scaling) {
    // Pairs that turn seldom within the original context are slowed down, and quick ones are kept.
    const auto [factor, low, high, original_context] = *a.rope_scaling;
    const OwnedTensor turns = New<Mul>(frequencies, original_context / (2 * std::numbers::pi));
    const OwnedTensor kept = New<Clamp>(New<Div>(New<Sub>(turns, low), high - low), 0, 1);
    frequencies = New<Lerp>(New<Div>(frequencies, factor), frequencies, kept);
  }
  const OwnedTensor angles = New<Mul>(New<Arange>(device, context).Unsqueeze(1), frequencies);
  return New<Cat>({New<Cos>(angles), New<Sin>(angles)}, 1);
}

// Each of the next three functions replaces `x`, which is [tokens, width], by its output.

void SelfAttention(Program& p, const Architecture& a, const Layer& layer, const Cache& cache,
                   std::int64_t number, const Batch<Tensor>& batch, const Tensor& x) {
  // One product gives all heads: those of the queries, then the keys and the values.
  const Tensor heads =
      New<Linear>(p, x, layer.qkv, layer.qkv_bias).Reshape({x.size(0), Tensor::kRest, a.head_size});
  const auto key_heads = static_cast<std::int64_t>(a.key_heads);
  const Tensor query = heads.Slice(1, 0, -2 * key_heads);
  const Tensor key = heads.Slice(1, -2 * key_heads, -key_heads);
  const Tensor value = heads.Slice(1, -key_heads, INT64_MAX);
  if (a.has_head_norms) {
    Append<RmsNorm>(p, query, layer.query_norm, a.norm_epsilon, query);
    Append<RmsNorm>(p, key, layer.key_norm, a.norm_epsilon, key);
  }
  Append<RotaryEmbedding>(p, batch.positions, query, key, cache.rotations, a.head_size,
                          /*is_neox=*/true);

  // The new keys and values join the cache, and each query attends to its sequence up to itself.
  const Tensor keys = cache.keys.Select(0, number);
  const Tensor values = cache.values.Select(0, number);
  Append<ReshapeAndCacheFlash>(p, key, value, batch.slots, keys, values);
  const Tensor mixed =
      New<PagedAttention>(p, query, keys, values, batch.pages, batch.starts, batch.lengths);
  Append<Linear>(p, mixed.Reshape({x.size(0), Tensor::kRest}), layer.attention_out, x);
}

void Mlp(Program& p, const Layer& layer, const Tensor& x) {
  const Tensor gated = New<SiluAndMul>(p, New<Linear>(p, x, layer.gate_up));
  Append<Linear>(p, gated, layer.down, x);
}

// Each token takes a weighted sum of a few experts' MLPs. The routing stays on the device, so the
// same graph serves whichever experts are picked.
void MixtureOfExperts(Program& p, const Architecture& a, const Layer& layer, const Tensor& x) {
  const auto [weights, experts] = New<TopkSoftmax>(p, New<Linear>(p, x, *layer.router),
                                                   a.experts_per_token, a.renormalizes_experts);
  const auto [rows, offsets, inverse] = New<MoePermute>(p, x, experts, a.experts);
  const Tensor gated = New<SiluAndMul>(p, New<GroupedLinear>(p, rows, layer.gate_up, offsets));
  Append<MoeUnpermute>(p, New<GroupedLinear>(p, gated, layer.down, offsets), inverse, weights, x);
}

}  // namespace

Cache::Cache(const Model& model, std::size_t pages, std::size_t context) {
  const Architecture& a = model.architecture;
  const Tensor::Shape shape{a.layers, pages, kPageSize, a.key_heads, a.head_size};
  keys = OwnedTensor(shape, a.dtype, model.device());
  values = OwnedTensor(shape, a.dtype, model.device());
  rotations = Rotations(a, context, model.device());
}

Tensor Forward(Program& p, const Model& model, const Cache& cache, const Batch<Tensor>& batch) {
  const Architecture& a = model.architecture;
  // `x` is the output of the last block. The norm ahead of the next block first adds it to
  // `residual`, and then replaces it by that sum, normalised.
  const Tensor x = New<Embedding>(p, batch.tokens, model.embedding);
  const Tensor residual = New<Zero>(p, x);
  std::int64_t number = 0;
  for (const Layer& layer : model.layers) {
    const Program::Scope scope(p);  // All layers use the same memory for their results.
    Append<FusedAddRmsNorm>(p, x, residual, layer.attention_norm, a.norm_epsilon);
    SelfAttention(p, a, layer, cache, number++, batch, x);
    Append<FusedAddRmsNorm>(p, x, residual, layer.mlp_norm, a.norm_epsilon);
    layer.router ? MixtureOfExperts(p, a, layer, x) : Mlp(p, layer, x);
  }
  Append<FusedAddRmsNorm>(p, x, residual, model.final_norm, a.norm_epsilon);

  // Only the last token of a sequence predicts something new.
  const Tensor last = New<IndexSelect>(p, x, batch.last_tokens, 0);
  return New<Linear>(p, last, model.head, /*bias=*/std::nullopt, kFloat32);
}

}  // namespace llama
