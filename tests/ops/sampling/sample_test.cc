// The calls of the sampling family: examples, special rows, plans, refusals and bad data.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/top_k_top_p_sampling_from_logits.h"
#include "ops/sampling/requests.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using FromLogits = TopKTopPSamplingFromLogits;

constexpr Real kInf = INFINITY;

DEVICE_SUITE(SampleTest);

void ExpectProbs(const Array& logits, const SamplingFilters& filters,
                 const std::vector<Real>& wanted) {
  Array probs(logits.device(), kFloat32, logits.shape());
  SamplingProbs::Call(logits, filters, probs);
  probs.Fetch();
  for (std::size_t t = 0; t < wanted.size(); ++t)
    EXPECT_LE(std::abs(probs.Value({0, t}) - wanted[t]), 1e-6 * wanted[t]) << "token " << t;
}

DEVICE_TEST(SampleTest, FiltersKeepTheLowestOfTiedTokens) {
  const Real eighth = std::log(0.125L);
  const Array logits = Make(kFloat32, {1, 5}, {eighth, std::log(0.5L), eighth, eighth, eighth});
  ExpectProbs(logits, {.top_k = 2}, {0.2, 0.8, 0, 0, 0});
  ExpectProbs(logits, {.top_p = 0.7}, {1 / 6.0, 2 / 3.0, 1 / 6.0, 0, 0});
  ExpectProbs(logits, {.min_p = 0.24}, {0.125, 0.5, 0.125, 0.125, 0.125});
  ExpectProbs(logits, {.min_p = 0.26}, {0, 1, 0, 0, 0});
  const Array equal = Make(kBFloat16, {1, 10}, std::vector<Real>(10, 2));
  ExpectProbs(equal, {.top_p = 0.3}, {1 / 3.0, 1 / 3.0, 1 / 3.0, 0});
  ExpectProbs(equal, {.temperature = 0}, {1, 0});
}

DEVICE_TEST(SampleTest, InfinitiesShareTheMassUnlessTheyAreBanned) {
  const Array logits = Make(kFloat16, {1, 5}, {kInf, 60000, kInf, kInf, -kInf});
  const Array tokens = Make(kInt32, {1, 2}, {2, 4});
  const Array bias = Make(kFloat32, {1, 2}, {-kInf, kInf});
  ExpectProbs(logits, {.bias_tokens = tokens, .bias = bias, .temperature = 1e30},
              {0.5, 0, 0, 0.5, 0});
}

DEVICE_TEST(SampleTest, ARowWithoutATokenDisturbsNoOther) {
  const Array logits =
      Make(kFloat32, {5, 2}, {NAN, 1, -kInf, -kInf, 1, 2, -kInf, 2, /*not allowed:*/ NAN, 1});
  const Array allowed = Make(kInt32, {5, 1}, {3, 3, /*beyond the vocabulary:*/ 4, 3, 2});
  Array tokens = Empty(kInt64, {5});
  Sample::Call(logits, 0, 0, {.allowed = allowed}, tokens);
  EXPECT_TRUE(tokens.Holds({-1, -1, -1, 1, -1}));
}

DEVICE_TEST(SampleTest, OnePlanServesAllNumbersAndTheyDrawWhatTensorsDo) {
  Draw draw(device(), 1);
  const std::vector<Real> values = AnyLogits(draw, Logits::kFlat, kFloat32, 500);
  const Array logits = Make(kFloat32, {1, 500}, values);
  Array token = Empty(kInt64, {1});
  const auto plan = Sample::Make(logits, 0, 0, {}, token);
  for (int step = 0; step < 10; ++step) {
    (*plan)(logits, UINT64_MAX, step, {.temperature = 2, .top_k = 50 * step, .top_p = 0.9}, token);
    const Request request{.logits = values,
                          .seed = -1,
                          .position = step,
                          .temperature = 2,
                          .top_k = 50 * step,
                          .top_p = 0.9F};
    EXPECT_TRUE(token.Holds({Batch(device(), kFloat32, {request}).Tokens().Value({0})}));
  }
}

// A change to any of these changes every token that anyone has recorded.
DEVICE_TEST(SampleTest, TheTokensOfASeedAreFixed) {
  std::vector<Real> values(1000);
  for (std::size_t t = 0; t < values.size(); ++t) values[t] = static_cast<Real>(t * 37 % 101) / 16;
  const Array logits = Make(kBFloat16, {1, 1000}, values);
  const Array top_k = Make(kInt32, {4}, {0, 0, 50, 400});
  const Array top_p = Make(kFloat32, {4}, {1, 0.25, 0.9, 0.5});
  const Array position = Make(kInt64, {}, {3});
  Array tokens = Empty(kInt64, {4});
  Sample::Call(logits.tensor().Expand({4, 1000}), 42, position, {.top_k = top_k, .top_p = top_p},
               tokens);
  EXPECT_TRUE(tokens.Holds({632, 524, 696, 494}));
}

