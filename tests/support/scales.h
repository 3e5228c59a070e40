#pragma once

// Numbers from the whole exponent range of a float dtype.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "support/draw.h"

namespace infini::ops::testing {

struct Format {
  Real Epsilon() const;
  Real Largest() const;
  Real Smallest() const;  // A subnormal.

  // That of a normal number, and often one near an end of the range.
  int AnyExponent(Draw& draw) const;

  // Whether `got` is `exact` rounded to this format, or within `tolerance` of it.
  ::testing::AssertionResult IsNear(Real got, Real exact, Real tolerance) const;

  DataType dtype;
  int digits, lowest_exponent, highest_exponent;
};

inline constexpr std::array<Format, 4> kFormats{{{DataType::kFloat16, 11, -14, 15},
                                                 {DataType::kBFloat16, 8, -126, 127},
                                                 {DataType::kFloat32, 24, -126, 127},
                                                 {DataType::kFloat64, 53, -1022, 1023}}};

const Format& FormatOf(DataType dtype);
const Format& AnyFormat(Draw& draw);

// Powers of two with any sign, whose running product leaves the range of `format` and comes back:
// that of all is 1 or -1.
std::vector<Real> SwingingFactors(Draw& draw, const Format& format, std::size_t count);

// An exact product of zeros and powers of two, with no limit on its exponent.
class ExactProduct {
 public:
  ExactProduct& operator*=(Real factor);
  Real Value() const;

 private:
  Real sign_ = 1;
  int exponent_ = 0;
};

}  // namespace infini::ops::testing
