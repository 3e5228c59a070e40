// The error of each function in units in the last place (ulps): on every float16 and bfloat16, and
// on sweeps of float32 and float64 that TRIOPS_TEST_CASES scales. `--gtest_output=xml` has the
// largest ones.

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <numeric>
#include <string>
#include <vector>

#include "support/fixture.h"
#include "support/matrices.h"
#include "support/scales.h"

#include "base/binary.h"
#include "base/unary.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

struct Function {
  const char* name;
  void (*call)(const Tensor& x, const Tensor& y, const Tensor& out);
  double (*reference)(double x, double y);
  Real (*long_reference)(Real x, Real y);
  double ulps;  // In float32 and float64, on any backend.
  // Between the negative poles lie zeros, where terms of about this size cancel. No ulp there is
  // smaller than its own.
  double cancels = 0;
};

#define REFERENCES(formula)                                              \
  [](double x, [[maybe_unused]] double y) -> double { return formula; }, \
      [](Real x, [[maybe_unused]] Real y) -> Real { return formula; }
#define CALL(...) \
  [](const Tensor& x, [[maybe_unused]] const Tensor& y, const Tensor& out) { __VA_ARGS__; }
#define UNARY(Key, formula, ...) \
  {Key::kName, CALL(Key::Call(x, out)), REFERENCES(formula), __VA_ARGS__}
#define BINARY(Key, formula, ulps) \
  {Key::kName, CALL(Key::Call(x, y, out)), REFERENCES(formula), ulps}

const Function kFunctions[] = {
    UNARY(Abs, std::fabs(x), 0),
    UNARY(Neg, -x, 0),
    UNARY(Sign, (x > 0) - (x < 0), 0),
    UNARY(Ceil, std::ceil(x), 0),
    UNARY(Floor, std::floor(x), 0),
    UNARY(Trunc, std::trunc(x), 0),
    UNARY(Round, std::nearbyint(x), 0),
    UNARY(Frac, x - std::trunc(x), 0),
    UNARY(Reciprocal, 1 / x, 0.5),
    UNARY(Sqrt, std::sqrt(x), 0.5),
    UNARY(Rsqrt, 1 / std::sqrt(x), 2),
    UNARY(Exp, std::exp(x), 2),
    UNARY(Expm1, std::expm1(x), 2),
    UNARY(Log, std::log(x), 2),
    UNARY(Log2, std::log2(x), 2),
    UNARY(Log10, std::log10(x), 2.5),
    UNARY(Log1p, std::log1p(x), 2),
    UNARY(Sin, std::sin(x), 3.5),
    UNARY(Cos, std::cos(x), 3.5),
    UNARY(Tan, std::tan(x), 4),
    UNARY(Asin, std::asin(x), 3.5),
    UNARY(Acos, std::acos(x), 3.5),
    UNARY(Atan, std::atan(x), 3.5),
    UNARY(Sinh, std::sinh(x), 3),
    UNARY(Cosh, std::cosh(x), 3),
    UNARY(Tanh, std::tanh(x), 3),
    UNARY(Sigmoid, 1 / (1 + std::exp(-x)), 4),
    UNARY(Erf, std::erf(x), 2),
    UNARY(Erfc, std::erfc(x), 5),
    UNARY(Erfinv, InverseErf(x), 5),
    UNARY(Lgamma, std::lgamma(x), 6, 4),
    UNARY(Digamma, Psi(0, x), 8, 16),
    {"polygamma1", CALL(Polygamma::Call(x, 1, out)), REFERENCES(Psi(1, x)), 10},
    {"polygamma2", CALL(Polygamma::Call(x, 2, out)), REFERENCES(Psi(2, x)), 16, 16},
    BINARY(Atan2, std::atan2(x, y), 3.5),
    BINARY(Pow, std::pow(x, y), 4),
    BINARY(Fmod, std::fmod(x, y), 0),
};

// Elements as both their bytes and their values.
struct Column {
  void Add(std::uint64_t bits, DataType dtype) {
    bits &= ~std::uint64_t{0} >> (64 - 8 * ElementSize(dtype));
    bytes.resize(bytes.size() + ElementSize(dtype));
    std::memcpy(&bytes[bytes.size() - ElementSize(dtype)], &bits, ElementSize(dtype));
    values.push_back(Decode(bits, dtype));
  }

  std::vector<char> bytes;
  std::vector<Real> values;
};

