// Samples the next token for a batch of requests, each with its own settings, in one call. It runs
// on the best device there is, or on the one that its argument names ("cpu", "nvidia", "amd"), and
// prints the same tokens on all of them.

#include <infini/ops.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

#include "pipeline.h"

using namespace infini::ops;
using enum DataType;

namespace {

constexpr std::size_t kRequests = 4;
constexpr std::size_t kVocabulary = 128256;

// Greedy, top-k, top-p, and both.
constexpr std::int64_t kSeeds[kRequests] = {11, 22, 33, 44};
constexpr float kTemperatures[kRequests] = {0, 0.8F, 1, 1.3F};
constexpr std::int64_t kTopK[kRequests] = {0, 50, 0, 1000};
constexpr float kTopP[kRequests] = {1, 1, 0.95F, 0.9F};

// In place of a model's output. As in a language, a few tokens take most of each row.
std::vector<float> MakeLogits() {
  std::mt19937 random(0);
  std::vector<float> logits(kRequests * kVocabulary);
  for (float& logit : logits)
    logit = -1.2F * std::log((static_cast<float>(random()) + 1) * 0x1p-32F);
  return logits;
}

bool Run(Device device) {
  std::vector<Buffer> memory;
  const auto allocate = [&](const TensorSpec& spec) {
    return memory.emplace_back(spec.size_in_bytes(), device).View(spec);
  };
  const auto upload = [&](const void* data, const TensorSpec& spec) {
    Tensor tensor = allocate(spec);
    Copy::Call(Tensor{data, spec.shape, spec.dtype}, tensor);
    return tensor;
  };
  const Tensor logits = allocate({{kRequests, kVocabulary}, kBFloat16});
  Copy::Call(upload(MakeLogits().data(), {logits.shape(), kFloat32}), logits);

  // A parameter is a number for all requests, or a tensor with one for each.
  const Tensor seeds = upload(kSeeds, {{kRequests}, kInt64});
  const SamplingFilters filters{.temperature = upload(kTemperatures, {{kRequests}, kFloat32}),
                                .min_p = 0.0001,
                                .top_k = upload(kTopK, {{kRequests}, kInt64}),
                                .top_p = upload(kTopP, {{kRequests}, kFloat32})};
  constexpr int kSteps = 6;
  const Tensor tokens = allocate({{kRequests, kSteps}, kInt64});
  for (int position = 0; position < kSteps; ++position)
    Sample::Call(logits, seeds, position, filters, tokens.Select(1, position));

  std::int64_t drawn[kRequests][kSteps];
  Copy::Call(tokens, Tensor{drawn, tokens.shape(), kInt64});
  example::PrintDevice(device);
  std::printf("%d draws from each row of %zu bfloat16 logits:\n", kSteps, kVocabulary);
  for (std::size_t i = 0; i < kRequests; ++i) {
    std::printf("  temperature %.1f, top_k %4ld, top_p %.2f:", kTemperatures[i], kTopK[i],
                kTopP[i]);
    for (const std::int64_t token : drawn[i]) std::printf(" %6ld", token);
    std::printf("\n");
  }

  const Stream stream(device);
  const auto step = [&](const Handle& handle) {
    Sample::Call(handle, logits, seeds, 0, filters, tokens.Select(1, 0));
  };
  double seconds = INFINITY;
  for (int run = 0; run < 5; ++run) seconds = std::min(seconds, stream.Time(step));
  std::printf("time: %.0f us for a call, the best of 5\n", seconds * 1e6);
  return true;
}

}  // namespace

int main(int argc, char** argv) { return example::Main(argc, argv, Run); }
