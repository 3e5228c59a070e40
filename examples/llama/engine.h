#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model.h"

namespace llama {

struct Request {
  std::vector<std::vector<int>> prompts;
  std::size_t max_tokens = 256;  // The new ones, for each prompt.
  std::vector<int> stop_tokens;
  // A step takes up to this many tokens, so a longer prompt is read in several.
  std::size_t step_tokens = 2048;

  double temperature = 0;
  std::int64_t top_k = 0;
  double top_p = 1;
  std::uint64_t seed = 0;  // Prompt i has `seed + i`.
};

// Continues a batch of prompts, a step at a time. It decides which tokens go into a step and on
// which pages they are cached. Everything else happens on the device.
class Engine {
 public:
  // `model` must outlive the engine.
  Engine(const Model& model, const Request& request);

  bool IsDone() const { return Pending() == 0; }

  // Launches one graph. Returns the new token of each sequence, if it got one.
  std::vector<std::optional<int>> Advance();

  // Those of the last step.
  const Tensor& logits() const { return step_->logits; }
  std::size_t calls() const { return step_->program.size(); }

 private:
  struct Sequence {
    std::vector<int> tokens;
    std::size_t max_length;
    std::size_t cached = 0;  // How many of its tokens have their keys and values in the cache.
    std::vector<int> pages{};
  };

  // The model and the sampler, for a fixed number of tokens.
  struct Step {
    Program program;
    Batch<Tensor> batch;
    Tensor logits, drawn;
  };

  // The tokens that the model has not seen yet.
  std::size_t Pending() const;
  Step MakeStep(std::size_t capacity) const;
  Batch<std::vector<int>> Schedule(std::size_t capacity);

  const Model& model_;
  Request request_;
  std::vector<Sequence> sequences_;
  std::size_t pages_per_sequence_ = 0;
  int used_pages_ = 0;
  std::optional<Cache> cache_;
  std::optional<Step> step_;
  Stream stream_;
};

}  // namespace llama
