#include "base/multinomial.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "math/categorical.h"
#include "statistics.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(MultinomialTest);

// Weights of every size that the dtype has, or small whole ones. The last of each row is above 0.
Array AnyWeights(Draw& draw, const Shape& shape) {
  Array weights = draw.Output(draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64}), shape);
  const bool is_wild = draw.OneIn(2);
  const Draw::Unguided unguided(draw);
  weights.Fill([&](const Place& at) {
    const Real value = is_wild ? std::abs(Decode(draw.Element(weights.dtype()), weights.dtype()))
                               : static_cast<Real>(draw.Below(4));
    const bool is_usable = std::isfinite(value) && (value > 0 || at.back() + 1 < shape.back());
    return Encode(is_usable ? value : 1, weights.dtype());
  });
  return weights;
}

Shape AnyRows(Draw& draw) {
  const auto length = draw.Of<std::size_t>({1, 7, 8, 9, 1 + draw.Below(70), 1 + draw.Below(3000)});
  return draw.OneIn(3) ? Shape{length} : Shape{draw.Below(length < 100 ? 20 : 4), length};
}

std::vector<std::vector<Real>> RowsOf(Array& array) {
  const std::vector<Real> values = FetchValues(array);
  std::vector<std::vector<Real>> rows;
  for (auto row = values.begin(); row != values.end(); row += array.shape().back())
    rows.emplace_back(row, row + array.shape().back());
  return rows;
}

// Draws on the tested device, expects the very same from the CPU, and returns the rows.
std::vector<std::vector<Real>> Drawn(Draw& draw, Array& weights, std::size_t samples,
                                     bool replacement, std::uint64_t seed) {
  Shape shape = weights.shape();
  shape.back() = samples;
  Array out = draw.Output(kInt64, shape);
  RunPlanned<Multinomial>(out.device(), weights, samples, replacement, seed, 3, out);
  Array on_cpu({}, kInt64, shape);
  Multinomial::Call(Array({}, weights.dtype(), weights.shape(), FetchValues(weights), {}), samples,
                    replacement, Array({}, kUInt64, {2}, {static_cast<Real>(seed), 3}, {}), on_cpu);
  EXPECT_TRUE(out.Holds(FetchValues(on_cpu)));
  return RowsOf(out);
}

PROPERTY_TEST(MultinomialTest, WithReplacementInvertsTheRunningSum, 60) {
  Array weights = AnyWeights(draw, AnyRows(draw));
  const std::uint64_t seed = draw.Element(kUInt64);
  const std::size_t samples = 1 + draw.Below(draw.OneIn(4) ? 600 : 5);
  const auto drawn = Drawn(draw, weights, samples, samples > 1 || draw.OneIn(2), seed);
  std::size_t number = 0;
  for (const std::vector<Real>& row : RowsOf(weights)) {
    std::vector<Real> sums(row.size());
    std::partial_sum(row.begin(), row.end(), sums.begin());
    for (const Real index : drawn[number / samples]) {
      const auto words = math::Philox(seed, number / 2, 3);
      const Real fraction =
          (words[number % 2 * 2] * 0x1p-32L + words[number % 2 * 2 + 1]) * 0x1p-32L;
      ASSERT_EQ(index, std::ranges::upper_bound(sums, fraction * sums.back()) - sums.begin());
      ++number;
    }
  }
}

PROPERTY_TEST(MultinomialTest, WithoutReplacementRunsAnExponentialRace, 60) {
  Array weights = AnyWeights(draw, AnyRows(draw));
  const std::uint64_t seed = draw.Element(kUInt64);
  const std::vector<std::vector<Real>> rows = RowsOf(weights);
  std::size_t most = weights.shape().back();
  for (const std::vector<Real>& row : rows)
    most = std::min<std::size_t>(most, row.size() - std::ranges::count(row, 0));
  if (most < 2) return;
  const std::size_t samples = draw.OneIn(3) ? most : 2 + draw.Below(most - 1);
  const auto drawn = Drawn(draw, weights, samples, false, seed);
  for (std::size_t r = 0, number = 0; r < rows.size(); ++r) {
    std::vector<Real> speeds;
    for (const Real weight : rows[r]) {
      const Real word = math::Philox(seed, number / 4, 3)[number % 4];
      speeds.push_back(weight / -std::log((0x1p32L - word - 0.5L) * 0x1p-32L));
      ++number;
    }
    std::vector<Real> best = speeds;
    std::ranges::sort(best, std::greater());
    EXPECT_EQ(std::set(drawn[r].begin(), drawn[r].end()).size(), samples);
    for (std::size_t i = 0; i < samples; ++i)
      ASSERT_LT(std::abs(speeds.at(static_cast<std::size_t>(drawn[r][i])) / best[i] - 1), 1e-6);
  }
}