constexpr std::size_t kEdges = 9;
constexpr std::size_t kEdgePairs = 4 * kEdges * kEdges;

// Every pair of edges, the neighbours of zeros, poles and limits, and then the sweep.
std::pair<Column, Column> Arguments(const Format& format) {
  const DataType dtype = format.dtype;
  const Real largest = format.Largest();
  std::mt19937_64 random;
  Column x, y;
  const auto add = [&](std::uint64_t bits) {
    x.Add(bits, dtype);
    const Real small = static_cast<Real>(random() % 8192) / (random() % 2 == 0 ? 256 : 255) - 16;
    y.Add(x.values.size() % 4096 < 1024 ? random() : Encode(small, dtype), dtype);
  };
  const Real edges[kEdges] = {0, Decode(1, dtype), 0.5, 1, 2, 3, largest, INFINITY, NAN};
  for (const Real a : edges) {
    for (const Real b : edges) {
      for (const int signs : {0, 1, 2, 3}) {
        x.Add(Encode(signs % 2 == 0 ? a : -a, dtype), dtype);
        y.Add(Encode(signs / 2 == 0 ? b : -b, dtype), dtype);
      }
    }
  }
  if (ElementSize(dtype) == 2) {
    for (std::uint64_t bits = 0; bits < 65536; ++bits) add(bits);
    return {x, y};
  }
  for (const Real mark : {1.0L, 2.0L, 3.0L, 100.0L, 1.461632144968362L, kPi / 2, kPi, 1e4L * kPi,
                          std::log(largest), std::log(2 * largest), std::log(Decode(1, dtype))}) {
    for (std::uint64_t step = 0; step < 40; ++step)
      add(Encode(step % 2 == 0 ? mark : -mark, dtype) + step / 2 - 10);
  }
  const char* const percent = std::getenv("TRIOPS_TEST_CASES");
  const int count =
      (dtype == kFloat32 ? 200 : 20) * (percent != nullptr ? std::atoi(percent) : 100);
  for (int i = 0; i < count; ++i) {
    add(random());
    const Real fraction = std::ldexp(static_cast<Real>(random()), -63) - 1;
    add(Encode(std::ldexp(fraction, static_cast<int>(random() % 9) - 1), dtype));
    if (i % 8 == 0) add(Encode(1 - std::pow(fraction, 16), dtype));
  }
  return {x, y};
}

// Infinite if one is NaN and the other not, or an infinity or a zero of the reference is missed.
double Ulps(Real got, Real want, const Format& format, Real least) {
  if (std::isnan(got) || std::isnan(want))
    return std::isnan(got) && std::isnan(want) ? 0 : INFINITY;
  if (got == want) return std::signbit(got) == std::signbit(want) ? 0 : INFINITY;
  const Real beyond = std::ldexp(1.0L, format.highest_exponent + 1);
  if (std::isinf(want)) return INFINITY;
  const int exponent = std::clamp(std::ilogb(std::max(std::fabs(want), least)),
                                  format.lowest_exponent, format.highest_exponent);
  const Real error = std::clamp(got, -beyond, beyond) - std::clamp(want, -beyond, beyond);
  return static_cast<double>(std::ldexp(std::fabs(error), format.digits - 1 - exponent));
}

// The bytes of the results. The tensors start `shift` elements into their memory.
std::vector<char> Results(const Function& function, Device device, DataType dtype,
                          const std::vector<char>& x, const std::vector<char>& y,
                          std::size_t shift = 0) {
  const std::size_t count = x.size() / ElementSize(dtype);
  std::vector<char> bytes(x.size() + shift * ElementSize(dtype));
  const auto start = bytes.end() - std::ssize(x);
  std::vector<Buffer> buffers;
  const auto upload = [&](const std::vector<char>& data) {
    std::ranges::copy(data, start);
    buffers.emplace_back(bytes.size(), device).CopyFromHost(bytes.data(), bytes.size());
    return buffers.back()
        .View({shift + count}, dtype)
        .Slice(0, static_cast<std::int64_t>(shift), INT64_MAX);
  };
  const Tensor tensors[] = {upload(x), upload(y), upload(x)};
  function.call(tensors[0], tensors[1], tensors[2]);
  buffers.back().CopyToHost(bytes.data(), bytes.size());
  return {start, bytes.end()};
}

DEVICE_SUITE(AccuracyTest);

