#pragma once

// Functions of a float for processors that have a fused multiply-add (FMA). They have no branches
// and no calls, so the compiler vectorises the loops around them, and around the composite functors
// that use them. They replace SLEEF where that is several times slower than memory or overflows too
// early; the rest is in sleef.cc. Each polynomial is a minimax fit on the range that it serves.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "math/elementary.h"
#include "math/special.h"

namespace infini::ops::inline triops_abi::cpu {

namespace fn = math::fn;

class FmaFloatMath {
  // A constant as the sum of two floats.
  struct Parts {
    constexpr explicit Parts(double value)
        : high(static_cast<float>(value)), low(static_cast<float>(value - high)) {}
    float high, low;
  };

 public:
  static float Of(fn::Exp /*functor*/, float x) {
    return ScaledExp(std::fabs(x) > 104 ? std::copysign(104.0F, x) : x, 0);
  }

  static float Of(fn::Expm1 /*functor*/, float x) {
    const auto [k, rest] = Reduce(Clamped(x, -20, 89));
    const float half = PowerOfTwo(k - 1);
    return std::copysign(k == 0 ? rest : 2 * std::fma(half, rest, half - 0.5F), x);
  }

  static float Of(fn::Cosh /*functor*/, float x) {
    const float half = ScaledExp(AbsUpTo(x, 90), -1);
    return half + 0.25F / half;
  }

  static float Of(fn::Sinh /*functor*/, float x) {
    const float size = AbsUpTo(x, 90);
    const float half = ScaledExp(size, -1);
    const float near = Odd(size, 0.166666672, 0.00833331142, 0.000198426351, 2.78392508e-06);
    return std::copysign(size < 1 ? near : half - 0.25F / half, x);
  }

  static float Of(fn::Tanh /*functor*/, float x) {
    const float size = AbsUpTo(x, 10);
    const float near =
        Odd(size, -0.333332837, 0.133314863, -0.0537431724, 0.0206497088, -0.00571620278);
    const auto [k, rest] = Reduce(2 * size);
    const float far = 1 - 2 / std::fma(PowerOfTwo(k), rest, PowerOfTwo(k) + 1);
    return std::copysign(size < 0.625F ? near : far, x);
  }

  static float Of(fn::Log /*functor*/, float x) {
    const auto [exponent, rest] = Split(x);
    return LogAtEdges(x, NaturalLog(exponent, rest));
  }

  static float Of(fn::Log2 /*functor*/, float x) {
    const auto [exponent, rest] = Split(x);
    constexpr Parts kFactor(std::numbers::log2e);
    const float small = std::fma(LogTail(rest), kFactor.high, rest * kFactor.low);
    return LogAtEdges(x, exponent + std::fma(rest, kFactor.high, small));
  }

  static float Of(fn::Log10 /*functor*/, float x) {
    const auto [exponent, rest] = Split(x);
    constexpr Parts kFactor(std::numbers::log10e);
    constexpr Parts kOfTwo(std::numbers::ln2 * std::numbers::log10e);
    const float small =
        std::fma(LogTail(rest), kFactor.high, std::fma(rest, kFactor.low, exponent * kOfTwo.low));
    return LogAtEdges(x, std::fma(exponent, kOfTwo.high, std::fma(rest, kFactor.high, small)));
  }

  // The rounded sum 1 + x gives only the exponent. The rest comes from `x` itself, unless that is
  // so large that the 1 is lost anyway.
  static float Of(fn::Log1p /*functor*/, float x) {
    const float sum = 1 + x;
    const std::int32_t k = ExponentOf(sum);
    const float scale = PowerOfTwo(-k);
    const float rest = k > 24 ? WithoutExponent(sum, k) - 1 : std::fma(x, scale, scale - 1);
    return x == 0 ? x : LogAtEdges(sum, NaturalLog(static_cast<float>(k), rest));
  }

