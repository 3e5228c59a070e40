// Reductions, scans and writes by index on data from the whole exponent range: where the true
// result fits the dtype, no total on the way to it may overflow or underflow.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <vector>

#include "support/fixture.h"
#include "support/matrices.h"
#include "support/scales.h"
#include "support/scattering.h"

#include "base/cumulative.h"
#include "base/dist.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/variance.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Reals = std::vector<Real>;

DEVICE_SUITE(ExponentRangeTest);

// An array of the shape [outer, length, inner], and its segments along the middle dimension.
struct Segments {
  Segments(Device device, DataType dtype, const Shape& shape, const std::function<Reals()>& make)
      : values(shape[0] * shape[2]), array(device, dtype, shape) {
    for (Reals& segment : values) {
      segment = make();
      for (Real& value : segment) value = Decode(Encode(value, dtype), dtype);
    }
    array.Fill(
        [&](const Place& at) { return Encode(values[at[0] * shape[2] + at[2]][at[1]], dtype); });
  }

  // The segments of a result with the same outer and inner sizes.
  static std::vector<Reals> Of(Array& out) {
    const std::vector<double> elements = Elements(out);
    const Shape& shape = out.shape();
    std::vector<Reals> segments(shape[0] * shape[2]);
    const double* next = elements.data();
    ForEachPlace(shape,
                 [&](const Place& at) { segments[at[0] * shape[2] + at[2]].push_back(*next++); });
    return segments;
  }

  std::vector<Reals> values;
  Array array;
};

// Rows and columns for a thread, a warp, a block and many blocks.
Shape AnySegments(Draw& draw) {
  if (draw.OneIn(12)) return draw.Of<Shape>({{1, 70001, 1}, {1, 2300, 33}, {1, 22000, 3}});
  return {draw.Of<std::size_t>({1, 3}), draw.Of<std::size_t>({2, 3, 8, 33, 100, 513, 1500}),
          draw.Of<std::size_t>({1, 1, 1, 2, 8})};
}

// Elements of one scale or of many, in stretches that may be all zeros.
Reals AnyScales(Draw& draw, const Format& format, std::size_t count) {
  const std::size_t stretch = draw.Of<std::size_t>({1, 40, count, count});
  Reals values(count);
  Real scale = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (i % stretch == 0) scale = draw.OneIn(8) ? 0 : std::ldexp(1.0L, format.AnyExponent(draw));
    values[i] = scale * (static_cast<Real>(draw.Below(3981)) / 1000 - 1.99L);
  }
  return values;
}

Real NormOf(const Reals& values, Real p) {
  const auto is_less = [](Real a, Real b) { return std::fabs(a) < std::fabs(b); };
  const auto [least, most] = std::ranges::minmax(values, is_less);
  const Real unit = std::fabs(p > 0 ? most : least);
  if (unit == 0) return 0;
  Real sum = 0;
  for (const Real x : values) {
    const Real ratio = std::fabs(x) / unit;
    sum += p == 1 ? ratio : p == 2 ? ratio * ratio : std::pow(ratio, p);
  }
  return unit * std::pow(sum, 1 / p);
}

Real MeanOf(const Reals& values) {
  return std::accumulate(values.begin(), values.end(), 0.0L) / static_cast<Real>(values.size());
}

Real VarianceOf(Reals values) {
  const Real mean = MeanOf(values);
  for (Real& x : values) x -= mean;
  return std::pow(NormOf(values, 2), 2) / static_cast<Real>(values.size() - 1);
}

// Half types are computed in float32, and rounded once.
Real ToleranceOf(const Format& format) { return (format.digits < 24 ? 1 : 24) * format.Epsilon(); }

