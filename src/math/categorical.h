#pragma once

// Drawing indices by their weights, which are floats or doubles. Every backend gets the same draws,
// since all that is summed or compared here is an integer.

#include <bit>
#include <cstdint>
#include <limits>

#include "math/distributions.h"
#include "math/divider.h"
#include "math/exponents.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// What a draw gives if its row has nothing left to draw.
inline constexpr std::int64_t kNothingDrawn = -1;

template <class T>
constexpr bool IsWeight(T weight) {
  return weight >= 0 && weight <= std::numeric_limits<T>::max();
}

template <class T>
constexpr bool CanBeDrawn(T weight) {
  return weight > 0 && IsWeight(weight);
}

// A float as its fraction bits and its biased exponent, which for a subnormal goes below 1.
template <class T>
struct SplitFloat {
  using Word = WordOf<T>;
  static constexpr Word kLeadingBit = Word{1} << kFractionBits<T>;

  constexpr explicit SplitFloat(T x) {
    const bool is_subnormal = x < std::numeric_limits<T>::min();
    const auto bits = std::bit_cast<Word>(is_subnormal ? x * static_cast<T>(kLeadingBit) : x);
    fraction = bits % kLeadingBit;
    exponent = static_cast<int>(bits << 1 >> (kFractionBits<T> + 1)) -
               (is_subnormal ? kFractionBits<T> : 0);
  }

  Word fraction = 0;
  int exponent = 0;
};

// The exponential race (Efraimidis and Spirakis): the largest k of weight / Exponential are k draws
// without replacement, in order. A key holds that quotient as a float whose sign bit is one more
// bit of exponent, so it never overflows. It is 0 just for a weight that cannot be drawn.
template <class T>
constexpr WordOf<T> RaceKey(T weight, std::uint32_t random) {
  using Word = WordOf<T>;
  const SplitFloat<T> split(weight);
  const T significand = std::bit_cast<T>(std::bit_cast<Word>(T{1}) | split.fraction);
  const Word key = std::bit_cast<Word>(significand / Exponential<float>(random)) +
                   (static_cast<Word>(split.exponent) << kFractionBits<T>);
  return CanBeDrawn(weight) ? key : 0;
}

// A row of weights in fixed point, scaled by its largest so that their sum just fits 64 bits. Draws
// with replacement invert its running sum, of which only every `kGroup`th value is stored.
template <class T>
class FixedPointRow {
 public:
  // One 32-byte sector of floats. The stored sums then cost a quarter of the weights' traffic.
  static constexpr int kGroup = 8;
  static constexpr std::int64_t GroupsOf(std::int64_t length) { return CeilDiv(length, kGroup); }

  // `headroom` is `std::bit_width(length)`, which nvcc silently gets wrong in device code.
  constexpr FixedPointRow(const T* weights, std::int64_t length, int headroom, T largest)
      : weights_(weights), length_(length), top_(SplitFloat<T>(largest).exponent + headroom) {}

  constexpr std::uint64_t Scaled(T weight) const {
    const SplitFloat<T> split(weight);
    const std::uint64_t significand = std::uint64_t{split.kLeadingBit | split.fraction}
                                      << (63 - kFractionBits<T>);
    const auto shift = static_cast<std::uint32_t>(top_ - split.exponent);
    return CanBeDrawn(weight) && shift < 64 ? significand >> shift % 64 : 0;
  }

  // The index that 64 random bits draw, given the running sum at the end of each group.
  constexpr std::int64_t Draw(const std::uint64_t* sums, std::uint64_t random) const {
    std::int64_t left = GroupsOf(length_);
    if (sums[left - 1] == 0) return kNothingDrawn;
    std::uint64_t target = ScaleBelow(random, sums[left - 1]);
    std::int64_t group = 0;
    for (; left > 1; left -= left / 2) group += sums[group + left / 2 - 1] <= target ? left / 2 : 0;
    target -= group > 0 ? sums[group - 1] : 0;

    // The weights whose running sum is at most the target come before the one that is drawn.
    const std::int64_t first = group * kGroup;
    std::int64_t index = first;
    std::uint64_t sum = 0;
    for (int i = 0; i < kGroup - 1; ++i) {
      sum += Scaled(first + i < length_ ? weights_[first + i] : 0);
      index += sum <= target ? 1 : 0;
    }
    return index;
  }

 private:
  const T* weights_;
  std::int64_t length_;
  int top_;  // The exponent of a weight that would fill all 64 bits.
};

}  // namespace infini::ops::inline triops_abi::math
