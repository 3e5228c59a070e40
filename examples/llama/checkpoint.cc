#include "checkpoint.h"

#include <base/copy.h>
#include <infini/ops/error.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

namespace llama {
namespace {

using nlohmann::json;
using std::filesystem::path;

std::ifstream Open(const path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw Error("cannot open the file");
  return stream;
}

// Calls `read`, and puts the file's name ahead of whatever goes wrong.
auto Within(const path& file, const auto& read) try {
  return read();
} catch (const std::exception& error) {
  throw Error(file.string() + ": " + error.what());
}

// A configuration may say null where it means the default.
template <class T>
T Setting(const json& config, const char* key, const T& otherwise) {
  return config.contains(key) && !config[key].is_null() ? config[key].get<T>() : otherwise;
}

std::size_t Size(const json& config, const char* key, std::size_t otherwise = 0) {
  const json size = Setting(config, key, otherwise > 0 ? json(otherwise) : json());
  if (size.is_number_unsigned() && size > 0 && size <= INT32_MAX) return size;
  throw Error(std::string(key) + " is " + size.dump() + "; expected a size above 0");
}

// Returns the setting, which must be one of the `supported` values. The first is its default.
json OneOf(const json& config, const char* key, const std::vector<json>& supported) {
  const json value = Setting(config, key, supported[0]);
  if (std::ranges::count(supported, value) > 0) return value;
  throw Error(std::string(key) + " is " + value.dump() + "; this example supports only " +
              json(supported).dump());
}

// Version 5 of transformers has moved these settings into "rope_parameters".
void ReadRope(const json& config, Architecture& model) {
  json rope = config;
  for (const char* group : {"rope_parameters", "rope_scaling"})
    rope.update(Setting(config, group, json::object()));
  model.rope_theta = Setting(rope, "rope_theta", 10000.0);
  OneOf(rope, "partial_rotary_factor", {1});
  OneOf(rope, "type", {"default", "llama3"});  // The older name of "rope_type".
  if (OneOf(rope, rope.contains("rope_type") ? "rope_type" : "type", {"default", "llama3"}) ==
      "llama3") {
    model.rope_scaling = {rope.at("factor"), rope.at("low_freq_factor"),
                          rope.at("high_freq_factor"), rope.at("original_max_position_embeddings")};
  }
}

void ReadExperts(const json& config, Architecture& model) {
  model.experts =
      Size(config, config.contains("num_local_experts") ? "num_local_experts" : "num_experts");
  model.experts_per_token = Size(config, "num_experts_per_tok");
  model.expert_width = Size(config, "moe_intermediate_size");
  model.renormalizes_experts = Setting(config, "norm_topk_prob", false);
  const auto plain_layers = Setting(config, "mlp_only_layers", std::set<std::size_t>());
  const std::size_t step = Size(config, "decoder_sparse_step", 1);
  for (std::size_t i = 0; i < model.layers; ++i)
    model.has_experts[i] = (i + 1) % step == 0 && !plain_layers.contains(i);
}

Architecture ArchitectureOf(const json& config) {
  const std::string type = config.at("model_type");
  OneOf(config, "model_type", {"llama", "qwen2", "qwen3", "qwen3_moe"});
  OneOf(config, "hidden_act", {"silu"});
  for (const char* feature : {"attention_bias", "mlp_bias", "use_sliding_window"})
    OneOf(config, feature, {false});
  if (!Setting(config, "quantization_config", json()).is_null())
    throw Error("the model is quantized; this example supports only weights that are floats");

  Architecture model{};
  model.vocabulary = Size(config, "vocab_size");
  model.width = Size(config, "hidden_size");
  model.layers = Size(config, "num_hidden_layers");
  model.max_context = Size(config, "max_position_embeddings");
  model.heads = Size(config, "num_attention_heads");
  model.key_heads = Size(config, "num_key_value_heads", model.heads);
  model.head_size = Size(config, "head_dim", model.width / model.heads);
  model.mlp_width = Size(config, "intermediate_size");
  model.norm_epsilon = Setting(config, "rms_norm_eps", 1e-6);
  model.ties_embeddings = Setting(config, "tie_word_embeddings", false);
  model.has_qkv_bias = type == "qwen2";
  model.has_head_norms = type.starts_with("qwen3");
  model.has_experts.resize(model.layers);
  model.dtype =
      FloatNamed(Setting(config, "dtype", Setting<std::string>(config, "torch_dtype", "float32")));
  ReadRope(config, model);
  if (type == "qwen3_moe") ReadExperts(config, model);
  return model;
}

}  // namespace

Architecture ReadArchitecture(const path& folder) {
  const path file = folder / "config.json";
  return Within(file, [&] { return ArchitectureOf(json::parse(Open(file))); });
}

DataType FloatNamed(const std::string& name) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat16, DataType::kBFloat16}) {
    if (ToString(dtype) == name) return dtype;
  }
  throw Error("the dtype is " + name + "; expected float32, float16 or bfloat16");
}

