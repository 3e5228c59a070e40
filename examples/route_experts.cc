// One mixture-of-experts layer, as a graph: picks each token's k best experts, sorts the picks by
// expert, dispatches the tokens' rows, and adds the weighted results back. That last step adds k
// rows into each one, where atomics would round differently from run to run. Here every run gives
// the same bits. It runs on the best device there is, or on the one that its argument names.
//
// An expert only scales each feature. A real one would multiply its rows by matrices.

#include <infini/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "pipeline.h"

using namespace infini::ops;
using namespace example;

namespace {

using enum DataType;

constexpr std::size_t kTokens = 256;
constexpr std::size_t kFeatures = 64;
constexpr std::size_t kExperts = 16;
constexpr std::int64_t kTopK = 4;
constexpr std::size_t kPicks = kTokens * kTopK;
constexpr int kRuns = 10;

struct Layer {
  Tensor output;  // A row for each token.
  Tensor loads;   // How many tokens each expert gets.
};

Tensor Reshaped(const Tensor& contiguous, const Tensor::Shape& shape) {
  return {contiguous.data(), shape, contiguous.dtype(), contiguous.device()};
}

Layer AddLayer(Pipeline& p, const Tensor& x, const Tensor& scores, const Tensor& weights) {
  const Tensor gates = p.Allocate({{kTokens, kTopK}, kFloat32});
  const Tensor picks = p.Allocate({{kTokens, kTopK}, kInt64});
  p.Add<Topk>(scores, kTopK, gates, picks);

  // The sort is stable, so each expert gets its tokens in their order.
  const Tensor experts = p.Allocate({{kPicks}, kInt64});
  const Tensor order = p.Allocate({{kPicks}, kInt64});
  p.Add<Sort>(Reshaped(picks, {kPicks}), experts, order);
  const Tensor owners = p.Allocate({picks.shape(), kInt64});
  p.Add<FillSliceWithIndex>(0, owners);
  const Tensor tokens = p.Then<Take>(owners, order);

  const Tensor loads = p.Allocate({{kExperts}, kInt64});
  p.Add<Zero>(loads);
  p.Add<Scatter>(loads, experts, 1, 0, "add", loads);

  const Tensor rows = p.Then<IndexSelect>(x, tokens, 0);
  p.Add<Mul>(rows, p.Then<IndexSelect>(weights, experts, 0), rows);
  p.Add<Mul>(rows, Reshaped(p.Then<Take>(gates, order), {kPicks, 1}), rows);

  const Tensor output = p.Allocate(IndexAdd::InferOutput(x, tokens, 0));
  p.Add<IndexAdd>(x, tokens, rows, 0, output);
  return {output, loads};
}

std::vector<float> Fractions(std::mt19937& random, std::size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() >> 8) * 0x1p-24F;
  return values;
}

// Each token's scores add up to 1, and the first experts are the most popular.
std::vector<float> MakeScores(std::mt19937& random) {
  std::vector<float> scores = Fractions(random, kTokens * kExperts);
  for (std::size_t token = 0; token < kTokens; ++token) {
    const std::span row(&scores[token * kExperts], kExperts);
    for (std::size_t expert = 0; expert < kExperts; ++expert)
      row[expert] /= static_cast<float>(expert + 20);
    const float total = std::accumulate(row.begin(), row.end(), 0.0F);
    for (float& score : row) score /= total;
  }
  return scores;
}

// The FNV-1a hash, over 32-bit words.
std::uint64_t HashOfBits(const std::vector<float>& values) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const float value : values)
    hash = (hash ^ std::bit_cast<std::uint32_t>(value)) * 0x100000001b3;
  return hash;
}

bool Run(Device device) {
  Pipeline pipeline(device);
  const auto upload = [&](std::vector<float> values, std::size_t rows) {
    return pipeline.Upload(values.data(), {{rows, values.size() / rows}, kFloat32});
  };
  std::mt19937 random(0);
  const Tensor x = upload(Fractions(random, kTokens * kFeatures), kTokens);
  const Tensor scores = upload(MakeScores(random), kTokens);
  const Tensor weights = upload(Fractions(random, kExperts * kFeatures), kExperts);
  const Layer layer = AddLayer(pipeline, x, scores, weights);

  const Stream stream(device);
  const Graph graph(stream, std::cref(pipeline));
  double seconds = INFINITY;
  std::vector<std::uint64_t> hashes;
  for (int run = 0; run < kRuns; ++run) {
    Zero::Call(stream.handle(), layer.output);
    seconds = std::min(seconds, stream.Time([&](const Handle&) { graph.Launch(stream); }));
    stream.Synchronize();
    hashes.push_back(HashOfBits(Download<float>(layer.output)));
  }
  const auto same = std::ranges::count(hashes, hashes[0]);

  PrintDevice(device);
  std::printf("%zu tokens, each to %ld of %zu experts, which get:\n ", kTokens, kTopK, kExperts);
  for (const std::int64_t load : Download<std::int64_t>(layer.loads)) std::printf(" %ld", load);
  std::printf("\nthe first token's output begins:\n ");
  for (const float value : Download<float>(layer.output.Select(0, 0).Slice(0, 0, 8)))
    std::printf(" %.4f", value);
  std::printf("\n%td of %d runs gave the same output, to the bit\n", same, kRuns);
  std::printf("bits: %016lx\n", hashes[0]);
  std::printf("time: %.0f us, the best of them\n", seconds * 1e6);
  return same == kRuns;
}

}  // namespace

int main(int argc, char** argv) { return Main(argc, argv, Run); }
