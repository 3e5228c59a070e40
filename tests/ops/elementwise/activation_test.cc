// `Relu`, `Silu`, `Gelu` and `SiluAndMul`.

#include <cmath>
#include <numbers>

#include "support/fixture.h"
#include "support/scales.h"

#include "base/activation.h"
#include "base/unary.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ActivationTest);

Real TrueSilu(Real x) { return x / (1 + std::exp(-x)); }
Real TrueGelu(Real x) { return x * std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2; }
Real TrueGeluTanh(Real x) {
  return x / (1 + std::exp(-2 * std::sqrt(2 / kPi) * (x + 0.044715L * x * x * x)));
}

// Within one rounding and `steps` of the compute type.
::testing::AssertionResult IsNear(const Format& format, Real got, Real want, Real steps) {
  const Real step = format.dtype == kFloat64 ? 0x1p-52L : 0x1p-23L;
  return format.IsNear(got, want, (format.Epsilon() / 2 + steps * step) * std::fabs(want));
}

// In the negative tail, an exponential magnifies the rounding of its argument.
DEVICE_TEST(ActivationTest, AreAccurateInTheirTailsToo) {
  constexpr std::size_t kCount = 1801;
  for (const Format& format : kFormats) {
    Array x = Empty(format.dtype, {kCount});
    x.Fill([&](const Place& place) { return Encode(place[0] * 0.01L - 9, format.dtype); });
    Array out = Empty(format.dtype, {kCount});
    const auto expect = [&](Real (*function)(Real)) {
      out.Fetch();
      for (std::size_t i = 0; i < kCount; ++i) {
        const Real at = x.Value({i});
        const Real steps = 5 + (at < 0 ? -2 * std::log(function(at) / at) : 0);
        ASSERT_TRUE(IsNear(format, out.Value({i}), function(at), steps)) << "at " << at;
      }
    };
    Silu::Call(x, out);
    expect(TrueSilu);
    Gelu::Call(x, out);
    expect(TrueGelu);
    Gelu::Call(x, "tanh", out);
    expect(TrueGeluTanh);
  }
}

DEVICE_TEST(ActivationTest, KeepLargeNumbersAndNan) {
  const Array x = Make(kFloat32, {4}, {0x1p127, -0x1p127, INFINITY, NAN});
  Array out = Empty(kFloat32, {4});
  const auto expect = [&] {
    EXPECT_EQ(out.Fetch().Value({0}), 0x1p127);
    EXPECT_EQ(out.Value({1}), 0);
    EXPECT_EQ(out.Value({2}), INFINITY);
    EXPECT_TRUE(std::isnan(out.Value({3})));
  };
  Relu::Call(x, out);
  expect();
  Silu::Call(x, out);
  expect();
  for (const char* const approximate : {"none", "tanh"}) {
    Gelu::Call(x, approximate, out);
    expect();
  }
}

PROPERTY_TEST(ActivationTest, SiluAndMulGatesTheSecondHalfByTheFirst, 60) {
  const Format& format = AnyFormat(draw);
  Shape shape = draw.SmallShape();
  if (shape.empty()) shape = {8};
  Shape doubled = shape;
  doubled.back() *= 2;
  Array input = draw.Input(format.dtype, doubled);
  FillWith(Pattern::kRandom, input, draw.seed());
  Array out = draw.Output(format.dtype, shape);
  RunPlanned<SiluAndMul>(device(), input, out);
  out.Fetch();
  ForEachPlace(shape, [&](const Place& place) {
    Place up = place;
    up.back() += shape.back();
    ASSERT_TRUE(
        IsNear(format, out.Value(place), TrueSilu(input.Value(place)) * input.Value(up), 6));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(ActivationTest, SiluAndMulHasTheSameBitsAtAnyAlignment) {
  for (const Format& format : kFormats) {
    const Array aligned = Patterned(Pattern::kRandom, device(), format.dtype, {3, 1600});
    Array shifted = Empty(format.dtype, {3, 1600}, Shifted(1));
    shifted.Fill([&](const Place& place) { return aligned.Get(place); });
    Array first = Empty(format.dtype, {3, 800});
    Array second = Empty(format.dtype, {3, 800});
    SiluAndMul::Call(aligned, first);
    SiluAndMul::Call(shifted, second);
    EXPECT_EQ(first.Fetch().Flat(), second.Fetch().Flat());
    EXPECT_TRUE(first.Matches());
  }
}

DEVICE_TEST(ActivationTest, RefuseWrongArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  EXPECT_REFUSED(Gelu::Make(x, "erf", x),
                 R"(gelu: approximate is "erf"; expected "none" or "tanh")");
  EXPECT_REFUSED(Silu::Make(Like(kInt32, {2, 3}), x),
                 "silu: input has dtype int32; expected a float");
  EXPECT_REFUSED(SiluAndMul::Make(x, x),
                 "silu_and_mul: input has shape [2, 3]; expected an even last dimension");
  EXPECT_REFUSED(SiluAndMul::Make(Like(kFloat32, {2, 4}), x),
                 "silu_and_mul: out has shape [2, 3]; expected [2, 2]");
}

}  // namespace
}  // namespace infini::ops::testing