Checkpoint::Checkpoint(const path& folder) {
  std::set<std::string> names{"model.safetensors"};
  if (const path index = folder / "model.safetensors.index.json"; exists(index)) {
    names = Within(index, [&] {
      const json shards = json::parse(Open(index)).at("weight_map");
      return std::set<std::string>(shards.begin(), shards.end());
    });
  }
  for (const std::string& name : names) Within(folder / name, [&] { AddFile(folder / name); });
}

// A file has the length of its header in 8 bytes, then that header in JSON, and then the data.
void Checkpoint::AddFile(const path& file) {
  std::ifstream stream = Open(file);
  const std::size_t size = file_size(file);
  const auto too_short = [size](const std::string& part) {
    return Error("the file is truncated or damaged: its " + std::to_string(size) +
                 " bytes do not hold " + part);
  };
  std::uint64_t length = 0;
  stream.read(reinterpret_cast<char*>(&length), sizeof(length));
  if (!stream || length > size - sizeof(length)) throw too_short("its header");
  std::string text(length, ' ');
  stream.read(text.data(), std::ssize(text));

  const std::size_t data = sizeof(length) + length;
  json header = json::parse(text);
  header.erase("__metadata__");
  for (const auto& item : header.items()) {
    const json& tensor = item.value();
    const auto [begin, end] = tensor.at("data_offsets").get<std::array<std::size_t, 2>>();
    if (begin > end || end > size - data) throw too_short(item.key());
    entries_[item.key()] = {file, tensor.at("dtype"), tensor.at("shape"), data + begin, data + end};
  }
}

void Checkpoint::Read(const std::string& name, const Tensor& to) const {
  static const std::map<std::string, DataType> dtypes{
      {"F32", DataType::kFloat32}, {"F16", DataType::kFloat16}, {"BF16", DataType::kBFloat16}};
  if (!entries_.contains(name)) throw Error("the checkpoint has no tensor " + name);
  const Entry& entry = entries_.at(name);
  const OwnedTensor stored = Within(entry.file, [&] {
    if (!dtypes.contains(entry.dtype))
      throw Error(name + " has dtype " + entry.dtype + "; expected F32, F16 or BF16");
    if (Tensor::Shape(entry.shape) != to.shape()) {
      throw Error(name + " has shape " + json(entry.shape).dump() + "; expected " +
                  json(std::vector<std::size_t>(to.shape())).dump() + ", by config.json");
    }
    OwnedTensor tensor(to.shape(), dtypes.at(entry.dtype));
    const std::size_t size = entry.end - entry.begin;
    if (size != tensor.numel() * tensor.element_size())
      throw Error(name + " has " + std::to_string(size) +
                  " bytes, which is not what its shape needs");
    std::ifstream stream = Open(entry.file);
    stream.seekg(static_cast<std::streamoff>(entry.begin));
    if (!stream.read(static_cast<char*>(tensor.data()), static_cast<std::streamsize>(size)))
      throw Error("cannot read " + name);
    return tensor;
  });
  Copy::Call(stored, to);
}

}  // namespace llama
