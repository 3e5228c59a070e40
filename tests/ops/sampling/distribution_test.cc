// What is drawn: the probabilities, the logprobs, and the frequencies of the tokens.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>

#include "math/sampling.h"
#include "ops/sampling/requests.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

void ExpectProbs(const Request& request, const Array& probs, std::size_t row, Real token) {
  std::vector<double> got(request.logits.size());
  for (std::size_t t = 0; t < got.size(); ++t) got[t] = static_cast<double>(probs.Value({row, t}));
  const std::size_t kept = got.size() - std::ranges::count(got, 0.0);
  const std::vector<double> wanted = NaiveProbs(request, kept);
  for (std::size_t t = 0; t < got.size(); ++t) {
    // The exponent is rounded to float32, so the error grows with it.
    const double tolerance =
        wanted[t] == 0 ? 0 : wanted[t] * (1e-6 - 3e-7 * std::log(wanted[t])) + 2e-38;
    ASSERT_LE(std::abs(got[t] - wanted[t]), tolerance)
        << "token " << t << " has " << got[t] << ", not " << wanted[t];
  }
  ASSERT_EQ(token < 0, kept == 0);
  ASSERT_TRUE(token == -1 || got.at(static_cast<std::size_t>(token)) > 0) << token;
}

void ExpectLogprobs(const Request& request, const std::vector<Array>& outs, std::size_t row) {
  const std::vector<double> x(request.logits.begin(), request.logits.end());
  const bool has_nan = std::ranges::any_of(x, [](double logit) { return std::isnan(logit); });
  const bool is_void = has_nan || std::ranges::max(x) == -INFINITY;
  const std::vector<std::size_t> order = has_nan ? std::vector<std::size_t>{0} : Ranking(x);
  const auto below_max = [&](double logit) {
    return logit == x[order[0]] ? 0 : logit - x[order[0]];
  };
  double total = 0;
  for (const double logit : x) total += std::exp(below_max(logit));
  const auto expect = [&](Real token, Real logprob) {
    ASSERT_EQ(token < 0, std::isnan(logprob));
    if (token < 0) return;
    const auto wanted =
        static_cast<float>(below_max(x.at(static_cast<std::size_t>(token))) - std::log(total));
    EXPECT_TRUE(logprob == wanted || std::abs(logprob - wanted) <= 5e-7 * (1 - wanted))
        << "token " << token << " has " << logprob << ", not " << wanted;
  };
  expect(outs[0].Value({row}), outs[1].Value({row}));
  for (std::size_t i = 0; i < outs[2].shape()[1]; ++i) {
    ASSERT_EQ(outs[2].Value({row, i}), is_void ? -1 : static_cast<Real>(order[i])) << i;
    expect(outs[2].Value({row, i}), outs[3].Value({row, i}));
  }
}

// Holds all three operators against the naive loops, and against the bits of the CPU.
void CheckBatch(Device device, DataType dtype, const std::vector<Request>& requests, std::size_t n,
                Draw* layouts) {
  const Batch batch(device, dtype, requests, layouts);
  const Array tokens = batch.Tokens();
  const Array probs = batch.Probs();
  const std::vector<Array> outs = batch.WithLogprobs(n);
  EXPECT_EQ(outs[0].Flat(), tokens.Flat());
  for (std::size_t row = 0; row < requests.size() && !::testing::Test::HasFailure(); ++row) {
    const Request& request = requests[row];
    SCOPED_TRACE(::testing::Message()
                 << "row " << row << ", temperature " << request.temperature << ", min_p "
                 << request.min_p << ", top_k " << request.top_k << ", top_p " << request.top_p);
    ExpectProbs(request, probs, row, tokens.Value({row}));
    ExpectLogprobs(request, outs, row);
  }
  if (device.IsHost()) return;
  const Batch on_cpu({}, dtype, requests);
  EXPECT_TRUE(on_cpu.Probs().Flat() == probs.Flat());
  const std::vector<Array> replayed = on_cpu.WithLogprobs(n);
  for (std::size_t i = 0; i < outs.size(); ++i) EXPECT_EQ(replayed[i].Flat(), outs[i].Flat());
}

