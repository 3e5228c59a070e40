// How the scatter operators round, treat special values, and repeat their bits.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/fixture.h"
#include "support/scattering.h"

#include "base/index_add.h"
#include "base/scatter.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ScatterArithmeticTest);

DEVICE_TEST(ScatterArithmeticTest, HalfTypesAreSummedInFloat32) {
  for (const bool is_deterministic : {true, false}) {
    for (const std::size_t width : {1, 8}) {
      const Deterministic mode(is_deterministic);
      Array out = Make(kBFloat16, {1, width}, std::vector<Real>(width, 0));
      RunPlanned<IndexAdd>(device(), out, Make(kInt64, {1000}, std::vector<Real>(1000, 0)),
                           Make(kBFloat16, {1000, width}, std::vector<Real>(1000 * width, 1)), 0,
                           1.0, out);
      EXPECT_TRUE(out.Holds(std::vector<Real>(width, 1000)));
    }
  }
}

DEVICE_TEST(ScatterArithmeticTest, AlphaIsReadAtTheCallAndArrivesExactly) {
  constexpr std::int64_t kAlpha = (std::int64_t{1} << 53) + 1;
  Array x = Make(kInt64, {2}, {0, 5});
  const Array index = Make(kInt32, {1}, {0});
  const Array one = Make(kInt64, {1}, {1});
  const auto plan = IndexAdd::Make(x, index, one, 0, 1, x);
  (*plan)(x, index, one, 0, kAlpha, x);
  EXPECT_TRUE(x.Holds({kAlpha, 5}));
  IndexAdd::Call(x, index, one, 0, x);
  EXPECT_TRUE(x.Holds({kAlpha + 1, 5}));
}

DEVICE_TEST(ScatterArithmeticTest, NanWinsAMinimumAndAMaximumWhereverItStands) {
  const Array index = Make(kInt64, {6}, {0, 0, 1, 1, 2, 3});
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Array input = Make(dtype, {5}, {1, 1, NAN, 1, NAN});
    const Array src = Make(dtype, {6}, {NAN, 2, 2, -NAN, 2, 2});
    Array out = Empty(dtype, {5});
    ScatterReduce::Call(input, index, src, 0, "amin", true, out);
    EXPECT_TRUE(out.Holds({NAN, NAN, NAN, 1, NAN}));
    ScatterReduce::Call(input, index, src, 0, "amax", false, out);
    EXPECT_TRUE(out.Holds({NAN, NAN, 2, 2, NAN}));
  }
}

DEVICE_TEST(ScatterArithmeticTest, ZerosKeepTheirSignAndOtherElementsTheirBits) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    Array input = Make(dtype, {4}, {-0.0, -0.0, -0.0, INFINITY});
    input.Set({3}, input.Get({3}) + 1);  // A signalling NaN, which arithmetic would change.
    input.Upload();
    Array out = Make(dtype, {4}, {1, 1, 1, 1});
    ScatterAdd::Call(input, Make(kInt32, {4}, {0, 0, 1, 1}),
                     Make(dtype, {4}, {-0.0, -0.0, -0.0, 0.0}), 0, out);
    for (std::size_t i = 0; i < 4; ++i) out.Set({i}, i == 1 ? 0 : input.Get({i}));
    EXPECT_TRUE(out.Matches());
  }
}

DEVICE_TEST(ScatterArithmeticTest, TheMeanOfIntegersIsRoundedDown) {
  Array x = Make(kInt32, {3}, {0, 0, 7});
  ScatterReduce::Call(x, Make(kInt32, {2}, {0, 1}), Make(kInt32, {2}, {-3, 3}), 0, "mean", true, x);
  EXPECT_TRUE(x.Holds({-2, 1, 7}));
}

// Sets and uploads numbers from 0 to 1.
void FillFractions(Draw& draw, Array& array) {
  array.Fill([&](auto&) {
    return Encode(static_cast<Real>(draw.Below(1 << 24)) * 0x1p-24L, array.dtype());
  });
}

