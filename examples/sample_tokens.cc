// Samples the next token for a batch of requests, each with its own settings, in one call. It runs
// on the best device there is, or on the one that its argument names ("cpu", "nvidia", "amd"), and
// prints the same tokens on all of them.

#include <infini/ops.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <random>
#include <vector>

#include "example.h"

using namespace infini::ops;
using enum DataType;

namespace {

constexpr std::size_t kRequests = 4;
constexpr std::size_t kVocabulary = 128256;
constexpr std::size_t kSteps = 6;

// In place of a model's output. As in a language, a few tokens take most of each row.
std::vector<float> MakeLogits() {
  std::mt19937 random(0);
  std::vector<float> logits(kRequests * kVocabulary);
  for (float& logit : logits)
    logit = -1.2F * std::log((static_cast<float>(random()) + 1) * 0x1p-32F);
  return logits;
}

bool Run(Device device) {
  const OwnedTensor logits({kRequests, kVocabulary}, kBFloat16, device);
  Copy::Call(OwnedTensor::From(MakeLogits(), device).Reshape(logits.shape()), logits);

  // A parameter is a number for all requests, or a tensor with one for each. These requests are
  // greedy, top-k, top-p, and both.
  const auto seeds = OwnedTensor::From({11, 22, 33, 44}, device);
  const auto temperature = OwnedTensor::From({0.F, 0.8F, 1.F, 1.3F}, device);
  const auto top_k = OwnedTensor::From({0, 50, 0, 1000}, device);
  const auto top_p = OwnedTensor::From({1.F, 1.F, 0.95F, 0.9F}, device);
  const SamplingFilters filters{
      .temperature = temperature, .min_p = 1e-4, .top_k = top_k, .top_p = top_p};

  const OwnedTensor tokens({kRequests, kSteps}, kInt64, device);
  for (int position = 0; position < int{kSteps}; ++position)
    Sample::Call(logits, seeds, position, filters, tokens.Select(1, position));

  example::PrintDevice(device);
  std::printf("%zu draws from each row of %zu bfloat16 logits:\n", kSteps, kVocabulary);
  std::cout << Tensor{ToVector<std::int64_t>(tokens).data(), tokens.shape(), kInt64} << '\n';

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
