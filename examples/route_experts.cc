// One mixture-of-experts layer, as a graph of seven calls. The routing never leaves the device, so
// the same graph serves every batch of tokens. No order comes from atomics, so every run gives the
// same bits. It runs on the best device there is, or on the one that its argument names.

#include <infini/ops.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

#include "example.h"

using namespace infini::ops;
using namespace example;

namespace {

constexpr std::size_t kTokens = 24;
constexpr std::size_t kWidth = 32;
constexpr std::size_t kInner = 16;
constexpr std::size_t kExperts = 8;
constexpr std::size_t kTopK = 2;
constexpr int kRuns = 10;

struct Weights {
  OwnedTensor router;   // [experts, width]
  OwnedTensor gate_up;  // [experts, 2 * inner, width]
  OwnedTensor down;     // [experts, width, inner]
};

struct Layer {
  Tensor output;   // A row for each token.
  Tensor offsets;  // Where each expert's rows start.
};

Layer AddLayer(Program& program, const Tensor& x, const Weights& weights) {
  const Tensor logits = New<Linear>(program, x, weights.router);
  const auto [gates, ids] = New<TopkSoftmax>(program, logits, kTopK, /*renormalize=*/true);
  const auto [rows, offsets, inverse] = New<MoePermute>(program, x, ids, kExperts);
  const Tensor gate_up = New<GroupedLinear>(program, rows, weights.gate_up, offsets);
  const Tensor hidden = New<SiluAndMul>(program, gate_up);
  const Tensor results = New<GroupedLinear>(program, hidden, weights.down, offsets);
  return {New<MoeUnpermute>(program, results, inverse, gates), offsets};
}

// Eighths from -1 to 1. The logits are then exact, so that every device routes alike.
OwnedTensor Draw(std::mt19937& random, const Tensor::Shape& shape, Device device) {
  std::vector<float> values(Tensor(nullptr, shape, DataType::kFloat32).numel());
  for (float& value : values) value = static_cast<float>(random() % 17) / 8 - 1;
  return OwnedTensor::From(values, device).Reshape(shape);
}

bool Run(Device device) {
  std::mt19937 random(0);
  const Weights weights{Draw(random, {kExperts, kWidth}, device),
                        Draw(random, {kExperts, 2 * kInner, kWidth}, device),
                        Draw(random, {kExperts, kWidth, kInner}, device)};
  const OwnedTensor x({kTokens, kWidth}, DataType::kFloat32, device);
  Program program(device);
  const Layer layer = AddLayer(program, x, weights);
  PrintDevice(device);
  std::printf("%zu tokens, each to %zu of %zu experts\n", kTokens, kTopK, kExperts);

  const Stream stream(device);
  double seconds = INFINITY;
  bool repeats = true;
  for (int batch = 0; batch < 2; ++batch) {
    const OwnedTensor tokens = Draw(random, x.shape(), device);
    Copy::Call(stream.handle(), tokens, x);
    std::vector<std::vector<float>> outputs;
    for (int run = 0; run < kRuns; ++run) {
      Zero::Call(stream.handle(), layer.output);
      seconds = std::min(seconds, stream.Time([&](const Handle&) { program.Launch(stream); }));
      outputs.push_back(ToVector<float>(layer.output));
    }
    const auto same = std::ranges::count(outputs, outputs[0]);
    repeats = repeats && same == kRuns;

    std::printf("in batch %d, the experts get:", batch);
    const std::vector offsets = ToVector<int>(layer.offsets);
    for (std::size_t e = 0; e < kExperts; ++e) std::printf(" %d", offsets[e + 1] - offsets[e]);
    std::printf("\n  the first token's output begins:");
    for (std::size_t i = 0; i < 6; ++i) std::printf(" %.2f", outputs[0][i]);
    std::printf("\n  %td of %d runs gave just the same output\n", same, kRuns);
  }
  std::printf("time: %.0f us, the best of all runs\n", seconds * 1e6);
  return repeats;
}

}  // namespace

int main(int argc, char** argv) { return Main(argc, argv, Run); }
