#pragma once

// The arithmetic of sampling, which gives the same bits on every backend. It keeps to what IEEE 754
// defines exactly, and calls no library's exp or log. A product that feeds a sum is always an
// explicit `Fma`, so a compiler has nothing left to contract. Masses are in fixed point, so their
// sums are exact in any order.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/order.h"
#include "math/philox.h"

namespace infini::ops::inline triops_abi::math::sampling {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLargest = std::numeric_limits<float>::max();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <class T>
constexpr T Fma(T a, T b, T c) {
  return std::fma(a, b, c);
}

constexpr bool IsNan(float x) { return x != x; }

// The natural logarithm of a positive normal number, to about 15 digits.
constexpr double Log(double x) {
  // x is 2^exponent * m, with m within a factor of the root of 2 from 1.
  constexpr std::int64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  const auto bits = std::bit_cast<std::int64_t>(x);
  const std::int64_t exponent = (bits - kRootOfHalf) >> 52;
  const auto m = std::bit_cast<double>(bits - (exponent << 52));
  // log(m) is 2 atanh(s), which is the sum of 2 s^n / n over odd n.
  const double s = (m - 1) / (m + 1);
  double series = 0;
  for (int n = 17; n > 0; n -= 2) series = Fma(series, s * s, 2.0 / n);
  return Fma(static_cast<double>(exponent), 0.6931471805599453, s * series);
}

// A token's place in the order of top-k and top-p: the larger logit has the smaller key, and of
// equal logits the lower token. NaN comes first. Every filter keeps the keys up to some bound.
using Key = std::uint64_t;

inline constexpr int kTokenBits = 23;
inline constexpr std::int32_t kMaxVocabulary = 1 << kTokenBits;

constexpr Order<std::uint32_t> Descending() { return {DataType::kFloat32, true}; }

constexpr Key KeyOf(float logit, std::int32_t token) {
  return Key{Descending().Key(std::bit_cast<std::uint32_t>(logit))} << kTokenBits |
         static_cast<std::uint32_t>(token);
}
constexpr Key LastKeyOf(float logit) { return KeyOf(logit, kMaxVocabulary - 1); }
constexpr std::int32_t TokenOf(Key key) { return static_cast<std::int32_t>(key % kMaxVocabulary); }
constexpr float LogitOf(Key key) {
  return std::bit_cast<float>(Descending().Bits(static_cast<std::uint32_t>(key >> kTokenBits)));
}

// Compares with a bound, in fewer instructions than a key takes to make.
class Cut {
 public:
  constexpr explicit Cut(Key bound) : logit_(LogitOf(bound)), token_(TokenOf(bound)) {}

  constexpr bool Keeps(float logit, std::int32_t token) const {
    return (logit > logit_) | ((logit == logit_) & (token <= token_));  // Without branches.
  }

 private:
  float logit_;
  std::int32_t token_;
};

// The most probable token has a mass of 2^40, so that of the largest vocabulary still fits.
using Mass = std::uint64_t;

inline constexpr int kMassBits = 40;
inline constexpr float kUnitOfMass = 1.0F / (Mass{1} << kMassBits);
inline constexpr Mass kAllMass = ~Mass{0};

// A row is summarized in groups of neighbouring tokens. The rounding of a group's mass can decide a
// draw, so this size is part of the result, and no matter of tuning.
inline constexpr std::int32_t kGroupSize = 128;

struct alignas(8) Summary {
  // No token of the group has a key below the first, and at least one has a key up to the last.
  constexpr Key FirstKey(std::int32_t group) const { return KeyOf(max, group * kGroupSize); }
  constexpr Key LastKey(std::int32_t group) const { return FirstKey(group) + kGroupSize - 1; }

  float max;   // NaN if any logit is.
  float mass;  // Relative to `max`, which counts as 1.
};

constexpr Summary Summarize(float max, Mass mass) {
  return {max, static_cast<float>(mass) * kUnitOfMass};
}

// Whether a row with this largest logit has a token to draw.
constexpr bool CanDraw(float max) { return max > -kInfinity; }

// The masses exp((logit - max) / temperature), for logits up to `max`.
class Weights {
 public:
  constexpr Weights(float max, float temperature)
      : max_(max < -kLargest ? -kLargest : max), rate_(RateFor(temperature)) {}

  constexpr Mass operator()(float logit) const { return static_cast<Mass>(Real(logit)); }

  // A group that has a mass also has a token with one.
  constexpr Mass OfGroup(const Summary& group) const {
    const float largest = Real(group.max);
    return largest < 1 ? 0 : static_cast<Mass>(largest * group.mass);
  }

