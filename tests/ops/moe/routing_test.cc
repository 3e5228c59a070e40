#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "base/moe_routing.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Reals = std::vector<Real>;
using Ids = std::vector<std::size_t>;

constexpr Real kInf = std::numeric_limits<Real>::infinity();
constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

DEVICE_SUITE(RoutingTest);

// The reference, for one token.
struct Gate {
  enum Scoring { kNone, kSigmoid, kSoftmax };

  bool IsMasked(Real x) const { return !(x > -kInf) || (groups > 0 && x == kInf); }

  Reals Scores(const Reals& logits) const {
    Real top = -kInf;
    for (const Real x : logits) top = IsMasked(x) ? top : std::max(top, x);
    Reals scores;
    for (const Real x : logits) {
      scores.push_back(IsMasked(x)           ? 0
                       : scoring == kNone    ? x
                       : scoring == kSigmoid ? 1 / (1 + std::exp(-x))
                       : x == top            ? 1
                                             : std::exp(x - top));
    }
    return scoring == kSoftmax ? Normalized(scores) : scores;
  }

  // None if the rounding of float32 may decide between two experts or groups.
  std::optional<Ids> Picks(const Reals& logits) const {
    const Reals scores = Scores(logits);
    Reals ranks;
    for (std::size_t e = 0; e < logits.size(); ++e)
      ranks.push_back(IsMasked(logits[e]) ? -kInf : bias.empty() ? logits[e] : scores[e] + bias[e]);
    const Real noise = bias.empty() || scoring == kNone ? 0 : 2e-6;
    Ids order = Descending(ranks);
    if (groups > kept_groups) {
      const std::size_t size = logits.size() / groups;
      Reals sums(groups);
      Ids counted(groups);
      for (const std::size_t e : order) sums[e / size] += counted[e / size]++ < 2 ? ranks[e] : 0;
      Ids kept = Descending(sums);
      if (sums[kept[kept_groups - 1]] - sums[kept[kept_groups]] < noise) return std::nullopt;
      kept.resize(kept_groups);
      std::erase_if(order, [&](std::size_t e) { return std::ranges::count(kept, e / size) == 0; });
    }
    for (std::size_t j = 0; j < k && j + 1 < order.size(); ++j) {
      if (ranks[order[j]] - ranks[order[j + 1]] < noise) return std::nullopt;
    }
    order.resize(k);
    return order;
  }

  Reals Weights(const Reals& logits, const Ids& picks) const {
    const Reals scores = Scores(logits);
    Reals weights;
    for (const std::size_t e : picks) weights.push_back(scores.at(e));
    if (renormalize) weights = Normalized(weights);
    for (Real& weight : weights) weight *= scale;
    return weights;
  }

  static Ids Descending(const Reals& values) {
    Ids order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
      return values[a] != values[b] ? values[a] > values[b] : a < b;
    });
    return order;
  }

  static Reals Normalized(Reals values) {
    const Real sum = std::accumulate(values.begin(), values.end(), Real{0});
    for (Real& value : values) value /= sum != 0 ? sum : 1;
    return values;
  }

  Scoring scoring;
  std::size_t k;
  bool renormalize;
  Reals bias{};
  double scale = 1;
  std::size_t groups = 0;  // Only `GroupedTopk` has any.
  std::size_t kept_groups = 0;
};

Reals ValuesOf(const Array& array) {
  Reals values;
  for (const std::uint64_t bits : array.Flat()) values.push_back(Decode(bits, array.dtype()));
  return values;
}

void ExpectRouted(const Gate& gate, const Array& logits, Array& weights, Array& ids) {
  weights.Fetch();
  ids.Fetch();
  const Reals all = ValuesOf(logits);
  const std::size_t experts = logits.shape()[1];
  for (std::size_t t = 0; t < logits.shape()[0]; ++t) {
    const Reals row(&all[t * experts], &all[t * experts] + experts);
    Ids picks;
    for (std::size_t j = 0; j < gate.k; ++j) picks.push_back(ids.Get({t, j}));
    ASSERT_EQ(picks, gate.Picks(row).value_or(picks)) << "token " << t;
    const Reals wanted = gate.Weights(row, picks);
    for (std::size_t j = 0; j < gate.k; ++j) {
      ASSERT_LE(std::abs(weights.Value({t, j}) - wanted[j]), 4e-6 * std::abs(wanted[j]) + 1e-37)
          << "token " << t << " has " << weights.Value({t, j}) << ", not " << wanted[j];
    }
  }
  EXPECT_TRUE(weights.Matches());
  EXPECT_TRUE(ids.Matches());
}

DataType LogitType(Draw& draw) { return draw.Of({kFloat32, kFloat16, kBFloat16}); }