DEVICE_TEST(SampleTest, TheWorkspaceIsAtMostAQuarterOfTheLogitsWhateverTheLists) {
  for (const std::size_t rows : {1, 2, 20, 300}) {
    for (const std::size_t vocabulary : {1, 385, 513, 8193, 12000, 16385, 128256, 1 << 20}) {
      for (const std::size_t length : {std::size_t{0}, 3 * vocabulary}) {
        const Tensor logits = Like(kBFloat16, {rows, vocabulary});
        const Tensor list = Like(kInt32, {rows, length});
        const SamplingFilters filters{
            .bias_tokens = list, .bias = Like(kFloat32, list.shape()), .history = list};
        const auto plan = SampleWithLogprobs::Make(logits, 1, 0, 0, filters, Like(kInt64, {rows}),
                                                   Like(kFloat32, {rows}), Like(kInt64, {rows, 1}),
                                                   Like(kFloat32, {rows, 1}));
        const std::size_t floor = vocabulary < 16384 ? 8192 + 256 * rows : 0;
        EXPECT_LE(plan->workspace_size_in_bytes(), std::max(rows * vocabulary * 2 / 4, floor))
            << rows << " rows of " << vocabulary;
      }
    }
  }
}

DEVICE_TEST(SampleTest, FlashInfersFormDrawsEachOutputOnItsOwn) {
  const Real eighth = std::log(0.125L);
  const Array logits =
      Make(kFloat32, {2, 5}, {0, 0, 0, 0, 99, eighth, std::log(0.5L), eighth, eighth, eighth});
  const Array indices = Make(kInt64, {200}, std::vector<Real>(200, 1));
  const auto counts_for = [&](const char* order, std::int64_t offset) {
    Array out = Empty(kInt64, {200});
    FromLogits::Call(logits, 2, 0.7, indices, order, true, false, 5, offset, out);
    std::vector<int> counts(5);
    for (const std::uint64_t token : out.Fetch().Flat()) ++counts.at(token);
    return counts;
  };
  // The best token has 0.8 of what top-k leaves, but only 0.5 of the whole.
  EXPECT_EQ(counts_for("top_k_first", 0), (std::vector{0, 200, 0, 0, 0}));
  const std::vector<int> joint = counts_for("joint", 0);
  EXPECT_NEAR(joint[0], 40, 20);
  EXPECT_EQ(joint[0] + joint[1], 200);
  EXPECT_NE(counts_for("joint", 1), joint);

  Array out = Empty(kInt32, {2});
  FromLogits::Call(logits, Make(kInt32, {2}, {0, 1}), Make(kFloat16, {2}, {0.5, 1}), std::nullopt,
                   "top_k_first", false, false, 5, std::nullopt, out);
  EXPECT_TRUE(out.Holds({4, 1}));
}

DEVICE_TEST(SampleTest, TheJointOrderTakesAShareOfTheWholeMassAtALargeK) {
  const Array logits = Make(kFloat32, {1, 1000}, std::vector<Real>(1000, 0));
  const Array indices = Make(kInt32, {100}, std::vector<Real>(100, 0));
  Array out = Empty(kInt32, {100});
  FromLogits::Call(logits, 500, 0.2, indices, "joint", true, false, 5, 0, out);
  const std::uint64_t highest = std::ranges::max(out.Fetch().Flat());
  EXPECT_TRUE(highest >= 150 && highest < 200) << highest;
}