PROPERTY_TEST(ExponentRangeTest, MeansSpreadsAndNormsHoldAtAnyScale, 200) {
  const Format& format = AnyFormat(draw);
  const Shape shape = AnySegments(draw);
  const Segments input(device(), format.dtype, shape,
                       [&] { return AnyScales(draw, format, shape[1]); });
  Array out = Empty(format.dtype, {shape[0], 1, shape[2]});
  const auto expect = [&](const char* name, const std::function<Real(const Reals&)>& exact,
                          bool cancels = false, Real slack = 1) {
    const std::vector<double> got = Elements(out);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const Reals& segment = input.values[i];
      const Real want = exact(segment);
      const Real size = cancels ? NormOf(segment, 1) / static_cast<Real>(segment.size()) : want;
      EXPECT_TRUE(format.IsNear(got[i], want, slack * ToleranceOf(format) * size))
          << name << " of " << input.array.tensor().ToString();
    }
  };
  RunPlanned<Mean>(device(), input.array, 1, true, out);
  expect("mean", MeanOf, true);
  RunPlanned<Var>(device(), input.array, 1, 1.0, true, out);
  expect("var", VarianceOf);
  RunPlanned<Std>(device(), input.array, 1, 1.0, true, out);
  expect("std", [](const Reals& x) { return std::sqrt(VarianceOf(x)); });
  for (const double p : {2.0, draw.Of({1.0, 3.0, 100.0, 0.75, -1.0, -40.0})}) {
    draw.Note("p = " + std::to_string(p));
    RunPlanned<linalg::VectorNorm>(device(), input.array, p, 1, true, out);
    // An order below 1 takes logarithms of up to 64. Rounding one, its product with the order, and
    // the reciprocal of the order can cost 11, 15 and 11 epsilons.
    const Real slack = p > 0 && p < 1 && format.digits >= 24 ? 2 : 1;
    expect("norm", [&](const Reals& x) { return NormOf(x, p); }, false, slack);
  }
}

DEVICE_TEST(ExponentRangeTest, NoSquareOrTotalOfTwoNumbersLeavesTheRange) {
  const auto expect = [&](DataType dtype, const Reals& values, Real exact,
                          const std::function<void(const Tensor&, const Tensor&)>& call) {
    Array out = Empty(dtype, {});
    call(Make(dtype, {values.size()}, values), out);
    EXPECT_TRUE(FormatOf(dtype).IsNear(Elements(out)[0], exact, 1e-6 * exact));
  };
  const auto deviation = [](const Tensor& x, const Tensor& out) { Std::Call(x, out); };
  constexpr Real kRoot = std::numbers::sqrt2_v<Real>;
  expect(kFloat32, {1e20, -1e20}, kRoot * 1e20, deviation);
  expect(kFloat32, {1e-25, -1e-25}, kRoot * 1e-25, deviation);
  expect(kFloat64, {1e160, -1e160}, kRoot * 1e160, deviation);
  for (const Real unit : {1e20, 1e-25}) {
    const Reals sides{3 * unit, 4 * unit};
    expect(kFloat32, sides, 5 * unit, [](auto& x, auto& out) { Norm::Call(x, out); });
    expect(kFloat32, sides, 5 * unit,
           [](auto& x, auto& out) { Dist::Call(x, Scalar(0.0).AsTensor(), out); });
  }
  expect(kFloat32, {3, 4}, 4, [](auto& x, auto& out) { Norm::Call(x, 100, out); });
  expect(kFloat32, {3, 0}, 3, [](auto& x, auto& out) { Norm::Call(x, 1e-6, out); });
  expect(kFloat32, {3e38, 3e38}, 3e38, [](auto& x, auto& out) { Mean::Call(x, out); });
  expect(kFloat32, {1e17, -1e17}, 1.000001e34,
         [](auto& x, auto& out) { Var::Call(x.Expand({500000, 2}), out); });
}

PROPERTY_TEST(ExponentRangeTest, RenormHoldsAtAnyScale, 60) {
  const Format& format = AnyFormat(draw);
  const Shape shape{3, draw.Of<std::size_t>({2, 33, 700}), 1};
  const Segments input(device(), format.dtype, shape,
                       [&] { return AnyScales(draw, format, shape[1]); });
  const double p = draw.Of({1.0, 2.0, 2.0, 3.0});
  const double limit = std::ldexp(1.0, format.AnyExponent(draw));
  Array out = Empty(format.dtype, shape);
  RunPlanned<Renorm>(device(), input.array, p, 0, limit, out);
  const std::vector<Reals> got = Segments::Of(out);
  for (std::size_t row = 0; row < got.size(); ++row) {
    const Real norm = NormOf(input.values[row], p);
    const Real factor = norm > limit ? limit / (norm + 1e-7L) : 1;
    for (std::size_t i = 0; i < shape[1]; ++i) {
      const Real exact = input.values[row][i] * factor;
      ASSERT_TRUE(format.IsNear(got[row][i], exact, ToleranceOf(format) * std::fabs(exact)))
          << "norm " << norm << ", limit " << limit;
    }
  }
}

DEVICE_TEST(ExponentRangeTest, RenormDoesNotRoundItsFactorToAHalfType) {
  Array x = Make(kFloat16, {1, 2}, {60000, 0});
  Renorm::Call(x, 2, 0, 0.001, x);
  EXPECT_TRUE(x.Holds({0.001, 0}));
}