DataType AnyLogitType(Draw& draw) { return draw.Of({kFloat32, kBFloat16, kFloat16}); }

DEVICE_SUITE(SamplingTest);

PROPERTY_TEST(SamplingTest, MatchesNaiveLoops, 120) {
  const std::size_t vocabulary = 1 + draw.Below(draw.Of({6, 140, 700, 700, 6000}));
  const DataType dtype = AnyLogitType(draw);
  const std::vector<Request> requests = AnyRequests(draw, dtype, 1 + draw.Below(5), vocabulary);
  const std::size_t n = std::min(vocabulary, draw.Below(draw.Of({1, 9, 9, 300})));
  CheckBatch(device(), dtype, requests, n, draw.OneIn(2) ? &draw : nullptr);
}

// These overflow the lists of a select, and one row alone is shared by several blocks.
DEVICE_TEST(SamplingTest, LongRowsOfEveryKind) {
  Draw draw(device(), 1);
  for (const Logits kind : kAllLogits) {
    SCOPED_TRACE(static_cast<int>(kind));
    const DataType dtype = AnyLogitType(draw);
    const std::vector<Real> logits = AnyLogits(draw, kind, dtype, 20001);
    CheckBatch(device(), dtype, {{.logits = logits, .seed = 1, .top_p = 0.3F}}, 1024, nullptr);
    CheckBatch(device(), dtype,
               {{.logits = logits, .top_k = 100, .top_p = 0.9F},
                {.logits = logits, .min_p = 0.01F, .top_k = 9000, .top_p = 0.8F}},
               5, nullptr);
  }
}

DEVICE_TEST(SamplingTest, AVocabularyOfAMillion) {
  Draw draw(device(), 2);
  Request request{.logits = AnyLogits(draw, Logits::kFlat, kFloat32, 1000003),
                  .repetition_penalty = 0.8F,
                  .frequency_penalty = -0.1F,
                  .top_p = 0.9F};
  for (int i = 0; i < 2000; ++i) request.history.push_back(1000002 - draw.Below(4000) * 250);
  CheckBatch(device(), kFloat32, {request}, 3, nullptr);
}

// On a GPU, the blocks that share these rows meet after each of many passes.
DEVICE_TEST(SamplingTest, FlatRowsWithASmallPOrALargeK) {
  Draw draw(device(), 6);
  const std::vector<Real> logits = AnyLogits(draw, Logits::kFlat, kBFloat16, 50000);
  CheckBatch(device(), kBFloat16,
             {{.logits = logits, .seed = 1, .top_p = 0.01F},
              {.logits = logits, .seed = 2, .top_k = 25000, .top_p = 0.1F},
              {.logits = logits, .seed = 3, .top_k = 49999},
              {.logits = logits, .seed = 4, .top_k = 300}},
             0, nullptr);
}

// They name more tokens than the CPU keeps the edits of at a time.
DEVICE_TEST(SamplingTest, ListsMayNameMostOfALargeVocabulary) {
  Draw draw(device(), 7);
  Request request{.logits = AnyLogits(draw, Logits::kFlat, kFloat32, 45000),
                  .prompt_length = 30000,
                  .repetition_penalty = 1.3F,
                  .presence_penalty = 0.5F,
                  .top_k = 20000,
                  .top_p = 0.3F};
  for (int i = 0; i < 80000; ++i) request.history.push_back(draw.Below(45000));
  for (int i = 0; i < 500; ++i) {
    request.bias_tokens.push_back(draw.Below(45000));
    request.bias.push_back(0.01F * static_cast<float>(draw.Below(100)));
  }
  CheckBatch(device(), kFloat32, {request}, 0, nullptr);
}