// Multiples of `step`, few or many, so that float32 adds them exactly.
Array Multiples(Draw& draw, const Shape& shape, Real step, bool has_specials) {
  Array array = draw.Output(LogitType(draw), shape);
  const std::size_t count = draw.Of({1, 3, 256});
  const std::size_t odds = has_specials ? draw.Of({2, 20}) : 0;
  const Draw::Unguided unguided(draw);
  array.Fill([&](const Place&) {
    const Real value =
        (static_cast<Real>(draw.Below(count)) - std::floor(static_cast<Real>(count) / 2)) * step;
    const bool is_special = odds > 0 && draw.OneIn(odds);
    return Encode(is_special ? draw.Of({-kInf, -kInf, kNan, kInf, -0.0L}) : value, array.dtype());
  });
  return array;
}

PROPERTY_TEST(RoutingTest, SoftmaxAndSigmoidMatchASort, 200) {
  const std::size_t experts = 1 + draw.Below(draw.Of({8, 40, 300, 600, 3000}));
  const std::size_t tokens = draw.Below(experts > 300 ? 3 : 10);
  Gate gate{draw.Of({Gate::kSigmoid, Gate::kSoftmax}),
            1 + draw.Below(std::min<std::size_t>(experts, draw.Of({8, 8, 80}))), draw.OneIn(2)};
  const Array logits = Multiples(draw, {tokens, experts}, 1 / 16.0, draw.OneIn(3));
  Array weights = draw.Output(kFloat32, {tokens, gate.k});
  Array ids = draw.Output(draw.Of({kInt32, kUInt32, kInt64}), {tokens, gate.k});
  if (draw.OneIn(2)) {
    if (gate.scoring == Gate::kSoftmax) {
      RunPlanned<TopkSoftmax>(device(), logits, gate.k, gate.renormalize, weights, ids);
    } else {
      RunPlanned<TopkSigmoid>(device(), logits, gate.k, gate.renormalize, weights, ids);
    }
    return ExpectRouted(gate, logits, weights, ids);
  }
  const Array bias = Multiples(draw, {experts}, 1 / 1024.0, false);
  gate.bias = ValuesOf(bias);
  Array indices = draw.Output(kInt32, {tokens, gate.k});
  if (gate.scoring == Gate::kSoftmax) {
    RunPlanned<TopkSoftmax>(device(), logits, bias.tensor(), std::nullopt, gate.renormalize,
                            weights, ids, indices);
  } else {
    gate.scale = 2.5;
    RunPlanned<TopkSigmoid>(device(), logits, bias.tensor(), std::nullopt, gate.renormalize,
                            gate.scale, weights, ids, indices);
  }
  ExpectRouted(gate, logits, weights, ids);
  ForEachPlace(indices.shape(), [&](const Place& at) { indices.Set(at, at[1] * tokens + at[0]); });
  EXPECT_TRUE(indices.Matches());
}

PROPERTY_TEST(RoutingTest, GroupedTopkMatchesASort, 150) {
  const std::size_t groups = draw.Of({1, 2, 3, 8, 8, 17, 40});
  const std::size_t size = draw.Of({2, 4, 7, 16, 32, 64});
  const std::size_t kept = 1 + draw.Below(groups);
  const std::size_t tokens = draw.Below(groups * size > 300 ? 3 : 8);
  const std::size_t k = 1 + draw.Below(std::min<std::size_t>(kept * size, draw.Of({8, 8, 80})));
  const Array scores = Multiples(draw, {tokens, groups * size}, 1 / 32.0, draw.OneIn(3));
  const Array bias = Multiples(draw, {groups * size}, 1 / 256.0, false);
  const Gate gate{
      draw.Of({Gate::kNone, Gate::kSigmoid}), k, draw.OneIn(2), ValuesOf(bias), -1.5, groups, kept};
  Array weights = draw.Output(kFloat32, {tokens, k});
  Array ids = draw.Output(kInt32, {tokens, k});
  RunPlanned<GroupedTopk>(device(), scores, bias, groups, kept, k, gate.renormalize, gate.scale,
                          gate.scoring == Gate::kSigmoid ? 1 : 0, weights, ids);
  ExpectRouted(gate, scores, weights, ids);
}

// A GPU's lane has every 32nd expert. Here a few lanes have all the best.
DEVICE_TEST(RoutingTest, TheBestMayAllShareAFewLanes) {
  for (const std::size_t experts : {128, 1024, 4096}) {
    Array logits = Empty(kFloat32, {2, experts});
    logits.Fill([](const Place& at) {
      const Real lane = at[1] % 32;
      return Encode(at[0] == 0 ? lane + at[1] / 8192.0L : -lane, kFloat32);
    });
    Array weights = Empty(kFloat32, {2, 8});
    Array ids = Empty(kInt32, {2, 8});
    RunPlanned<TopkSoftmax>(device(), logits, 8, weights, ids);
    ExpectRouted({Gate::kSoftmax, 8, false}, logits, weights, ids);
  }
}

DEVICE_TEST(RoutingTest, ThreadsShareManyTokens) {
  const Threads threads(3);
  const Array logits = Patterned(Pattern::kRandom, device(), kBFloat16, {200, 128});
  Array weights = Empty(kFloat32, {200, 8});
  Array ids = Empty(kInt32, {200, 8});
  RunPlanned<TopkSigmoid>(device(), logits, 8, true, weights, ids);
  ExpectRouted({Gate::kSigmoid, 8, true}, logits, weights, ids);
}

