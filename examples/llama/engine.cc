#include "engine.h"

#include <infini/ops.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

namespace llama {
namespace {

std::size_t PagesFor(std::size_t tokens) {
  return (tokens + Cache::kPageSize - 1) / Cache::kPageSize;
}

void CheckPrompt(const std::vector<int>& prompt, std::size_t max_tokens, const Architecture& a) {
  using std::to_string;
  if (prompt.empty()) throw Error("a prompt is empty; expected at least one token");
  if (max_tokens > a.max_context || prompt.size() > a.max_context - max_tokens) {
    throw Error("a prompt of " + to_string(prompt.size()) + " tokens and " + to_string(max_tokens) +
                " more exceed the model's context of " + to_string(a.max_context));
  }
  for (const int token : prompt) {
    if (token < 0 || std::cmp_greater_equal(token, a.vocabulary))
      throw Error("token " + to_string(token) + " is outside the vocabulary of " +
                  to_string(a.vocabulary));
  }
}

}  // namespace

Engine::Engine(const Model& model, const Request& request)
    : model_(model), request_(request), stream_(model.device()) {
  if (request.prompts.empty() || request.max_tokens == 0 || request.step_tokens == 0)
    throw Error("expected at least one prompt, and max_tokens and step_tokens above 0");
  std::size_t pages = 0;
  for (const std::vector<int>& prompt : request.prompts) {
    CheckPrompt(prompt, request.max_tokens, model.architecture);
    const Sequence& sequence =
        sequences_.emplace_back(Sequence{prompt, prompt.size() + request.max_tokens});
    pages += PagesFor(sequence.max_length);
    pages_per_sequence_ = std::max(pages_per_sequence_, PagesFor(sequence.max_length));
  }
  cache_.emplace(model, pages, pages_per_sequence_ * Cache::kPageSize);
  // The weights and the cache were set up on the default stream, for which ours does not wait.
  Synchronize(model.device());
}

std::size_t Engine::Pending() const {
  std::size_t count = 0;
  for (const Sequence& sequence : sequences_) count += sequence.tokens.size() - sequence.cached;
  return count;
}

Engine::Step Engine::MakeStep(std::size_t capacity) const {
  Program p(model_.device());
  const std::size_t count = sequences_.size();
  const auto integers = [&p](const Tensor::Shape& shape) {
    return p.Allocate(shape, DataType::kInt32);
  };
  const Batch<Tensor> batch{.tokens = integers({capacity}),
                            .positions = integers({capacity}),
                            .slots = integers({capacity}),
                            .starts = integers({count + 1}),
                            .last_tokens = integers({count}),
                            .lengths = integers({count}),
                            .pages = integers({count, pages_per_sequence_})};
  const Tensor logits = Forward(p, model_, *cache_, batch);

  // A token depends only on its logits, its seed and its position, so the sampler has no state.
  std::vector<std::int64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), request_.seed);
  const Tensor drawn = New<Sample>(
      p, logits, p.Keep(OwnedTensor::From(seeds, p.device())), /*position=*/batch.lengths,
      {.temperature = request_.temperature, .top_k = request_.top_k, .top_p = request_.top_p});
  return {std::move(p), batch, logits, drawn};
}

// Takes as many of each sequence's pending tokens as there is room for, and finds them pages.
Batch<std::vector<int>> Engine::Schedule(std::size_t capacity) {
  Batch<std::vector<int>> batch;
  batch.starts.push_back(0);
  for (Sequence& sequence : sequences_) {
    for (; sequence.cached < sequence.tokens.size() && batch.tokens.size() < capacity;
         ++sequence.cached) {
      const std::size_t place = sequence.cached % Cache::kPageSize;
      if (place == 0) sequence.pages.push_back(used_pages_++);
      batch.tokens.push_back(sequence.tokens[sequence.cached]);
      batch.positions.push_back(static_cast<int>(sequence.cached));
      batch.slots.push_back(static_cast<int>(sequence.pages.back() * Cache::kPageSize + place));
    }
    const auto end = static_cast<int>(batch.tokens.size());
    batch.starts.push_back(end);
    batch.last_tokens.push_back(std::max(end - 1, 0));
    batch.lengths.push_back(static_cast<int>(sequence.cached));
    batch.pages.insert(batch.pages.end(), sequence.pages.begin(), sequence.pages.end());
    batch.pages.resize(batch.lengths.size() * pages_per_sequence_);
  }
  batch.tokens.resize(capacity, 0);
  batch.positions.resize(capacity, 0);
  batch.slots.resize(capacity, -1);
  return batch;
}

std::vector<std::optional<int>> Engine::Advance() {
  // While decoding, a step has room for a token of every sequence, even of those that are done. So
  // its shapes stay the same, and one graph serves to the end.
  const std::size_t capacity =
      std::max(std::min(Pending(), request_.step_tokens), sequences_.size());
  if (!step_ || step_->batch.tokens.numel() != capacity) step_ = MakeStep(capacity);

  const Batch<std::vector<int>> batch = Schedule(capacity);
  const auto upload = [this](const std::vector<int>& values, const Tensor& to) {
    Copy::Call(stream_.handle(), ViewOf(values).Reshape(to.shape()), /*non_blocking=*/true, to);
  };
  upload(batch.tokens, step_->batch.tokens);
  upload(batch.positions, step_->batch.positions);
  upload(batch.slots, step_->batch.slots);
  upload(batch.starts, step_->batch.starts);
  upload(batch.last_tokens, step_->batch.last_tokens);
  upload(batch.lengths, step_->batch.lengths);
  upload(batch.pages, step_->batch.pages);
  step_->program.Launch(stream_);
  const std::vector<std::int64_t> drawn = ToVector<std::int64_t>(step_->drawn, &stream_);

  std::vector<std::optional<int>> news(sequences_.size());
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    Sequence& sequence = sequences_[i];
    const bool took_part = batch.starts[i + 1] > batch.starts[i];
    if (!took_part || sequence.cached < sequence.tokens.size()) continue;
    if (drawn[i] < 0) throw Error("the model's logits hold NaN; its dtype may be too narrow");
    news[i] = static_cast<int>(drawn[i]);
    // The last token of a sequence never goes through the model.
    if (std::ranges::count(request_.stop_tokens, *news[i]) == 0 &&
        sequence.tokens.size() + 1 < sequence.max_length)
      sequence.tokens.push_back(*news[i]);
  }
  return news;
}

}  // namespace llama
