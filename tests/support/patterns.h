#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "support/array.h"

namespace infini::ops::testing {

// Data that sorting and selection treat differently. An integer dtype has its lowest value for
// -inf, and its highest for NaN.
enum class Pattern {
  kRandom,  // Normal floats, or integers from the whole range.
  kAllEqual,
  kSorted,
  kReversed,
  kFewValued,
  kMostlyMinusInfinity,
  kAllNan,        // With any sign and payload.
  kZerosAndNans,  // Zeros of both signs, such NaNs, and a few ones.
  kNarrow,        // Keys that differ only in their lowest bits.
  kClustered,     // Those, and a few from the whole range.
  kMixed,         // `Draw::Element`: small numbers, extremes and arbitrary bits.
};

inline constexpr std::array kAllPatterns{
    Pattern::kRandom,    Pattern::kAllEqual,     Pattern::kSorted,
    Pattern::kReversed,  Pattern::kFewValued,    Pattern::kMostlyMinusInfinity,
    Pattern::kAllNan,    Pattern::kZerosAndNans, Pattern::kNarrow,
    Pattern::kClustered, Pattern::kMixed};

std::string NameOf(Pattern pattern);

// Sets and uploads every element. A sorted array is so along each of its dimensions.
void FillWith(Pattern pattern, Array& array, std::uint64_t seed = 0);

Array Patterned(Pattern pattern, Device device, DataType dtype, const Shape& shape,
                const Placement& placement = {});

}  // namespace infini::ops::testing
