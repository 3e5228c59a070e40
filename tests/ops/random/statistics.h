#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "support/array.h"

namespace infini::ops::testing {

// The elements that the device holds, in row-major order.
inline std::vector<Real> FetchValues(Array& array) {
  std::vector<Real> values;
  for (const std::uint64_t bits : array.Fetch().Flat())
    values.push_back(Decode(bits, array.dtype()));
  return values;
}

// Pearson's chi-square test, two-sided, which true randomness fails about once in 100,000 seeds.
// `chances` has every outcome that is possible.
template <class Outcome>
::testing::AssertionResult Follows(const std::vector<Outcome>& outcomes,
                                   const std::map<Outcome, double>& chances) {
  std::map<Outcome, double> counts;
  for (const Outcome& outcome : outcomes) {
    if (!chances.contains(outcome))
      return ::testing::AssertionFailure() << ::testing::PrintToString(outcome) << " is impossible";
    ++counts[outcome];
  }
  double chi_square = 0;
  for (const auto& [outcome, chance] : chances) {
    const double expected = chance * static_cast<double>(outcomes.size());
    chi_square += std::pow(counts[outcome] - expected, 2) / expected;
  }
  // By Wilson and Hilferty, this cube root is nearly normal.
  const auto freedom = static_cast<double>(chances.size() - 1);
  const double variance = 2 / (9 * freedom);
  const double score = (std::cbrt(chi_square / freedom) - 1 + variance) / std::sqrt(variance);
  if (std::abs(score) < 4.4) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "chi-square is " << chi_square << " for " << freedom;
}

// The same, for the outcomes from 0 to `count - 1`, all equally likely.
inline ::testing::AssertionResult AreUniform(const std::vector<int>& outcomes, int count) {
  std::map<int, double> chances;
  for (int i = 0; i < count; ++i) chances[i] = 1.0 / count;
  return Follows(outcomes, chances);
}

}  // namespace infini::ops::testing