// Neither the largest weights, whose sum overflows, nor subnormal ones may change the chances.
DEVICE_TEST(MultinomialTest, PairsOfDrawsPassAChiSquareTestAtEveryScale) {
  const std::vector<Real> weights{0, 1, 7, 0, 0, 2, 0, 0, 3, 6, 0};
  constexpr std::size_t kRows = 2000;
  for (const bool replacement : {false, true}) {
    std::map<std::vector<Real>, double> chances;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      for (std::size_t j = 0; j < weights.size(); ++j) {
        if (weights[i] * weights[j] > 0 && (replacement || i != j))
          chances[{Real(i), Real(j)}] = static_cast<double>(weights[i] / 19 * weights[j] /
                                                            (replacement ? 19 : 19 - weights[i]));
      }
    }
    for (const auto& [dtype, scale] :
         {std::pair{kFloat32, -149}, {kFloat32, 125}, {kFloat64, -1074}, {kFloat64, 1021}}) {
      std::vector<Real> scaled = weights;
      for (Real& weight : scaled) weight = std::ldexp(weight, scale);
      const Array row = Make(dtype, {scaled.size()}, scaled);
      Array out = Empty(kInt64, {kRows, 2});
      Multinomial::Call(row.tensor().Expand({kRows, scaled.size()}), 2, replacement, scale, out);
      EXPECT_TRUE(Follows(RowsOf(out), chances)) << scale << " " << replacement;
    }
  }
}

// A seed that leads to such words is too rare to search for.
TEST(CategoricalTest, NoRandomWordDrawsAWeightOfZero) {
  std::vector<float> weights(20);
  weights[9] = 3;
  weights[10] = 1;
  const math::FixedPointRow<float> row(weights.data(), 20, /*headroom=*/5, 3);
  const std::uint64_t total = row.Scaled(3) + row.Scaled(1);
  const std::uint64_t sums[] = {0, total, total};
  EXPECT_EQ(row.Draw(sums, 0), 9);
  EXPECT_EQ(row.Draw(sums, ~0ULL), 10);
  EXPECT_EQ(math::RaceKey(0.0F, 0), 0);
  EXPECT_GT(math::RaceKey(FLT_TRUE_MIN, ~0U), 0);
  EXPECT_GT(math::RaceKey(FLT_MAX, 0), math::RaceKey(FLT_MAX, ~0U));
  EXPECT_GT(math::RaceKey(DBL_TRUE_MIN, ~0U), 0);
  EXPECT_GT(math::RaceKey(DBL_MAX, 0), math::RaceKey(DBL_MAX, ~0U));
}

TEST(CategoricalTest, TheNumberOfThreadsChangesNothing) {
  Array weights({}, kFloat32, {3, 40001});
  weights.Fill([](const Place& at) { return Encode(at[1] % 5, kFloat32); });
  for (const bool replacement : {false, true}) {
    Array alone({}, kInt64, {3, 9001});
    Array together({}, kInt64, {3, 9001});
    for (Array* out : {&alone, &together}) {
      const Threads threads(out == &alone ? 1 : 4);
      RunPlanned<Multinomial>({}, weights, 9001, replacement, 1, *out);
    }
    EXPECT_TRUE(together.Holds(FetchValues(alone)));
  }
}

DEVICE_TEST(MultinomialTest, BadWeightsAreBadData) {
  for (const bool replacement : {false, true}) {
    const auto message_for = [&](const std::vector<Real>& row, const std::vector<Real>& on_gpu) {
      std::vector<Real> values{0, 1, 0x1p-60L};
      values.insert(values.end(), row.begin(), row.end());
      const Array weights = Make(kFloat32, {2, 3}, values);
      Array out = Empty(kInt64, {2, 2});
      const std::string message =
          BadData([&] { Multinomial::Call(weights, 2, replacement, 0, out); });
      EXPECT_TRUE(device().IsHost() ? out.Matches()
                                    : out.Holds({1, replacement ? 1.0L : 2, on_gpu[0], on_gpu[1]}));
      return message;
    };
    const std::string expected = " in row 1; expected finite weights of 0 or more";
    EXPECT_EQ(message_for({0, -2, 0}, {-1, -1}), "multinomial: a weight is -2" + expected);
    EXPECT_EQ(message_for({0, 0, NAN}, {-1, -1}), "multinomial: a weight is nan" + expected);
    EXPECT_EQ(message_for({INFINITY, 0, 0}, {-1, -1}), "multinomial: a weight is inf" + expected);
    const auto too_few = [](const std::string& count) {
      return "multinomial: the number of weights above 0 is " + count +
             " in row 1; expected at least 1, and without replacement at least num_samples";
    };
    EXPECT_EQ(message_for({0, -0.0, 0}, {-1, -1}), too_few("0"));
    if (replacement) continue;
    EXPECT_EQ(message_for({0, 0, 5}, {2, -1}), too_few("1"));
  }
}

DEVICE_TEST(MultinomialTest, RefusesWhatHasNoMeaning) {
  const Tensor weights = Like(kFloat32, {2, 3});
  EXPECT_REFUSED(Multinomial::InferOutput(Like(kInt32, {3}), 1, false),
                 "multinomial: input has dtype int32; expected a float");
  EXPECT_REFUSED(
      Multinomial::InferOutput(Like(kFloat32, {2, 0}), 1, true),
      "multinomial: input has shape [2, 0]; expected a vector or a matrix, with a weight "
      "in each row");
  EXPECT_REFUSED(Multinomial::InferOutput(weights, 0, true),
                 "multinomial: num_samples is 0; expected at least 1");
  EXPECT_REFUSED(Multinomial::InferOutput(weights, 4, false),
                 "multinomial: num_samples is 4; expected at most 3, the length of a row, without "
                 "replacement");
  EXPECT_REFUSED(Multinomial::Make(weights, 2, false, 0, Like(kInt32, {2, 2})),
                 "multinomial: out has dtype int32; expected int64");
}

}  // namespace
}  // namespace infini::ops::testing
