#include "weights.h"

#include <base/binary.h>
#include <base/fill.h>
#include <base/random.h>

#include <cstdint>
#include <utility>

namespace llama {
namespace {

class Loader {
 public:
  Loader(const Architecture& architecture, const WeightSource& source, Device device)
      : a_(architecture), source_(source), device_(device) {}

  OwnedTensor Load(const std::string& name, const Tensor::Shape& shape) const {
    OwnedTensor tensor(shape, a_.dtype, device_);
    source_(name, tensor);
    return tensor;
  }

  Layer LoadLayer(std::size_t number) const {
    const std::string prefix = "model.layers." + std::to_string(number) + ".";
    const std::string attention = prefix + "self_attn.";
    const std::size_t qkv_width = (a_.heads + 2 * a_.key_heads) * a_.head_size;
    Layer layer;
    layer.attention_norm = Load(prefix + "input_layernorm.weight", {a_.width});
    layer.qkv = LoadQkv(attention, "weight", {qkv_width, a_.width});
    layer.attention_out = Load(attention + "o_proj.weight", {a_.width, a_.heads * a_.head_size});
    if (a_.has_qkv_bias) layer.qkv_bias = LoadQkv(attention, "bias", {qkv_width});
    if (a_.has_head_norms) {
      layer.query_norm = Load(attention + "q_norm.weight", {a_.head_size});
      layer.key_norm = Load(attention + "k_norm.weight", {a_.head_size});
    }

    layer.mlp_norm = Load(prefix + "post_attention_layernorm.weight", {a_.width});
    if (!a_.has_experts[number]) {
      layer.gate_up = OwnedTensor({2 * a_.mlp_width, a_.width}, a_.dtype, device_);
      layer.down = OwnedTensor({a_.width, a_.mlp_width}, a_.dtype, device_);
      FillMlp(prefix + "mlp.", layer.gate_up, layer.down);
      return layer;
    }
    layer.router = Load(prefix + "mlp.gate.weight", {a_.experts, a_.width});
    layer.gate_up = OwnedTensor({a_.experts, 2 * a_.expert_width, a_.width}, a_.dtype, device_);
    layer.down = OwnedTensor({a_.experts, a_.width, a_.expert_width}, a_.dtype, device_);
    for (std::int64_t e = 0; std::cmp_less(e, a_.experts); ++e) {
      FillMlp(prefix + "mlp.experts." + std::to_string(e) + ".", layer.gate_up.Select(0, e),
              layer.down.Select(0, e));
    }
    return layer;
  }

 private:
  OwnedTensor LoadQkv(const std::string& prefix, const std::string& kind,
                      const Tensor::Shape& shape) const {
    OwnedTensor qkv(shape, a_.dtype, device_);
    const auto keys = static_cast<std::int64_t>(a_.key_heads * a_.head_size);
    source_(prefix + "q_proj." + kind, qkv.Slice(0, 0, -2 * keys));
    source_(prefix + "k_proj." + kind, qkv.Slice(0, -2 * keys, -keys));
    source_(prefix + "v_proj." + kind, qkv.Slice(0, -keys, INT64_MAX));
    return qkv;
  }

  void FillMlp(const std::string& prefix, const Tensor& gate_up, const Tensor& down) const {
    const Tensor halves = gate_up.Reshape({2, Tensor::kRest, a_.width});
    source_(prefix + "gate_proj.weight", halves.Select(0, 0));
    source_(prefix + "up_proj.weight", halves.Select(0, 1));
    source_(prefix + "down_proj.weight", down);
  }

  const Architecture& a_;
  const WeightSource& source_;
  Device device_;
};

}  // namespace

void RandomWeights(const std::string& name, const Tensor& to) {
  constexpr double kDeviation = 0.02;  // That with which transformers starts a model.
  if (name.ends_with("norm.weight")) return Fill::Call(1, to);
  Randn::Call(std::vector<std::size_t>(to.shape()), std::hash<std::string>()(name), to);
  Mul::Call(to, kDeviation, to);
}

Model LoadModel(const Architecture& architecture, const WeightSource& source, Device device) {
  const Loader loader(architecture, source, device);
  const Tensor::Shape table{architecture.vocabulary, architecture.width};
  Model model;
  model.architecture = architecture;
  model.embedding = loader.Load("model.embed_tokens.weight", table);
  for (std::size_t i = 0; i < architecture.layers; ++i) model.layers.push_back(loader.LoadLayer(i));
  model.final_norm = loader.Load("model.norm.weight", {architecture.width});
  model.head =
      architecture.ties_embeddings ? model.embedding : loader.Load("lm_head.weight", table);
  return model;
}

}  // namespace llama
