#pragma once

// The arithmetic of a router in a mixture of experts: how a token's logits become ranks and
// weights. A `library` supplies the exponential, as in `fn::Library`.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/elementary.h"

namespace infini::ops::inline triops_abi::math::routing {

enum class Scoring { kNone, kSigmoid, kSoftmax };

// Calls `visitor(scoring)` with a constant, which keeps the choice out of its loops.
template <class Visitor>
[[gnu::always_inline]] constexpr void VisitScoring(Scoring scoring, const Visitor& visitor) {
  if (scoring == Scoring::kSigmoid) return visitor(Scoring::kSigmoid);
  scoring == Scoring::kNone ? visitor(Scoring::kNone) : visitor(Scoring::kSoftmax);
}

// The logit of an expert that ranks last and has the weight 0.
inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

// Masks NaN, and whatever is above `largest`.
constexpr float MaskAbove(float largest, float x) { return x <= largest ? x : +kMasked; }

// The radix sort transform, of a number that is not NaN. No number has the key 0. Adding 0 gives
// -0.0 the key of 0.0.
constexpr std::uint32_t KeyOf(float x) {
  const auto bits = std::bit_cast<std::int32_t>(x + 0.0F);
  return static_cast<std::uint32_t>(bits ^ (bits >> 31 | INT32_MIN));
}

constexpr float ValueOf(std::uint32_t key) {
  const auto bits = static_cast<std::int32_t>(key);
  return std::bit_cast<float>(bits ^ (~bits >> 31 | INT32_MIN));
}

// A sum that is NaN ranks last.
constexpr std::uint32_t KeyOfSum(float a, float b) { return KeyOf(MaskAbove(-kMasked, a + b)); }

// The best two keys of a group, whose sum ranks it.
struct BestTwo {
  constexpr void Add(std::uint32_t key) {
    second = std::max(+second, std::min(+first, +key));
    first = std::max(+first, +key);
  }
  constexpr std::uint32_t GroupKey() const { return KeyOfSum(ValueOf(first), ValueOf(second)); }

  std::uint32_t first = 0;
  std::uint32_t second = 0;
};

// A key above the complement of an id. No two items are equal, and of two with the same key the
// lower id is the greater.
using Item = std::uint64_t;
constexpr Item ItemOf(std::uint32_t key, std::uint32_t id) { return Item{key} << 32 | ~id; }
constexpr std::uint32_t KeyIn(Item item) { return static_cast<std::uint32_t>(item >> 32); }
constexpr std::uint32_t IdIn(Item item) { return ~static_cast<std::uint32_t>(item); }

// Scores that are divided by their sum are first divided by exp(`shift`), where `shift` is their
// largest `Exponent`. So they cannot overflow, or all underflow.
struct Normalizer {
  float shift = 0;
  float sum = 1;
};

// A softmax's score is proportional to exp(x), and a sigmoid is exp(min(x, 0)) / (1 + exp(-|x|)).
constexpr float Exponent(Scoring scoring, float logit) {
  return scoring == Scoring::kSigmoid && logit > 0 ? 0 : logit;
}

// A score before its division by the sum. In a softmax, logits of +inf share all the weight.
constexpr float Term(auto library, Scoring scoring, float logit, float shift) {
  float term = logit;
  if (scoring != Scoring::kNone) {
    const float exponent = Exponent(scoring, logit);
    term = library(fn::Exp{}, exponent == shift ? 0 : exponent - shift);
    if (scoring == Scoring::kSigmoid) term /= 1 + library(fn::Exp{}, -std::fabs(logit));
  }
  return logit == kMasked ? 0 : term;
}

constexpr float Divided(float term, float sum) { return term / (sum != 0 ? sum : 1); }

constexpr float Weight(auto library, Scoring scoring, float logit, Normalizer normalizer) {
  return Divided(Term(library, scoring, logit, normalizer.shift), normalizer.sum);
}

// The key of a score plus its bias. Without a bias, experts rank by their logits, which also keeps
// apart those whose scores round to the same float. Only a softmax needs the `row`'s normalizer.
constexpr std::uint32_t BiasedKey(auto library, Scoring scoring, float logit, float bias,
                                  Normalizer row) {
  float score = logit;
  if (scoring == Scoring::kSigmoid) score = library(fn::Sigmoid{}, logit);
  if (scoring == Scoring::kSoftmax)
    score = Term(library, scoring, logit, row.shift) * (1 / row.sum);
  return KeyOfSum(logit == kMasked ? logit : score, bias);
}

}  // namespace infini::ops::inline triops_abi::math::routing