DEVICE_TEST(AccuracyTest, EveryFunctionKeepsItsBound) {
  for (const Format& format : kFormats) {
    const auto [x, y] = Arguments(format);
    const std::size_t size = ElementSize(format.dtype);
    std::vector<Real> halves(size == 2 ? 65536 : 0);
    for (std::size_t bits = 0; bits < halves.size(); ++bits)
      halves[bits] = Decode(bits, format.dtype);

    for (const Function& function : kFunctions) {
      const std::vector<char> results = Results(function, device(), format.dtype, x.bytes, y.bytes);
      struct {
        double ulps = 0;
        Real x, y, got, want;
      } worst{};
      for (std::size_t i = 0; i < x.values.size(); ++i) {
        const Real a = x.values[i], b = y.values[i];
        std::uint64_t bits = 0;
        std::memcpy(&bits, &results[i * size], size);
        const Real got = size == 2 ? halves[bits] : Decode(bits, format.dtype);
        const Real want = size == 8
                              ? function.long_reference(a, b)
                              : function.reference(static_cast<double>(a), static_cast<double>(b));
        // A library may take pow(NaN, 0) for NaN if that signals. Those of the edges are quiet.
        if (i >= kEdgePairs && (std::isnan(a) || std::isnan(b)) && std::isnan(got)) continue;
        // Beside a positive zero, the reference cancels too much to judge a double.
        const Real least = a < 0 ? function.cancels : size == 8 ? function.cancels / 256 : 0;
        const double ulps = Ulps(got, want, format, least);
        if (ulps > worst.ulps) worst = {ulps, a, b, got, want};
      }
      const std::string name = function.name + ("." + std::string(ToString(format.dtype)));
      ::testing::Test::RecordProperty(name, std::to_string(worst.ulps));
      // A half is a float that is rounded once more. The reference has an error too.
      const double bound =
          size == 2 ? std::ldexp(function.ulps, format.digits - 24) + 0.5 : function.ulps;
      EXPECT_LE(worst.ulps, function.ulps == 0 ? 0 : bound + 0.001)
          << std::setprecision(17) << name << " of " << worst.x << " (and " << worst.y << ") is "
          << worst.got << "; expected " << worst.want;
    }
  }
}

// Halfway between two poles, the terms of an even order cancel down to a hundred-thousandth.
DEVICE_TEST(AccuracyTest, PolygammaKeepsItsDigitsBetweenThePoles) {
  std::vector<Real> points;
  for (const Real middle : {-0.5L, -1.5L, -8.5L}) {
    for (int step = -20; step <= 20; ++step) points.push_back(middle + step / 3e3L);
  }
  const Array x = Make(kFloat32, {points.size()}, points);
  Array out = Empty(kFloat32, x.shape());
  Polygamma::Call(x, 4, out);
  const std::vector<double> got = Elements(out);
  for (std::size_t i = 0; i < got.size(); ++i) {
    Real want = 0;
    for (int k = 999; k >= 0; --k) want -= 24 / std::pow(x.Value({i}) + k, 5);
    EXPECT_LE(std::fabs(got[i] - want), 3e-6 + 1e-6 * std::fabs(want)) << "of " << x.Value({i});
  }
}

// Neither the factorial nor the powers fit a float where the result does.
DEVICE_TEST(AccuracyTest, PolygammaOfAHighOrderHoldsAcrossTheRange) {
  for (const Format& format : kFormats) {
    for (const int n : {3, 12, 35, 100, 170}) {
      std::vector<Real> points{10};
      for (int step = -8; step < 60; ++step) points.push_back(std::pow(1.2L, step));
      const Array x = Make(format.dtype, {points.size()}, points);
      Array out = Empty(format.dtype, x.shape());
      Polygamma::Call(x, n, out);
      const std::vector<double> got = Elements(out);
      for (std::size_t i = 0; i < got.size(); ++i) {
        // Hurwitz's zeta function: a sum, and the Euler-Maclaurin formula for its tail.
        const Real far = x.Value({i}) + 2000;
        const Real curvature = (n + 1) / (12 * far) * (1 - (n + 2) * (n + 3) / (60 * far * far));
        Real zeta = std::pow(far, -n - 1) * (far / n + 0.5L + curvature);
        for (int k = 1999; k >= 0; --k) zeta += std::pow(x.Value({i}) + k, -n - 1);
        const Real exact = (n % 2 == 0 ? -1 : 1) * std::tgamma(n + 1.0L) * zeta;
        const Real epsilons = format.digits < 24 ? 1 : 8 + n;
        EXPECT_TRUE(format.IsNear(got[i], exact, epsilons * format.Epsilon() * std::fabs(exact)))
            << "order " << n << " of " << x.Value({i});
      }
    }
  }
}