  static float Of(fn::Erf /*functor*/, float x) {
    const float size = AbsUpTo(x, 4);
    const float excess = Horner(size * size, 0.128379166, -0.376126289, 0.112836249, -0.0268556625,
                                0.00519220205, -0.00080474175, 7.98742913e-05);
    const auto [k, rest] =  // Of the logarithm of erfc.
        Reduce(Horner(size - 1, -1.84960556, -2.63896775, -0.843088269, -0.0416676886, 0.0102294059,
                      -0.00210560532, 0.000264611706));
    const float far = std::fma(-PowerOfTwo(k), 1 + rest, 1.0F);
    return std::copysign(size < 0.95F ? std::fma(size, excess, size) : far, x);
  }

  // exp(x^2) erfc(x) (x + 2) / 2 is smooth in x / (x + 2).
  static float Of(fn::Erfc /*functor*/, float x) {
    const float size = std::fabs(x);
    const float inverse = 1 / (size + 2);
    const float smooth =
        Horner(size * inverse, 1, -1.25675571, 0.486377507, 0.213174462, -0.109038241,
               -0.0562373996, -0.0835551545, 0.111918047, -0.0112404907, -0.0125779659);
    const float square = size * size;
    const float factor = std::fma(smooth, std::fma(-size, size, square), smooth) * inverse;
    const auto [k, rest] = Reduce(-square);
    const float scaled = std::fma(factor, rest, factor) * PowerOfTwo(k, 65);
    const float value = size > 10.15F ? 0 : scaled * 0x1p-64F;  // It may be subnormal.
    return x < 0 ? 2 - value : value;
  }

  // Both polynomials are in log(1 - x^2). That avoids the latency of the square root in
  // `fn::Erfinv`.
  static float Of(fn::Erfinv /*functor*/, float x) {
    const float product = std::fma(-x, x, 1.0F);
    const std::int32_t k = ExponentOf(product);
    const float w = -NaturalLog(static_cast<float>(k), WithoutExponent(product, k) - 1);
    const float middle =
        Horner(w - 2.5F, 1.50140941, 0.246640712, -0.00417769421, -0.00125369383, 0.000218597066,
               -4.40056556e-06, -3.52814595e-06, 3.44042945e-07, 2.85036048e-08);
    const float tail =
        Horner(w - 10.5F, 3.07420588, 0.155098647, -0.00356248743, 0.000155525267, -7.58298802e-06,
               3.04979011e-07, -4.25091251e-09, -1.82718762e-09, 4.94556951e-10, -4.11092549e-11);
    return x * (product > 0 ? (w < 5 ? middle : tail) : product == 0 ? kInfinity : kNan);
  }

  // These two only serve composite functors, whose arguments lie within pi / 2 of zero.
  static float Of(fn::Sin /*functor*/, float x) {
    return Odd(x, -0.166666597, 0.00833306927, -0.000198097783, 2.60610273e-06);
  }

  static float Of(fn::Tan /*functor*/, float x) {
    constexpr Parts kRightAngle(std::numbers::pi / 2);
    return Of(fn::Sin{}, x) / Of(fn::Sin{}, kRightAngle.high - std::fabs(x) + kRightAngle.low);
  }

  // Computed in double, so that the error of y log2(x) does not show in a float.
  static float Of(fn::Pow /*functor*/, float x, float y) {
    const float size = std::fabs(x);
    const double power = y * WideLog2(size);
    const double bounded = power < -200 ? -200 : power > 200 ? 200 : power;
    const double whole = bounded + kWideRounder;
    const double scale = std::bit_cast<double>((std::bit_cast<std::uint64_t>(whole) + 1023) << 52);
    const auto value =
        static_cast<float>(scale * Horner(bounded - (whole - kWideRounder), 1, 0.693147180705,
                                          0.240226510666, 0.0555041036598, 0.00961803813129,
                                          0.00133339350656, 0.00015466756526, 1.51961544524e-05));
    const float magnitude = ((size == 1) | (y == 0)) ? 1 : value;
    const bool is_whole = std::trunc(y) == y;
    const bool is_odd = is_whole & (std::trunc(y / 2) != y / 2);
    const float result = std::copysign(magnitude, is_odd ? x : 1);
    return ((x < 0) & (size < kInfinity) & !is_whole) ? kNan : result;
  }