  // The share of `logit` in a mass of 1 / `inverse_total`.
  constexpr float Probability(float logit, float inverse_total) const {
    constexpr float kLeast = 0x1p-86F;  // Below this it would be subnormal, or only the clamp's.
    const float mass = Real(logit);
    return mass < kLeast ? 0 : mass * inverse_total;
  }

  // The mass before it is rounded down. Its exp2 has a relative error of at most 2.5e-7.
  constexpr float Real(float logit) const {
    // The exponent is -128 times `depth`, whose clamp to [0, 1] is free on a GPU. It turns the NaN
    // of inf - inf into 0, which gives tokens at +inf the full mass.
    float depth = (max_ - logit) * rate_;
    depth = depth > 0 ? depth : 0;
    depth = depth < 1 ? depth : 1;
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    constexpr float kShifter = 0x1.8p23F + kMassBits;
    const float shifted = Fma(depth, -kOctaves, kShifter);
    const float x = Fma(depth, -kOctaves, kShifter - shifted);
    // The minimax polynomial for 2^x on [-0.5, 0.5] that is exact at 0.
    float power = Fma(x, 0.00132647273F, 0.00967151299F);
    power = Fma(x, power, 0.0555073358F);
    power = Fma(x, power, 0.240222424F);
    power = Fma(x, power, 0.693147004F);
    power = Fma(x, power, 1.0F);
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(power) +
                                (std::bit_cast<std::uint32_t>(shifted) << 23));
  }

 private:
  static constexpr float kOctaves = 128;

  // It is never subnormal: a processor that flushes those would give banned tokens a mass.
  static constexpr float RateFor(float temperature) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kLeast = std::numeric_limits<float>::min();
    const float rate = kLog2E / kOctaves / temperature;
    return rate > kLeast ? rate : kLeast;
  }

  float max_;
  float rate_;
};

// `total` is the row's mass at a temperature of 1.
constexpr float Logprob(float logit, float max, Mass total) {
  const double below = logit == max ? 0 : double{logit} - max;
  return static_cast<float>(below - Log(static_cast<double>(total) * kUnitOfMass));
}

// The last key that `min_p` keeps. Banned tokens lie beyond it.
constexpr Key MinPBound(float max, float temperature, float min_p) {
  if (min_p == 0) return LastKeyOf(-kLargest);
  const double least = Fma<double>(temperature, Log(min_p), max);
  if (least < -kLargest) return LastKeyOf(-kLargest);
  const auto nearest = static_cast<float>(least);
  return nearest < least ? KeyOf(nearest, 0) - 1 : LastKeyOf(nearest);
}

// Top-p keeps a token if the mass before it is below this limit. The slack covers the rounding of p
// and of the masses, so that 0.3 of 10 equal tokens is 3 of them, although 0.3F is above 0.3.
constexpr Mass TopPLimit(float top_p, Mass total) {
  constexpr double kSlack = 1 - 0x1p-22;
  if (top_p == 1) return kAllMass;
  return static_cast<Mass>(top_p * kSlack * static_cast<double>(total)) + 1;
}

// A uniform number below `total`. The seed and the position are Philox's counter, and its key tells
// apart the draws that one token may take.
constexpr Mass UniformBelow(Mass total, std::uint64_t seed, std::uint64_t position,
                            std::uint32_t stream, std::uint32_t round) {
  const auto words = Philox(std::uint64_t{stream} << 32 | round, position, seed);
  return static_cast<Mass>((std::uint64_t{words[1]} << 32 | words[0]) * __uint128_t{total} >> 64);
}

// Moves a number below `from` to the same place below `to`. A group's summary has a slightly other
// mass than its tokens have together.
constexpr Mass Rescale(Mass target, Mass from, Mass to) {
  const double ratio = static_cast<double>(to) / static_cast<double>(from);
  const auto moved = static_cast<Mass>(static_cast<double>(target) * ratio);
  return moved < to ? moved : to - 1;
}

// A sum in which -inf beats +inf, so that a ban always holds.
constexpr float AddBias(float logit, float bias) {
  const float sum = logit + bias;
  return IsNan(sum) && !IsNan(logit) && !IsNan(bias) ? -kInfinity : sum;
}

struct Penalties {
  // For a token in the history, which follows the prompt `count` times.
  constexpr float Apply(float logit, std::uint32_t count) const {
    const float scaled = logit > 0 ? logit / repetition : Fma(logit, repetition, 0.0F);
    if (count == 0) return scaled;
    return AddBias(scaled, -Fma(frequency, static_cast<float>(count), presence));
  }

  float repetition = 1;
  float frequency = 0;
  float presence = 0;
};

}  // namespace infini::ops::inline triops_abi::math::sampling