Reals FactorsAroundAZero(Draw& draw, const Format& format, std::size_t count) {
  Reals factors = SwingingFactors(draw, format, count);
  if (draw.OneIn(3)) factors[draw.OneIn(2) ? 0 : draw.Below(count)] = 0;
  return factors;
}

PROPERTY_TEST(ExponentRangeTest, ProductsComeBackFromBeyondTheRange, 150) {
  const Format& format = AnyFormat(draw);
  const Shape shape = AnySegments(draw);
  const Segments input(device(), format.dtype, shape,
                       [&] { return FactorsAroundAZero(draw, format, shape[1]); });
  Array running = Empty(format.dtype, shape);
  Array whole = Empty(format.dtype, {shape[0], 1, shape[2]});
  RunPlanned<Cumprod>(device(), input.array, 1, running);
  RunPlanned<Prod>(device(), input.array, 1, true, whole);
  std::vector<ExactProduct> products(input.values.size());
  ForEachPlace(shape, [&](const Place& at) {
    ExactProduct& product = products[at[0] * shape[2] + at[2]];
    running.Set(at, Encode((product *= input.array.Value(at)).Value(), format.dtype));
    whole.Set(at, running.Get(at));
  });
  EXPECT_TRUE(running.Matches());
  EXPECT_TRUE(whole.Matches());
}

DEVICE_TEST(ExponentRangeTest, ATinyOrZeroFirstFactorMeetsAllTheOthers) {
  for (const Real first : {0.0L, 0x1p-120L}) {
    Reals factors(first == 0 ? 2001 : 241, 2);
    factors[0] = first;
    Array x = Make(kFloat32, {factors.size()}, factors);
    Array product = Empty(kFloat32, {});
    Prod::Call(x, std::nullopt, product);
    Cumprod::Call(x, 0, x);
    std::partial_sum(factors.begin(), factors.end(), factors.begin(), std::multiplies());
    EXPECT_TRUE(x.Holds(factors));
    EXPECT_TRUE(product.Holds({factors.back()}));
  }
}

// A sampler that searches such sums must never land on a token of probability 0.
void ExpectMonotoneSums(Device device, const Segments& input) {
  const Format& format = FormatOf(input.array.dtype());
  Array out(device, format.dtype, input.array.shape());
  RunPlanned<Cumsum>(device, input.array, 1, out);
  const std::vector<Reals> sums = Segments::Of(out);
  for (std::size_t segment = 0; segment < sums.size(); ++segment) {
    Real exact = 0;
    for (std::size_t i = 0; i < sums[segment].size(); ++i) {
      const Real term = input.values[segment][i];
      const Real before = i > 0 ? sums[segment][i - 1] : 0;
      ASSERT_TRUE(term == 0 ? sums[segment][i] == before : sums[segment][i] >= before)
          << "step " << i << " of " << out.tensor().ToString();
      exact += term;
    }
    // Doubles have no wider type to run in.
    const Real tolerance = (format.dtype == kFloat64 ? 10 : 1) * ToleranceOf(format);
    EXPECT_TRUE(format.IsNear(sums[segment].back(), exact, tolerance * exact));
  }
}

// As `softmax(8 * randn)` gives, with some tokens masked.
Reals Probabilities(Draw& draw, std::size_t count) {
  const std::size_t spread = draw.Of({2000, 40000});
  Reals values(count);
  for (Real& value : values)
    value = draw.OneIn(4) ? 0 : std::exp(static_cast<double>(draw.Below(spread)) / -1000) / 8;
  return values;
}

PROPERTY_TEST(ExponentRangeTest, ARunningSumOfProbabilitiesNeverFallsAndStaysAtAZero, 150) {
  const Shape shape = AnySegments(draw);
  ExpectMonotoneSums(device(), {device(), AnyFormat(draw).dtype, shape,
                                [&] { return Probabilities(draw, shape[1]); }});
}

DEVICE_TEST(ExponentRangeTest, RunningSumsAreMonotoneOverAVocabularyAndOverEightTerms) {
  Draw draw(device(), 0);
  const std::size_t rows = IsEmulated(device()) ? 1 : 8;
  for (const DataType dtype : {kFloat32, kFloat64}) {
    ExpectMonotoneSums(device(), {device(), dtype, {rows, 128256, 1}, [&] {
                                    return Probabilities(draw, 128256);
                                  }});
    ExpectMonotoneSums(device(), {device(), dtype, {1, 8, 1}, [] {
                                    return Reals{.7, .2, .2, 0, .7, .1, .3, .1};
                                  }});
  }
  if (IsEmulated(device())) return;
  ExpectMonotoneSums(device(), {device(), kFloat32, {1, 3000000, 1}, [&] {
                                  return Probabilities(draw, 3000000);
                                }});
}

