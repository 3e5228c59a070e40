#include "support/scales.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace infini::ops::testing {

Real Format::Epsilon() const { return std::ldexp(2.0L, -digits); }
Real Format::Largest() const { return std::ldexp(2 - Epsilon(), highest_exponent); }
Real Format::Smallest() const { return std::ldexp(Epsilon(), lowest_exponent); }

int Format::AnyExponent(Draw& draw) const {
  const int span = draw.OneIn(2) ? 4 : highest_exponent - lowest_exponent;
  const auto step = static_cast<int>(draw.Below(static_cast<std::size_t>(span)));
  return draw.OneIn(2) ? lowest_exponent + step : highest_exponent - step;
}

::testing::AssertionResult Format::IsNear(Real got, Real exact, Real tolerance) const {
  // An infinity stands for all that is beyond the largest float.
  const Real error =
      std::clamp(got, -Largest(), Largest()) - std::clamp(exact, -Largest(), Largest());
  if (got == Decode(Encode(exact, dtype), dtype) || std::fabs(error) <= tolerance + Smallest())
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << std::setprecision(17) << got << " is not " << exact << " in " << ToString(dtype);
}

const Format& FormatOf(DataType dtype) {
  return *std::ranges::find(kFormats, dtype, &Format::dtype);
}

const Format& AnyFormat(Draw& draw) { return kFormats[draw.Of({0, 1, 2, 2, 3, 3})]; }

std::vector<Real> SwingingFactors(Draw& draw, const Format& format, std::size_t count) {
  std::vector<Real> factors;
  while (factors.size() < count) {
    // A stretch of equal factors, and one of their reciprocals.
    const std::size_t left = (count - factors.size()) / 2;
    if (left == 0) {
      factors.push_back(1);
      break;
    }
    const std::size_t length = 1 + draw.Below(std::min<std::size_t>(left, draw.Of({2, 40, 3000})));
    const int exponent =
        draw.OneIn(4) ? 1 : std::min(format.AnyExponent(draw), -format.lowest_exponent);
    for (const int direction : {1, -1}) {
      for (std::size_t i = 0; i < length; ++i)
        factors.push_back(std::ldexp(draw.Of({1.0L, -1.0L}), direction * exponent));
    }
  }
  return factors;
}

ExactProduct& ExactProduct::operator*=(Real factor) {
  if (factor != 0) exponent_ += std::ilogb(factor);
  sign_ *= std::copysign(factor != 0 ? 1.0L : 0.0L, factor);
  return *this;
}

Real ExactProduct::Value() const { return std::ldexp(sign_, exponent_); }

}  // namespace infini::ops::testing