DEVICE_TEST(AccuracyTest, RoundingTakesAnyNumberOfDecimals) {
  const auto rounds = [&](DataType dtype, Real value, int decimals, Real exact) {
    Array x = Make(dtype, {1}, {value});
    Round::Call(x, decimals, x);
    const Format& format = FormatOf(dtype);
    return format.IsNear(Elements(x)[0], exact, format.Epsilon() * std::fabs(exact));
  };
  EXPECT_TRUE(rounds(kFloat32, 1e30, 10, 1e30));
  EXPECT_TRUE(rounds(kFloat32, 1.5, 40, 1.5));
  EXPECT_TRUE(rounds(kFloat32, 1.26e-38, 39, 1.3e-38));
  EXPECT_TRUE(rounds(kFloat32, 3e38, -40, 0));
  EXPECT_TRUE(rounds(kFloat16, 60000, 3, 60000));
  EXPECT_TRUE(rounds(kFloat64, 1e300, 10, 1e300));
  EXPECT_TRUE(rounds(kFloat64, 1.5, 400, 1.5));
  EXPECT_TRUE(rounds(kFloat64, 0, 400, 0));
  EXPECT_TRUE(rounds(kFloat64, 1e300, -400, 0));
}

// Sets this thread to take subnormal inputs and results for 0.
void FlushSubnormals() {
  femode_t mode;
  fegetmode(&mode);
#ifdef __x86_64__
  mode.__mxcsr |= 0x8040;  // The bits FTZ and DAZ.
#else
  mode |= 1U << 24;  // The bit FZ of FPCR.
#endif
  fesetmode(&mode);
}

// The first long call fills a table for the rest of the process, so this starts a new one.
TEST(TabulatedAccuracyDeathTest, ACallerThatFlushesSubnormalsLeavesNoTrace) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto keeps_subnormals = [] {
    std::vector<std::uint16_t> in(65536), out(in.size());
    std::iota(in.begin(), in.end(), 0);
    const Tensor x{in.data(), {in.size()}, kBFloat16};
    FlushSubnormals();
    Sinh::Call(x, x.WithData(out.data()));
    fesetmode(FE_DFL_MODE);
    Sinh::Call(x, x.WithData(out.data()));
    return std::equal(in.begin(), in.begin() + 128, out.begin());
  };
  EXPECT_EXIT(std::_Exit(keeps_subnormals() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

std::vector<char> RandomBytes(std::size_t size, std::uint64_t seed) {
  std::vector<char> bytes(size);
  std::mt19937_64 random(seed);
  for (std::size_t i = 0; i + 8 <= size; i += 8) {
    const std::uint64_t bits = random();
    std::memcpy(&bytes[i], &bits, 8);
  }
  return bytes;
}

DEVICE_TEST(AccuracyTest, TheBitsDoNotDependOnTheAlignment) {
  const std::vector<char> x = RandomBytes(1400, 1), y = RandomBytes(1400, 2);
  for (const Function& function : kFunctions) {
    for (const Format& format : kFormats) {
      EXPECT_TRUE(Results(function, device(), format.dtype, x, y) ==
                  Results(function, device(), format.dtype, x, y, 3))
          << function.name << " of " << ToString(format.dtype);
    }
  }
}

// Four threads write a result of this size around the cache. It holds many NaNs of both inputs.
TEST(ThreadedAccuracyTest, TheBitsDoNotDependOnTheThreads) {
  const std::vector<char> x = RandomBytes(8400008, 1), y = RandomBytes(8400008, 2);
  const Function sum{"add", CALL(Add::Call(x, y, 0.3, out)), nullptr, nullptr, 0};
  for (const DataType dtype : {kFloat32, kBFloat16}) {
    const Threads one(1);
    const std::vector<char> alone = Results(sum, {}, dtype, x, y);
    const Threads threads(5);
    EXPECT_TRUE(Results(sum, {}, dtype, x, y, 3) == alone) << ToString(dtype);
  }
}

}  // namespace
}  // namespace infini::ops::testing