DEVICE_TEST(RoutingTest, ScoresThatSaturateKeepTheirOrderAndTheirRatios) {
  const Array logits = Make(kFloat32, {2, 3}, {30, 50, 40, -301, -300, -302}, {});
  Array weights = Empty(kFloat32, {2, 2});
  Array ids = Empty(kInt32, {2, 2});
  TopkSigmoid::Call(logits, 2, true, weights, ids);
  EXPECT_TRUE(ids.Holds({1, 2, 1, 0}));
  ExpectRouted({Gate::kSigmoid, 2, true}, logits, weights, ids);

  // The bias picks two experts whose probabilities are both below the least float32.
  const Array far = Make(kFloat32, {1, 3}, {0, -300, -301});
  const Array bias = Make(kFloat32, {3}, {0, 3, 2});
  Array two = Empty(kFloat32, {1, 2});
  Array picks = Empty(kInt32, {1, 2});
  TopkSoftmax::Call(far, bias.tensor(), std::nullopt, true, two, picks, Empty(kInt32, {1, 2}));
  ExpectRouted({Gate::kSoftmax, 2, true, ValuesOf(bias)}, far, two, picks);
}

DEVICE_TEST(RoutingTest, ADroppedGroupLosesEvenToNegativeRanks) {
  const Array scores = Make(kFloat32, {1, 4}, {0.6, 0.2, 0.5, 0.5});
  const Array bias = Make(kFloat32, {4}, {-1, -1, -2, -2});
  Array weights = Empty(kFloat32, {1, 2});
  Array ids = Empty(kInt32, {1, 2});
  GroupedTopk::Call(scores, bias, 2, 1, 2, true, weights, ids);
  EXPECT_TRUE(ids.Holds({0, 1}));
  EXPECT_TRUE(weights.Holds({0.75, 0.25}));
}

DEVICE_TEST(RoutingTest, PaddedTokensGetTheIdMinusOne) {
  const Array logits = Make(kFloat16, {3, 2}, {1, 2, kNan, kNan, 4, 3});
  const Array is_padding = Make(kUInt8, {3}, {0, 7, 0}, {{2}});
  Array weights = Empty(kFloat32, {3, 1});
  Array ids = Empty(kInt64, {3, 1});
  TopkSoftmax::Call(logits, std::nullopt, is_padding.tensor(), true, weights, ids,
                    Empty(kInt32, {3, 1}));
  EXPECT_TRUE(ids.Holds({1, -1, 0}));
  EXPECT_TRUE(weights.Holds({1, 0, 1}));
}

DEVICE_TEST(RoutingTest, Refusals) {
  const Tensor x = Like(kFloat32, {3, 8});
  const Tensor bias = Like(kFloat32, {8});
  const Tensor weights = Like(kFloat32, {3, 3});
  const Tensor ids = Like(kInt32, {3, 3});
  EXPECT_REFUSED(TopkSoftmax::Make(bias, 3, weights, ids),
                 "topk_softmax: gating_output has shape [8]; expected [tokens, experts]");
  EXPECT_REFUSED(
      TopkSoftmax::Make(Like(kFloat64, {3, 8}), 3, weights, ids),
      "topk_softmax: gating_output has dtype float64; expected float32, float16 or bfloat16");
  EXPECT_REFUSED(TopkSoftmax::Make(x, 9, weights, ids), "topk_softmax: k is 9; expected 1 to 8");
  EXPECT_REFUSED(TopkSigmoid::Make(x, 2, weights, ids),
                 "topk_sigmoid: weights has shape [3, 3]; expected [3, 2]");
  EXPECT_REFUSED(TopkSigmoid::Make(x, bias, std::nullopt, true, 1e39, weights, ids, ids),
                 "topk_sigmoid: routed_scaling_factor is 1e+39; expected a finite float32");
  EXPECT_REFUSED(GroupedTopk::Make(x, weights, 2, 1, 3, true, weights, ids),
                 "grouped_topk: bias has shape [3, 3]; expected [8]");
  EXPECT_REFUSED(
      GroupedTopk::Make(x, bias, 3, 1, 3, true, weights, ids),
      "grouped_topk: num_expert_group is 3; expected it to divide 8 experts into groups of 2 or "
      "more");
  EXPECT_REFUSED(GroupedTopk::Make(x, bias, 2, 3, 3, true, weights, ids),
                 "grouped_topk: topk_group is 3; expected 1 to 2");
  EXPECT_REFUSED(GroupedTopk::Make(x, bias, 4, 1, 3, true, weights, ids),
                 "grouped_topk: topk is 3; expected at most 2, the experts of the kept groups");
  EXPECT_REFUSED(GroupedTopk::Make(x, bias, 2, 1, 3, true, 1.0, 2, weights, ids),
                 "grouped_topk: scoring_func is 2; expected 0 for none, or 1 for the sigmoid");
}

}  // namespace
}  // namespace infini::ops::testing