DEVICE_TEST(SampleTest, BadDataIsReportedWithItsRow) {
  const Array logits = Make(kFloat32, {2, 3}, {0, 99, 0, 0, 0, 99});
  const auto error_for = [&](const SamplingFilters& filters, Real second_token = -1) {
    Array tokens = Empty(kInt64, {2});
    const std::string error = BadData([&] { Sample::Call(logits, 0, 0, filters, tokens); });
    EXPECT_TRUE(device().IsHost() ? tokens.Matches() : tokens.Holds({1, second_token}));
    return error;
  };
  const auto reals = [&](Real second) { return Make(kFloat32, {2}, {1, second}); };
  const Array integers = Make(kInt32, {2}, {1, -1});
  EXPECT_EQ(error_for({.temperature = reals(NAN)}),
            "sample: temperature is nan in row 1; expected a finite number of 0 or more");
  EXPECT_EQ(error_for({.min_p = reals(1.5)}), "sample: min_p is 1.5 in row 1; expected 0 to 1");
  EXPECT_EQ(error_for({.top_k = integers}), "sample: top_k is -1 in row 1; expected 0 or more");
  EXPECT_EQ(error_for({.top_p = reals(0)}),
            "sample: top_p is 0 in row 1; expected above 0, and at most 1");
  EXPECT_EQ(error_for({.prompt_length = integers}),
            "sample: prompt_length is -1 in row 1; expected 0 or more");
  EXPECT_EQ(error_for({.repetition_penalty = reals(0)}),
            "sample: repetition_penalty is 0 in row 1; expected a finite number above 0");
  EXPECT_EQ(
      error_for({.presence_penalty = reals(kInf)}),
      "sample: frequency_penalty or presence_penalty is inf in row 1; expected a finite number");
  EXPECT_EQ(error_for({.history = Make(kInt64, {2, 1}, {-1, 3})}, 2),
            "sample: index 3 is out of range for size 3");
  EXPECT_EQ(error_for({.bias_tokens = Make(kInt32, {2, 1}, {-2, 0}),
                       .bias = Make(kFloat32, {2, 1}, {1, 1})},
                      2),
            "sample: index -2 is out of range for size 3");
  const Array probs = Empty(kFloat32, {2, 3});
  EXPECT_EQ(BadData([&] { SamplingProbs::Call(logits, {.top_k = integers}, probs); }),
            "sampling_probs: top_k is -1 in row 1; expected 0 or more");
  const Array out = Empty(kInt32, {2});
  EXPECT_EQ(
      BadData([&] { FromLogits::Call(logits, 0, 1, integers, "joint", true, false, 0, out); }),
      "top_k_top_p_sampling_from_logits: index -1 is out of range for size 2");
}

DEVICE_TEST(SampleTest, Refusals) {
  const Array logits = Make(kFloat32, {2, 3}, {0, 0, 0, 0, 0, 0});
  const Array tokens = Empty(kInt64, {2});
  const auto refusal_of = [&](const SamplingFilters& filters) {
    return Refusal([&] { Sample::Call(logits, 0, 0, filters, tokens); });
  };
  EXPECT_EQ(refusal_of({.top_p = 2}),
            "sample: top_p is 2 in row 0; expected above 0, and at most 1");
  EXPECT_EQ(refusal_of({.top_k = 2.5}), "sample: top_k has dtype float64; expected int32 or int64");
  EXPECT_EQ(refusal_of({.temperature = Like(kInt32, {2})}),
            "sample: temperature has dtype int32; expected a float");
  EXPECT_EQ(refusal_of({.min_p = Like(kFloat32, {2, 1})}),
            "sample: min_p has shape [2, 1]; expected one number, or [2] with one for each row");
  EXPECT_EQ(refusal_of({.allowed = Like(kInt32, {2, 3})}),
            "sample: allowed has shape [2, 3]; expected [2, 1]");
  EXPECT_EQ(refusal_of({.bias = Like(kFloat32, {2, 1})}),
            "sample: only one of bias_tokens and bias is given; expected both or neither");
  EXPECT_EQ(refusal_of({.bias_tokens = Like(kInt32, {2, 2}), .bias = Like(kFloat32, {2, 1})}),
            "sample: bias has shape [2, 1]; expected [2, 2]");
  EXPECT_EQ(refusal_of({.history = Like(kInt32, {2})}),
            "sample: history has shape [2]; expected [2, length]");
  EXPECT_TRUE(tokens.Matches());

  EXPECT_REFUSED(Sample::InferOutput(Like(kFloat32, {3})),
                 "sample: logits has shape [3]; expected [rows, vocabulary]");
  EXPECT_REFUSED(Sample::InferOutput(Like(kFloat64, {2, 3})),
                 "sample: logits has dtype float64; expected float32, bfloat16 or float16");
  EXPECT_REFUSED(Sample::InferOutput(Like(kFloat32, {2, 0})),
                 "sample: logits has a vocabulary of 0; expected 1 to 8388608");
  EXPECT_REFUSED(SampleWithLogprobs::InferOutput(logits, 4),
                 "sample_with_logprobs: n is 4; expected 0 to 3");
  const Array out = Empty(kInt32, {2});
  const std::string op = "top_k_top_p_sampling_from_logits: ";
  EXPECT_REFUSED(FromLogits::Call(logits, 0, 1, std::nullopt, "joint", true, true, 0, out),
                 op + "check_nan is set; expected false: a row with a NaN gives -1");
  EXPECT_REFUSED(
      FromLogits::Call(logits, 0, 1, std::nullopt, "joint", true, false, std::nullopt, out),
      op + "seed is absent; expected one, as Triops keeps no random state");
  EXPECT_REFUSED(FromLogits::Call(logits, 0, 1, std::nullopt, "both", true, false, 0, out),
                 op + R"(filter_apply_order is "both"; expected "top_k_first" or "joint")");
}

}  // namespace
}  // namespace infini::ops::testing
