#pragma once

// `Exp` of a double, and the special functions that SLEEF lacks, without branches or calls, as in
// fma_float_math.h. `Log1p`, `Sin` and `Tan` have limited domains, and serve only composite
// functors.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "math/elementary.h"
#include "math/special.h"

namespace infini::ops::inline triops_abi::cpu {

namespace fn = math::fn;

class FmaDoubleMath {
 public:
  // erfinv(x) / x is smooth in w = -log(1 - x^2), and further out in the root of that. These are
  // its Chebyshev series on three ranges.
  static double Of(fn::Erfinv /*functor*/, double x) {
    const double product = std::fma(-x, x, 1.0);
    const double w = -LogOfSum(0, product);
    const double root = std::sqrt(w);
    const double middle = fn::Polynomial(
        w - 2.5, 1.501409351110792, 0.246640276744167, -0.004177317724382901,
        -0.0012527079078110232, 0.00021825026433943242, -4.996079598880914e-06,
        -3.4166195850117613e-06, 4.787252185723665e-07, 1.3416788967168407e-08,
        -1.0861168980361397e-08, 9.073146911812734e-10, 1.1960701013722818e-10,
        -3.11079260533791e-11, 9.1155884801856e-13, 5.371704546905235e-13, -7.612520467890758e-14,
        -3.1760471492071243e-15, 1.896540854369535e-15, -1.0145842269025897e-16,
        -2.681526668082796e-17, 2.540685090240003e-18, 1.696837208292994e-19);
    const double outer =
        fn::Polynomial(root - 3, 2.8329767987282706, 1.0016752766933998, 0.009445522011985159,
                       -0.007643805570048541, 0.0056851824181547266, -0.0035587940164378594,
                       0.0014837373384068776, -0.00014889809289304196, -0.00028312436706400446,
                       0.00020551648955202694, -4.6460684184940865e-05, -2.287249554955827e-05,
                       2.193517535433975e-05, -5.94969908500198e-06, -1.6530271780316265e-06,
                       2.003861363495475e-06, -6.447509377932347e-07, -8.387960623291615e-08,
                       1.6995451951480078e-07, -6.197413700696248e-08, -5.225757262055575e-09,
                       1.116976494010435e-08, -2.6463386248432974e-09);
    const double tail = fn::Polynomial(
        root - 5, 4.849906401408584, 1.0103004648645453, -0.00013871931837968116,
        -0.00021503011982657347, 7.599527808366725e-05, -1.968177071872295e-05,
        4.526052666868586e-06, -9.930292771517977e-07, 2.290520674607599e-07, -6.75564902334292e-08,
        2.9020879510585813e-08, -1.5254678326247117e-08, 7.817555181729633e-09,
        -3.471550109717931e-09, 1.3199267259285433e-09, -4.3754916882595674e-10,
        6.741355261208328e-11, 4.289069546883855e-11, -1.989821355992848e-11);
    const double edge =
        product == 0 ? fn::kInfinity<double> : std::numeric_limits<double>::quiet_NaN();
    return x * (product > 0 ? (w < 5 ? middle : w < 16 ? outer : tail) : edge);
  }

  // exp(x) = 2^k exp(r). The power is applied in two steps, so that `k` may exceed the exponent
  // range. The even and odd terms of the Chebyshev fit are independent chains, which hides their
  // latency.
  static double Of(fn::Exp /*functor*/, double x) {
    constexpr double kRounder = 0x1.8p52;
    constexpr double kLowPart = 2.3190468138462996e-17;  // Of log(2).
    const double bounded = std::fabs(x) > 746 ? std::copysign(746.0, x) : x;
    const double shifted = std::fma(bounded, std::numbers::log2e, kRounder);
    const double k = shifted - kRounder;
    const double r = std::fma(k, -kLowPart, std::fma(k, -std::numbers::ln2, bounded));
    const double even =
        fn::Polynomial(r * r, 0.5000000000000001, 0.04166666666662413, 0.001388888891721154,
                       2.4801521299750923e-05, 2.7620086491464514e-07);
    const double odd =
        fn::Polynomial(r * r, 0.1666666666666667, 0.008333333333326136, 0.00019841269874817515,
                       2.75572554044176e-06, 2.5105215165649368e-08);
    const std::uint64_t biased = std::bit_cast<std::uint64_t>(shifted) + 2 * std::uint64_t{1023};
    const auto first = std::bit_cast<double>(biased / 2 << 52);
    return std::fma(std::fma(r * r, std::fma(r, odd, even), r), first, first) *
           std::bit_cast<double>((biased - biased / 2) << 52);
  }

  // For `x` between -1 and 2^1022.
  static double Of(fn::Log1p /*functor*/, double x) { return LogOfSum(1, x); }

  // For `x` within pi / 2 of zero, as is `Tan`.
  static double Of(fn::Sin /*functor*/, double x) {
    return std::fma(
        x * (x * x),
        fn::Polynomial(x * x, -0.16666666666666666, 0.008333333333333316, -0.00019841269841254974,
                       2.7557319219163234e-06, -2.5052107616996182e-08, 1.6058977312464087e-10,
                       -7.643970296798572e-13, 2.7314447669863995e-15),
        x);
  }

  static double Of(fn::Tan /*functor*/, double x) {
    constexpr double kLowPart = 6.123233995736766e-17;  // Of pi / 2.
    return Of(fn::Sin{}, x) / Of(fn::Sin{}, std::numbers::pi / 2 - std::fabs(x) + kLowPart);
  }

 private:
  // log(a + x), where `a` is 0 or 1. The rounded sum only picks the power of two that leaves a
  // factor 1 + rest near 1, whose logarithm is 2 atanh(rest / (2 + rest)).
  static double LogOfSum(double a, double x) {
    constexpr auto kOne = std::bit_cast<std::uint64_t>(1.0);
    constexpr auto kLowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
    constexpr double kUnits = 0x1p52;  // Its last bit is worth 1.
    const std::uint64_t biased = (std::bit_cast<std::uint64_t>(a + x) + (kOne - kLowest)) >> 52;
    const double exponent =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(kUnits) + biased) - (kUnits + 1023);
    const auto scale = std::bit_cast<double>(2 * kOne - (biased << 52));
    const double rest = std::fma(x, scale, a * scale - 1);
    const double s = rest / (2 + rest);
    const double series = fn::Polynomial(s * s, 0.666666666666667, 0.39999999999899455,
                                         0.2857142862599856, 0.2222221113102852, 0.1818288939967772,
                                         0.15331712479381301, 0.14616562422104645);
    return std::fma(exponent, std::numbers::ln2, std::fma(s, s * s * series - rest, rest));
  }
};

}  // namespace infini::ops::inline triops_abi::cpu