// All of a segment goes to one of `targets` destinations, which already holds its first element.
template <class Expect>
void ScatterSegments(Device device, Draw& draw, DataType dtype, const char* reduce,
                     const std::function<Reals(std::size_t)>& make, const Expect& expect) {
  // Few indices; bins of one block and of several; a sort into dense and into sparse targets.
  const auto [outer, length, inner, targets] =
      draw.Of<std::array<std::size_t, 4>>({{2, 2, 1, 5},
                                           {2, 9, 16, 100},
                                           {2, 9, 35, 100},
                                           {3, 300, 1, 37},
                                           {1, 2100, 1, 9},
                                           {1, 17000, 1, 3},
                                           {2, 140, 16, 6},
                                           {1, 140, 33, 6},
                                           {1, 128, 1, 5000}});
  const Segments all(device, dtype, {outer, length + 1, inner},
                     [&, count = length + 1] { return make(count); });
  const std::size_t target = draw.Below(targets);
  Array out(device, dtype, {outer, targets, inner});
  out.Fill([&](const Place& at) { return all.array.Get({at[0], 0, at[2]}); });
  const Array index(device, kInt64, {}, {static_cast<Real>(target)}, {});
  const Tensor src = all.array.tensor().Slice(1, 1, static_cast<std::int64_t>(length) + 1);
  RunPlanned<ScatterReduce>(device, out, index.tensor().Expand(src.shape()), src, 1, reduce, true,
                            out);
  expect(all.values, target, out);
}

PROPERTY_TEST(ExponentRangeTest, AScatteredProductComesBackFromBeyondTheRange, 60) {
  const Format& format = AnyFormat(draw);
  ScatterSegments(
      device(), draw, format.dtype, "prod",
      [&](std::size_t count) { return FactorsAroundAZero(draw, format, count); },
      [&](const std::vector<Reals>& segments, std::size_t target, Array& out) {
        for (std::size_t i = 0; i < segments.size(); ++i) {
          ExactProduct product;
          for (const Real factor : segments[i]) product *= factor;
          const std::size_t inner = out.shape()[2];
          out.Set({i / inner, target, i % inner}, Encode(product.Value(), format.dtype));
        }
        EXPECT_TRUE(out.Matches());
      });
}

PROPERTY_TEST(ExponentRangeTest, AScatteredMeanOfTheLargestElementsIsThatElement, 100) {
  const DataType dtype = draw.Type();
  if (dtype == kBool) return;
  const bool is_negative = !IsUnsigned(dtype) && draw.OneIn(2);
  Real extreme = is_negative ? -1 : 1;
  if (IsFloatingPoint(dtype)) {
    extreme = std::ldexp(1.5L * extreme, FormatOf(dtype).highest_exponent);
  } else {
    extreme = is_negative ? Lowest(dtype) : Highest(dtype);
  }
  ScatterSegments(
      device(), draw, dtype, "mean", [&](std::size_t count) { return Reals(count, extreme); },
      [](const auto& /*segments*/, std::size_t /*target*/, Array& out) {
        EXPECT_TRUE(out.Matches());
      });
}

DEVICE_TEST(ExponentRangeTest, AScatteredMeanOrProductOfTwoFitsWhereItsResultDoes) {
  const Array index = Make(kInt32, {2}, {0, 0});
  Array byte = Make(kUInt8, {1}, {0});
  ScatterReduce::Call(byte, index, Make(kUInt8, {2}, {200, 200}), 0, "mean", false, byte);
  EXPECT_TRUE(byte.Holds({200}));
  Array x = Make(kFloat32, {1}, {0x1p-100});
  ScatterReduce::Call(x, index, Make(kFloat32, {2}, {0x1p100, 0x1p100}), 0, "prod", true, x);
  EXPECT_TRUE(x.Holds({0x1p100}));
  ScatterReduce::Call(x, index, Make(kFloat32, {2}, {3e38, 3e38}), 0, "mean", false, x);
  EXPECT_TRUE(x.Holds({3e38}));
}

}  // namespace
}  // namespace infini::ops::testing
