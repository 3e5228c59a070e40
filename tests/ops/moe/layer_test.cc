// A whole layer of experts, as one graph of seven calls.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/activation.h"
#include "base/linear.h"
#include "base/moe_permute.h"
#include "base/moe_routing.h"
#include "infini/ops/new.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Reals = std::vector<Real>;

constexpr std::size_t kTokens = 5, kWidth = 16, kInner = 8, kExperts = 6, kTopK = 2;

DEVICE_SUITE(ExpertLayerTest);

// Eighths from -1 to 1, which make the logits exact in float32.
std::uint64_t DrawEighth(Draw& draw, DataType dtype) {
  return Encode(static_cast<Real>(draw.Below(17)) / 8 - 1, dtype);
}

struct Layer {
  Layer(Draw& draw, Device device, DataType dtype)
      : x(device, dtype, {kTokens, kWidth}),
        router(device, dtype, {1, kExperts, kWidth}),
        gate_up(device, dtype, {kExperts, 2 * kInner, kWidth}),
        down(device, dtype, {kExperts, kWidth, kInner}),
        out(device, dtype, {kTokens, kWidth}),
        program(device) {
    for (Array* array : {&router, &gate_up, &down})
      array->Fill([&](const Place&) { return DrawEighth(draw, dtype); });
    const Tensor logits =
        New<Linear>(program, x, router.tensor().Squeeze(0), std::nullopt, kFloat32);
    const auto [weights, ids] = New<TopkSoftmax>(program, logits, kTopK, true);
    const auto [rows, offsets, inverse] = New<MoePermute>(program, x, ids, kExperts);
    const Tensor both = New<GroupedLinear>(program, rows, gate_up, offsets);
    const Tensor hidden = New<SiluAndMul>(program, both);
    const Tensor results = New<GroupedLinear>(program, hidden, down, offsets);
    Append<MoeUnpermute>(program, results, inverse, weights, out);
  }

  static Reals Product(const Array& matrices, std::size_t number, const Reals& vector) {
    Reals result(matrices.shape()[1]);
    ForEachPlace({result.size(), vector.size()}, [&](const Place& at) {
      result[at[0]] += matrices.Value({number, at[0], at[1]}) * vector[at[1]];
    });
    return result;
  }

  Reals Reference(std::size_t token) const {
    Reals row;
    for (std::size_t i = 0; i < kWidth; ++i) row.push_back(x.Value({token, i}));
    Reals logits = Product(router, 0, row);
    Reals sum(kWidth);
    Real total = 0;
    for (std::size_t j = 0; j < kTopK; ++j) {
      const auto best = std::ranges::max_element(logits);
      const auto expert = static_cast<std::size_t>(best - logits.begin());
      const Real weight = std::exp(std::exchange(*best, -INFINITY));
      Reals hidden = Product(gate_up, expert, row);
      for (std::size_t i = 0; i < kInner; ++i)
        hidden[i] *= hidden[kInner + i] / (1 + std::exp(-hidden[i]));
      hidden.resize(kInner);
      const Reals result = Product(down, expert, hidden);
      for (std::size_t i = 0; i < kWidth; ++i) sum[i] += weight * result[i];
      total += weight;
    }
    for (Real& value : sum) value /= total;
    return sum;
  }

  Array x, router, gate_up, down, out;
  Program program;
};

DEVICE_TEST(ExpertLayerTest, OneGraphIsRightForEachRouting) {
  const Stream stream(device());
  for (const DataType dtype : {kFloat32, kBFloat16}) {
    Draw draw(device(), 0);
    Layer layer(draw, device(), dtype);
    EXPECT_EQ(layer.program.size(), 7U);
    // In every second batch all tokens are alike, so most experts get none.
    for (int batch = 0; batch < 6; ++batch) {
      layer.x.Fill([&](const Place& at) {
        return batch % 2 == 1 && at[0] > 0 ? layer.x.Get({0, at[1]}) : DrawEighth(draw, dtype);
      });
      layer.program.Launch(stream);
      stream.Synchronize();
      layer.out.Fetch();
      for (std::size_t token = 0; token < kTokens; ++token) {
        const Reals wanted = layer.Reference(token);
        Real error = 0;
        Real norm = 0;
        for (std::size_t i = 0; i < kWidth; ++i) {
          error = std::hypot(error, layer.out.Value({token, i}) - wanted[i]);
          norm = std::hypot(norm, wanted[i]);
        }
        EXPECT_LE(error, (dtype == kFloat32 ? 1e-6 : 2e-2) * norm) << batch << ", " << token;
      }
    }
  }
}

DEVICE_TEST(ExpertLayerTest, AHundredRunsGiveTheSameBits) {
  const Stream stream(device());
  Draw draw(device(), 1);
  Layer layer(draw, device(), kFloat32);
  layer.x.Fill([&](const Place&) { return DrawEighth(draw, kFloat32); });
  std::vector<std::uint64_t> first;
  for (int run = 0; run < 100; ++run) {
    layer.out.Fill([](const Place&) { return std::uint64_t{0}; });
    layer.program.Launch(stream);
    stream.Synchronize();
    if (run == 0) first = layer.out.Fetch().Flat();
    ASSERT_EQ(layer.out.Fetch().Flat(), first) << "run " << run;
  }
  EXPECT_NE(first, std::vector<std::uint64_t>(first.size()));
}

}  // namespace
}  // namespace infini::ops::testing