DEVICE_TEST(ScatterArithmeticTest, LongFloat32SumsAreAsAccurateAsAPairwiseOne) {
  Draw draw(device(), 0);
  const std::size_t elements = IsEmulated(device()) ? 1 << 15 : 1 << 19;
  for (const Shape& shape : {Shape{1, 1}, {elements / 4, 1}, {3, 8}}) {
    const std::size_t count = elements / shape[1];
    const Array index = Make(kInt32, {count}, std::vector<Real>(count, 0));
    Array source = Empty(kFloat32, {count, shape[1]});
    FillFractions(draw, source);
    // Beside this, a running sum would lose all others.
    source.Set({0, 0}, Encode(0x1p24L, kFloat32));
    source.Upload();
    Array out = Make(kFloat32, shape, std::vector<Real>(Count(shape), 0));
    IndexAdd::Call(out, index, source, 0, out);
    Array model = Empty(kFloat32, shape);
    ModelSlices(out, index, source, 0, {.merge = Merge::kAdd}, model);
    out.Fetch();
    for (std::size_t j = 0; j < shape[1]; ++j) {
      const auto exact = static_cast<double>(model.Value({0, j}));
      EXPECT_NEAR(out.Value({0, j}), exact, exact * (j == 0 ? 2e-5 : 1e-6))
          << out.tensor().ToString();
    }
  }
}

DEVICE_TEST(ScatterArithmeticTest, HeavyDuplicatesGiveTheSameBitsOnEveryRun) {
  const bool is_emulated = IsEmulated(device());
  const int runs = is_emulated ? 2 : device().IsHost() ? 4 : 100;
  const std::size_t elements = is_emulated ? 1 << 12 : device().IsHost() ? 1 << 18 : 1 << 20;
  Draw draw(device(), 0);
  // Segments, destinations and slice: a histogram, a long vector, narrow and wide rows, a batch.
  for (const Shape& shape :
       {Shape{1, 50, 1}, {1, elements / 2, 1}, {1, 300, 5}, {1, 40, 128}, {32, 20, 1}}) {
    const Shape from{shape[0], elements / shape[0] / shape[2], shape[2]};
    Array input = Empty(kFloat32, shape);
    Array src = Empty(kFloat32, from);
    Array stored = Empty(kInt64, {from[0], from[1], 1});
    FillFractions(draw, input);
    FillFractions(draw, src);
    FillIndex(draw, Spread::kZipf, stored, shape[1]);
    const Tensor index = stored.tensor().Expand(from);
    std::array outs{Empty(kFloat32, shape), Empty(kFloat32, shape, Shifted(1))};
    std::vector<std::uint64_t> sums, lasts;
    for (int run = 0; run < runs; ++run) {
      const Threads threads(1 + run % 4 * 2);
      Array& out = outs[run % 2];
      ScatterAdd::Call(input, index, src, 1, out);
      if (run == 0) sums = out.Fetch().Flat();
      EXPECT_TRUE(out.Fetch().Flat() == sums)
          << "run " << run << " into " << out.tensor().ToString();
      Scatter::Call(input, index, src, 1, out);
      if (run == 0) lasts = out.Fetch().Flat();
      EXPECT_TRUE(out.Fetch().Flat() == lasts)
          << "run " << run << " into " << out.tensor().ToString();
    }
  }
}

// A GPU sums most terms of a long line at one scale, and the others at that of their destination.
// One destination in `one_in` has a magnitude of its own.
void CheckMagnitudes(Device device, std::size_t one_in) {
  constexpr std::size_t kLength = 17001, kDests = 9001;
  Draw draw(device, 0);
  std::vector<Real> indices, terms, sums(kDests), magnitudes(kDests);
  for (std::size_t i = 0; i < kLength; ++i) {
    const std::size_t dest = draw.OneIn(8) ? draw.Below(8) : draw.Below(kDests);
    const int exponent = (dest % one_in == 0 ? static_cast<int>(dest % 200) - 140 : 0) +
                         static_cast<int>(draw.Below(draw.OneIn(8) ? 40 : 4));
    indices.push_back(dest);
    terms.push_back(std::ldexp(static_cast<Real>(draw.Below(1 << 20)) - (1 << 19), exponent));
    sums[dest] += terms.back();
    magnitudes[dest] += std::fabs(terms.back());
  }
  Array out(device, kFloat32, {kDests}, std::vector<Real>(kDests), {});
  ScatterAdd::Call(out, Array(device, kInt32, {kLength}, indices, {}),
                   Array(device, kFloat32, {kLength}, terms, {}), 0, out);
  out.Fetch();
  for (std::size_t dest = 0; dest < kDests; ++dest)
    ASSERT_LE(std::fabs(out.Value({dest}) - sums[dest]), 0x1p-23 * magnitudes[dest]) << dest;
}

