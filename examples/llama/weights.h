#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint.h"

namespace llama {

// A matrix is [outputs, inputs]. Those that read the same input are stacked, to make one product.
struct Layer {
  OwnedTensor attention_norm, qkv, attention_out;
  std::optional<OwnedTensor> qkv_bias, query_norm, key_norm;

  // With a router, `gate_up` and `down` have a matrix for each expert.
  OwnedTensor mlp_norm, gate_up, down;
  std::optional<OwnedTensor> router;
};

struct Model {
  Device device() const { return embedding.device(); }

  Architecture architecture;
  OwnedTensor embedding;
  std::vector<Layer> layers;
  OwnedTensor final_norm, head;
};

// Fills a tensor with the weights that have that name in a checkpoint.
using WeightSource = std::function<void(const std::string& name, const Tensor& to)>;

// Random weights, which are made on the device. They serve to time a model without downloading it.
void RandomWeights(const std::string& name, const Tensor& to);

Model LoadModel(const Architecture& architecture, const WeightSource& source, Device device);

}  // namespace llama