DEVICE_TEST(SamplingTest, ListsMayBeLongerThanTheVocabulary) {
  Draw draw(device(), 3);
  Request request{.logits = AnyLogits(draw, Logits::kFlat, kFloat32, 600),
                  .prompt_length = 1500,
                  .repetition_penalty = 1.3F,
                  .frequency_penalty = 0.1F};
  for (int i = 0; i < 2500; ++i) {
    request.history.push_back(draw.Below(600));
    request.bias_tokens.push_back(draw.Below(600));
    request.bias.push_back(0.01F * static_cast<float>(draw.Below(100)));
  }
  CheckBatch(device(), kFloat32, {request}, 0, nullptr);
}

// TRIOPS_SAMPLING_REQUESTS sets their number. The CPU gets them in another order, and in batches of
// another size.
DEVICE_TEST(SamplingTest, TheCpuReplaysRandomRequests) {
  const char* const given = std::getenv("TRIOPS_SAMPLING_REQUESTS");
  const std::size_t count = given != nullptr ? std::stoul(given) : 2000;
  for (std::size_t done = 0; done < count && !::testing::Test::HasFailure();) {
    Draw draw(device(), done);
    const std::size_t vocabulary = 1 + draw.Below(draw.OneIn(10) ? 40000 : draw.Of({30, 300, 900}));
    const std::size_t rows = 2 + draw.Below(vocabulary > 1000 ? 6 : 200);
    const DataType dtype = AnyLogitType(draw);
    const std::vector<Request> requests = AnyRequests(draw, dtype, rows, vocabulary);
    std::vector<std::uint64_t> replayed =
        Batch({}, dtype, {requests.rbegin(), requests.rend() - 1}).Tokens().Flat();
    replayed.push_back(Batch({}, dtype, {requests[0]}).Tokens().Get({0}));
    std::ranges::reverse(replayed);
    EXPECT_EQ(Batch(device(), dtype, requests).Tokens().Flat(), replayed) << "after " << done;
    done += rows;
  }
}

// Runs Philox backwards, to the seed and the position whose first draw has these random bits.
void AimAt(std::uint64_t bits, std::uint32_t other_bits, Request& request) {
  const auto inverse = [](std::uint32_t odd) {
    std::uint32_t x = odd;
    for (int step = 0; step < 4; ++step) x *= 2 - odd * x;
    return x;
  };
  constexpr std::uint64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  std::array<std::uint32_t, 4> w{static_cast<std::uint32_t>(bits),
                                 static_cast<std::uint32_t>(bits >> 32), other_bits, 0};
  for (std::uint32_t round = 10; round-- > 0;) {
    const std::uint32_t first = w[3] * inverse(kMultipliers[0]);
    const std::uint32_t third = w[1] * inverse(kMultipliers[1]);
    w = {first,
         static_cast<std::uint32_t>(kMultipliers[1] * third >> 32) ^ w[0] ^ round * 0x9E3779B9,
         third,
         static_cast<std::uint32_t>(kMultipliers[0] * first >> 32) ^ w[2] ^ round * 0xBB67AE85};
  }
  request.position = static_cast<std::int64_t>(std::uint64_t{w[1]} << 32 | w[0]);
  request.seed = static_cast<std::int64_t>(std::uint64_t{w[3]} << 32 | w[2]);
  constexpr std::uint64_t kTotal = std::uint64_t{1} << 63;
  ASSERT_EQ(math::sampling::UniformBelow(kTotal, request.seed, request.position, 0, 0), bits >> 1);
}