DEVICE_TEST(ScatterArithmeticTest, ALongLineKeepsTermsOfEveryMagnitude) {
  for (const std::size_t one_in : {1, 5}) CheckMagnitudes(device(), one_in);
}

// A GPU sums these in fixed point: in shared memory, or in global memory if they are many.
template <class T>
void CheckExtremeSums(Device device, DataType dtype, std::size_t dests) {
  using Limits = std::numeric_limits<T>;
  constexpr Real kMax = Limits::max();
  constexpr Real kNormal = Limits::min();
  constexpr Real kTiny = Limits::denorm_min();
  constexpr Real kStep = Limits::epsilon();
  const std::vector<std::array<Real, 3>> sums = {{-0.0, -0.0, -0.0},
                                                 {-0.0, 0.0, 0.0},
                                                 {1, -1, 0},
                                                 {INFINITY, -kMax, INFINITY},
                                                 {3, -INFINITY, -INFINITY},
                                                 {INFINITY, -INFINITY, NAN},
                                                 {-NAN, INFINITY, NAN},
                                                 {kMax, kMax, INFINITY},
                                                 {kMax, -kMax / 2, kMax / 2},
                                                 {kTiny, 3 * kTiny, 4 * kTiny},
                                                 {kNormal, -kTiny, kNormal - kTiny},
                                                 {1, 0x1p-100, 1},
                                                 {1 + kStep, -1, kStep},
                                                 {2 - kStep, 2 - kStep, 4 - 2 * kStep},
                                                 {-1, -kStep, -1 - kStep}};
  std::vector<Real> indices;
  std::vector<Real> terms;
  for (std::size_t i = 0; i < 2 * dests; ++i) {
    indices.push_back(i % dests);
    terms.push_back(sums[i % dests % sums.size()][i / dests]);
  }
  Array out(device, dtype, {dests}, std::vector<Real>(dests, -0.0), {});
  ScatterAdd::Call(out, Array(device, kInt32, {2 * dests}, indices, {}),
                   Array(device, dtype, {2 * dests}, terms, {}), 0, out);
  for (std::size_t i = 0; i < dests; ++i) out.Set({i}, Encode(sums[i % sums.size()][2], dtype));
  EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike)) << ToString(dtype);
}

DEVICE_TEST(ScatterArithmeticTest, SumsKeepTheirExtremes) {
  for (const std::size_t dests : {600, 9000}) CheckExtremeSums<float>(device(), kFloat32, dests);
  CheckExtremeSums<double>(device(), kFloat64, 600);
}

DEVICE_TEST(ScatterArithmeticTest, FixedPointHoldsAFullSegmentOfTheLargestSignificands) {
  const Array index = Make(kInt32, {2048}, std::vector<Real>(2048, 0));
  for (const Real term : {2 - 0x1p-40L, -2 + 0x1p-40L}) {
    Array out = Make(kFloat64, {1}, {0});
    ScatterAdd::Call(out, index, Make(kFloat64, {2048}, std::vector<Real>(2048, term)), 0, out);
    EXPECT_TRUE(out.Holds({2048 * term}));
  }
}

DEVICE_TEST(ScatterArithmeticTest, ExtremesOfZerosDoNotDependOnTheOrder) {
  const Array index = Make(kInt32, {200, 1}, std::vector<Real>(200, 0));
  for (const std::size_t row : {0, 10, 199}) {
    for (const Real zero : {0.0, -0.0}) {
      std::vector<Real> zeros(1600, -zero);
      std::fill_n(&zeros[8 * row], 8, zero);
      Array out = Make(kFloat32, {1, 8}, std::vector<Real>(8, -zero));
      ScatterReduce::Call(out, index.tensor().Expand({200, 8}), Make(kFloat32, {200, 8}, zeros), 0,
                          std::signbit(zero) ? "amin" : "amax", true, out);
      EXPECT_TRUE(out.Holds(std::vector<Real>(8, zero)));
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