  // Computed in double. Below 3 it is a polynomial with the zeros at 1 and 2 factored out, and from
  // there on Stirling's series. Negative arguments use the reflection formula.
  static float Of(fn::Lgamma /*functor*/, float x) {
    using std::numbers::ln2;
    const double size = std::fabs(x);
    const double log = ln2 * WideLog2(size);
    const double t = size - (size < 1 ? 1 : 2);
    const double near =
        t * (size < 1 ? size : size - 1) *
        Horner(t, 0.42278433566, -0.100317303793, 0.032964946699, -0.0123841147613,
               0.00499948258825, -0.00210894472929, 0.000910497395901, -0.000401971260964,
               0.000195816752252, -9.17539473117e-05, 2.02339546703e-05, -7.26595193578e-06,
               1.93139087366e-05, -9.68270943058e-06);
    const double inverse = 1 / size;
    const double far = (size - 0.5) * log - size + 0.918938533204673 +
                       inverse * Horner(inverse * inverse, 0.0833333306844, -0.00277744549023,
                                        0.000782210267735, -0.000441613597591);
    const double value = size < 1 ? near - log : size < 3 ? near + 0.0 : far;  // Not -0 at 1.
    const double off = std::fabs(x - std::nearbyint(x));
    const double sine_over_pi = off * Horner(off * off, 1, -1.64493406195, 0.811742196125,
                                             -0.190747902476, 0.026117470481, -0.00223723115451);
    const double reflected = -ln2 * WideLog2(size * sine_over_pi) - value;
    return std::fabs(x) == kInfinity ? kInfinity : static_cast<float>(x < 0 ? reflected : value);
  }

  // Exact, unless `HasLargeQuotient`. The rounded quotient is at most one too large.
  template <fn::Real T>
  static T Of(fn::Fmod /*functor*/, T x, T y) {
    const T size = std::fabs(x);
    const T divisor = std::fabs(y);
    const T rest = std::fma(-std::trunc(size / divisor), divisor, size);
    return std::copysign(size < divisor ? size : rest < 0 ? rest + divisor : rest, x);
  }

  // Keeps a double from converting to the float of an overload above.
  static void Of(auto... others) = delete;

  struct HasLargeQuotient {
    template <class T>
    bool operator()(T x, T y) const {
      return (std::fabs(x) >= std::fabs(y) / std::numeric_limits<T>::epsilon()) & (y != 0);
    }
  };

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  // Adding one of these rounds to an integer, which is then in the lowest bits of the sum.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr double kWideRounder = 0x1.8p52;

  // The number 2^exponent (1 + rest).
  template <class Exponent>
  struct Binary {
    Exponent exponent;
    float rest;
  };

  // With the constant coefficient first.
  template <class T, class... Rest>
  static T Horner([[maybe_unused]] T x, double constant, Rest... rest) {
    if constexpr (sizeof...(Rest) == 0) {
      return static_cast<T>(constant);
    } else {
      return std::fma(Horner(x, rest...), x, static_cast<T>(constant));
    }
  }

  // x + c0 x^3 + c1 x^5 + ...
  static float Odd(float x, auto... coefficients) {
    return std::fma(x * (x * x), Horner(x * x, coefficients...), x);
  }

  // Both propagate NaN.
  static float Clamped(float x, float low, float high) {
    const float raised = x < low ? low : x;
    return raised > high ? high : raised;
  }
  static float AbsUpTo(float x, float high) { return std::fabs(x) > high ? high : std::fabs(x); }

  static float PowerOfTwo(std::int32_t k, std::uint32_t more = 0) {
    return std::bit_cast<float>((static_cast<std::uint32_t>(k) + more + 127) << 23);
  }

