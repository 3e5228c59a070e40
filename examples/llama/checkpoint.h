#pragma once

// Reads a model's folder as Hugging Face lays it out: config.json, and safetensors files.

#include <infini/ops/owned_tensor.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace llama {

using namespace infini::ops;

// Llama 3 stretches the slow rotations, to reach beyond the context that it was first trained on.
struct RopeScaling {
  double factor, low_frequency_factor, high_frequency_factor, original_context;
};

struct Architecture {
  std::size_t vocabulary, width, layers, max_context;
  std::size_t heads, key_heads, head_size;
  std::size_t mlp_width;
  double norm_epsilon, rope_theta;
  std::optional<RopeScaling> rope_scaling;
  bool ties_embeddings;
  bool has_qkv_bias;    // Qwen2.
  bool has_head_norms;  // Qwen3.

  // Qwen3-MoE. A layer that has no experts has a plain MLP.
  std::vector<bool> has_experts;
  std::size_t experts, experts_per_token, expert_width;
  bool renormalizes_experts;

  DataType dtype;
};

// Throws `Error` for a model that this example would not compute correctly.
Architecture ReadArchitecture(const std::filesystem::path& folder);

// "float32", "float16" or "bfloat16".
DataType FloatNamed(const std::string& name);

// The tensors of model.safetensors, or of the shards that model.safetensors.index.json lists.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  // Converts a tensor to the dtype and the device of `to`, which must have its shape.
  void Read(const std::string& name, const Tensor& to) const;

 private:
  struct Entry {
    std::filesystem::path file;
    std::string dtype;
    std::vector<std::size_t> shape;
    std::size_t begin, end;  // In the file.
  };

  void AddFile(const std::filesystem::path& file);

  std::map<std::string, Entry> entries_;
};

}  // namespace llama
