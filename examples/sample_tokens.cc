// Samples the next token for a batch of sequences, as one graph: bans some tokens, keeps the k most
// probable, cuts those down to the fewest that reach a probability of p, and draws one. It runs on
// the best device there is, or on the one that its argument names ("cpu", "nvidia", "amd"), and
// prints the same results on all of them.
//
// The input is probabilities, and p is a share of the whole distribution.

#include <infini/ops.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "pipeline.h"

using namespace infini::ops;
using namespace example;

namespace {

using enum DataType;

constexpr std::size_t kBatch = 16;
constexpr std::size_t kVocabulary = 128256;
constexpr std::size_t kBanned = 3000;
constexpr std::int64_t kTopK = 50;
constexpr double kTopP = 0.9;

// Each tensor has one column, and a row for each sequence.
struct Samples {
  Tensor tokens, probabilities, last_candidates;
};

// `uniform` has a number between 0 and 1 for each row.
Samples AddSampler(Pipeline& p, const Tensor& probabilities, const Tensor& banned,
                   const Tensor& uniform) {
  const Tensor allowed = p.Allocate(IndexFill::InferOutput(probabilities, banned, 1));
  p.Add<IndexFill>(probabilities, banned, 0.0, 1, allowed);

  const TensorSpecPair top = Topk::InferOutput(allowed, kTopK);
  const Tensor best = p.Allocate(top[0]);
  const Tensor tokens = p.Allocate(top[1]);
  p.Add<Topk>(allowed, kTopK, best, tokens);

  // `reaching` finds the first candidate whose running sum reaches `bound`, or else the last one.
  const Tensor sums = p.Then<Cumsum>(best, 1);
  const auto reaching = [&](const auto& bound) {
    const Tensor count = p.Then<CountNonzero>(p.Then<Lt>(sums.Slice(1, 0, kTopK - 1), bound), 1);
    return Tensor{count.data(), {kBatch, 1}, count.dtype(), count.device()};
  };
  const Tensor last = reaching(kTopP);

  const Tensor drawn = reaching(p.Then<Mul>(p.Then<Gather>(sums, last, 1), uniform));
  return {p.Then<Gather>(tokens, drawn, 1), p.Then<Gather>(best, drawn, 1), last};
}

double Uniform(std::mt19937& random) { return (static_cast<double>(random()) + 1) * 0x1p-32; }

// A few tokens take most of each row. Multiples of 2^-24 add up exactly in any order, so no backend
// rounds the running sums differently.
std::vector<float> MakeProbabilities(std::mt19937& random) {
  std::vector<float> probabilities;
  std::vector<double> weights(kVocabulary);
  for (std::size_t row = 0; row < kBatch; ++row) {
    for (double& weight : weights) weight = std::pow(Uniform(random), -1.7);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights)
      probabilities.push_back(static_cast<float>(std::floor(weight / total * 0x1p24) * 0x1p-24));
  }
  return probabilities;
}

void Run(Device device) {
  Pipeline pipeline(device);
  std::mt19937 random(0);
  std::vector<float> probabilities = MakeProbabilities(random);
  std::vector<std::int64_t> banned(kBanned);
  std::vector<float> uniform(kBatch);
  std::generate(banned.begin(), banned.end(), [&] { return random() % kVocabulary; });
  std::generate(uniform.begin(), uniform.end(), [&] { return Uniform(random); });

  const Samples samples =
      AddSampler(pipeline, pipeline.Upload(probabilities.data(), {{kBatch, kVocabulary}, kFloat32}),
                 pipeline.Upload(banned.data(), {{kBanned}, kInt64}),
                 pipeline.Upload(uniform.data(), {{kBatch, 1}, kFloat32}));
  const Stream stream(device);
  const Graph graph(stream, std::cref(pipeline));
  double seconds = INFINITY;
  for (int run = 0; run < 5; ++run)
    seconds = std::min(seconds, stream.Time([&](const Handle&) { graph.Launch(stream); }));
  stream.Synchronize();  // Throws if a banned token is not in the vocabulary.

  PrintDevice(device);
  std::printf("top %ld and top %g of %zu tokens:\n", kTopK, kTopP, kVocabulary);
  const auto tokens = Download<std::int64_t>(samples.tokens);
  const auto chances = Download<float>(samples.probabilities);
  const auto last = Download<std::int64_t>(samples.last_candidates);
  for (std::size_t row = 0; row < kBatch; ++row) {
    std::printf("  row %2zu: token %6ld with probability %.4f, of %2ld candidates\n", row,
                tokens[row], chances[row], last[row] + 1);
  }
  std::printf("time: %.0f us, the best of 5 launches\n", seconds * 1e6);
}

}  // namespace

int main(int argc, char** argv) {
  return Main(argc, argv, [](Device device) {
    Run(device);
    return true;
  });
}