  // Range reduction: returns exp(x) as a `Binary`, for a bounded `x`.
  static Binary<std::int32_t> Reduce(float x) {
    constexpr Parts kLn2(std::numbers::ln2);
    const float shifted = std::fma(x, std::numbers::log2e_v<float>, kRounder);
    const float k = shifted - kRounder;
    const float r = std::fma(k, -kLn2.low, std::fma(k, -kLn2.high, x));
    const float tail =
        Horner(r, 0.49999997, 0.16666542, 0.0416674279, 0.00836687349, 0.00138721941);
    return {std::bit_cast<std::int32_t>(std::bit_cast<std::uint32_t>(shifted) -
                                        std::bit_cast<std::uint32_t>(kRounder)),
            std::fma(r * r, tail, r)};
  }

  // exp(x) 2^shift, in two steps, so that `k` may go beyond the exponents of floats.
  static float ScaledExp(float x, std::int32_t shift) {
    const auto [k, rest] = Reduce(x);
    const std::uint32_t biased = static_cast<std::uint32_t>(k) + shift + 2 * 127;
    const auto first = std::bit_cast<float>(biased / 2 << 23);
    return std::fma(rest, first, first) * std::bit_cast<float>((biased - biased / 2) << 23);
  }

  // The exponent that leaves a factor between sqrt(1/2) and sqrt(2). `x` must be normal.
  static std::int32_t ExponentOf(float x) {
    constexpr auto kLowest = std::bit_cast<std::uint32_t>(std::numbers::sqrt2_v<float> / 2);
    return std::bit_cast<std::int32_t>(std::bit_cast<std::uint32_t>(x) - kLowest) >> 23;
  }

  static float WithoutExponent(float x, std::int32_t k) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) -
                                (static_cast<std::uint32_t>(k) << 23));
  }

  // Returns `x` as a `Binary`. A mask picks the scale of a subnormal, because after a `?:` GCC
  // would duplicate the remaining code for both cases.
  static Binary<float> Split(float x) {
    const std::int32_t shift =
        std::bit_cast<std::int32_t>(std::bit_cast<std::uint32_t>(x) - (1U << 23)) >> 31 & 23;
    const float normal = x * PowerOfTwo(shift);
    const std::int32_t k = ExponentOf(normal);
    return {static_cast<float>(k - shift), WithoutExponent(normal, k) - 1};
  }

  // log(1 + x) - x, for the `rest` of `Split`.
  static float LogTail(float x) {
    return x * x *
           Horner(x, -0.499999881, 0.333333254, -0.250016034, 0.200020075, -0.166086674,
                  0.141809359, -0.13245289, 0.129109621, -0.0762456283);
  }

  static float NaturalLog(float exponent, float rest) {
    return std::fma(exponent, std::numbers::ln2_v<float>, rest + LogTail(rest));
  }

  template <class T>
  static T LogAtEdges(T x, T log) {
    const T edge = x == 0 ? -kInfinity : std::fma(x, T{kInfinity}, T{kInfinity});
    return ((x > 0) & (x < kInfinity)) ? log : edge;
  }

  // log2(x), accurate to 12 digits. It avoids conversions of 64-bit integers, which AVX2 lacks.
  static double WideLog2(double x) {
    constexpr auto kOne = std::bit_cast<std::uint64_t>(1.0);
    const auto bits = std::bit_cast<std::uint64_t>(x);
    const std::uint64_t biased =
        (bits + (kOne - std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
    const double exponent =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(kWideRounder) + biased) -
        (kWideRounder + 1023);
    const auto factor = std::bit_cast<double>(bits + kOne - (biased << 52));
    const double s = (factor - 1) / (factor + 1);
    const double series = Horner(s * s, 2.88539008178, 0.961796694113, 0.577077942461,
                                 0.412209239753, 0.31990632143, 0.282889804784);
    return LogAtEdges(x, std::fma(s, series, exponent));
  }
};

}  // namespace infini::ops::inline triops_abi::cpu