DEVICE_TEST(SamplingTest, TheEndsOfTheUniformRangeDrawNoTokenOfProbabilityZero) {
  // Whole groups and their neighbours are banned at both ends, or far too unlikely.
  std::vector<Real> logits(700, -INFINITY);
  logits[3] = logits[299] = logits[411] = logits[699] = -500;
  logits[300] = 1;
  logits[350] = 2;
  logits[410] = 0.5;
  // A small k draws in the order of the logits, and any other row in the order of the tokens.
  const std::pair<Request, std::array<Real, 2>> cases[] = {
      {{.logits = logits}, {300, 410}},
      {{.logits = logits, .min_p = 0.3F}, {300, 350}},
      {{.logits = logits, .top_k = 500}, {300, 410}},
      {{.logits = logits, .top_p = 0.99F}, {300, 410}},
      {{.logits = logits, .top_k = 20}, {350, 410}},
      {{.logits = logits, .top_k = 20, .top_p = 0.7F}, {350, 300}}};
  for (const auto& [request, ends] : cases) {
    std::vector<Request> requests(2, request);
    AimAt(0, 0, requests[0]);
    AimAt(~std::uint64_t{0}, 0, requests[1]);
    EXPECT_TRUE(Batch(device(), kFloat32, requests).Tokens().Holds({ends[0], ends[1]}));
  }

  Draw draw(device(), 4);
  std::vector<Request> requests = AnyRequests(draw, kFloat32, 60, 400);
  for (std::uint32_t i = 0; i < requests.size(); ++i)
    AimAt(i % 2 == 0 ? 0 : ~std::uint64_t{0}, i, requests[i]);
  CheckBatch(device(), kFloat32, requests, 0, nullptr);
}

// Other backends draw the same tokens as the CPU, so this runs only there.
TEST(SamplingFrequencyTest, PassesAChiSquareTestAcrossSeedsAndAcrossPositions) {
  constexpr std::size_t kDraws = 60000;
  constexpr std::size_t kVocabulary = 600;
  Draw draw({}, 5);
  const std::vector<Real> logits = AnyLogits(draw, Logits::kFlat, kFloat32, kVocabulary);
  const Array row({}, kFloat32, {1, kVocabulary}, logits, {});
  const Tensor rows = row.tensor().Expand({kDraws, kVocabulary});
  std::vector<std::int64_t> numbers(kDraws), tokens(kDraws);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor counter(numbers.data(), {kDraws}, kInt64);
  const Tensor out(tokens.data(), {kDraws}, kInt64);
  for (const Request& r :
       std::vector<Request>{{.logits = logits},
                            {.logits = logits, .temperature = 0.7F, .top_p = 0.6F},
                            {.logits = logits, .top_p = 0.05F},
                            {.logits = logits, .min_p = 0.2F, .top_p = 0.9F},
                            {.logits = logits, .top_k = 40, .top_p = 0.8F},
                            {.logits = logits, .top_k = 300, .top_p = 0.7F}}) {
    const std::vector<double> probs = NaiveProbs(r);
    const SamplingFilters filters{
        .temperature = r.temperature, .min_p = r.min_p, .top_k = r.top_k, .top_p = r.top_p};
    for (const bool is_across_seeds : {true, false}) {
      is_across_seeds ? Sample::Call(rows, counter, 7, filters, out)
                      : Sample::Call(rows, 7, counter, filters, out);
      std::vector<double> counts(kVocabulary);
      for (const std::int64_t token : tokens) ++counts.at(token);
      double statistic = 0;
      double freedom = -1;
      for (std::size_t t = 0; t < kVocabulary; ++t) {
        ASSERT_TRUE(probs[t] > 0 || counts[t] == 0) << t;
        if (probs[t] == 0) continue;
        statistic += std::pow(counts[t] - probs[t] * kDraws, 2) / (probs[t] * kDraws);
        ++freedom;
      }
      // The cube root is nearly normal (Wilson and Hilferty).
      const double variance = 2 / (9 * freedom);
      EXPECT_LT(std::abs(std::cbrt(statistic / freedom) - (1 - variance)), 4 * std::sqrt(variance))
          << statistic << " with " << freedom << " degrees of freedom";
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
