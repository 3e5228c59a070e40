#pragma once

// The functions that the standard library lacks.

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "math/arithmetic.h"
#include "math/elementary.h"
#include "math/function.h"

namespace infini::ops::inline triops_abi::math::fn {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

// Evaluates a polynomial by Horner's rule. The constant coefficient comes first.
template <class T, class... Rest>
constexpr T Polynomial([[maybe_unused]] T x, double constant, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return static_cast<T>(constant);
  } else {
    return Polynomial(x, rest...) * x + static_cast<T>(constant);
  }
}

// Giles's two polynomials are good for float. For double, two steps of Halley's method follow.
struct Erfinv : Unary<kExpensive | kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T x) const {
    const T size = std::fabs(x);
    const T w = -library(Log{}, (1 - size) * (1 + size));
    const T middle =
        Polynomial(w - T{2.5}, 1.50140941, 0.246640727, -4.17768164e-3, -1.25372503e-3,
                   2.1858087e-4, -4.39150654e-6, -3.5233877e-6, 3.43273939e-7, 2.81022636e-8);
    const T tail =
        Polynomial(std::sqrt(w) - 3, 2.83297682, 1.00167406, 9.43887047e-3, -7.6224613e-3,
                   5.73950773e-3, -3.67342844e-3, 1.34934322e-3, 1.00950558e-4, -2.00214257e-4);
    T y = size * (w < 5 ? middle : tail);
    if constexpr (sizeof(T) == 8) {
      if (w > 16) {  // Beyond the floats, where erfc(y) is about exp(-y^2) / (y sqrt(pi)).
        const T t = w + std::numbers::ln2;
        y = std::sqrt(t - library(Log{}, std::numbers::pi * t) / 2);
      }
      for (int step = 0; step < 2; ++step) {
        const T excess = size < 0.5 ? library(Erf{}, y) - size : 1 - size - library(Erfc{}, y);
        y -= excess / (2 * std::numbers::inv_sqrtpi * library(Exp{}, -y * y) + y * excess);
      }
    }
    return std::copysign(size == 1 ? kInfinity<T> : y, x);
  }
};

// The asymptotic series of the polygamma functions reach the precision of `T` from this argument
// on, with this many of the Bernoulli numbers B(2), B(4), ...
template <class T>
inline constexpr int kAsymptoticFrom = sizeof(T) == 4 ? 4 : 10;
template <class T>
inline constexpr int kBernoulliCount = sizeof(T) == 4 ? 5 : 8;

// Calls `visit(j, B(2j))` for `j` from `kBernoulliCount` down to 1.
template <class T, class Visit>
constexpr void ForBernoulliNumbers(const Visit& visit) {
  if constexpr (kBernoulliCount<T> == 8) {
    visit(8, -3617.0 / 510);
    visit(7, 7.0 / 6);
    visit(6, -691.0 / 2730);
  }
  visit(5, 5.0 / 66);
  visit(4, -1.0 / 30);
  visit(3, 1.0 / 42);
  visit(2, -1.0 / 30);
  visit(1, 1.0 / 6);
}

// Digamma is computed as its difference from its value at the positive root, which is 0. Every term
// then has the distance from the root as a factor, so nothing cancels near the root.
struct Digamma : Unary<kVeryExpensive | kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T x) const {
    const T value = OfPositive(library, x < 0 ? 1 - x : x);
    if (!(x < 0)) return x == kInfinity<T> ? x : value;
    constexpr T kPi = std::numbers::pi_v<T>;
    const T fraction = x - Round{}(x);
    return fraction == 0 ? std::numeric_limits<T>::quiet_NaN()
                         : value - kPi / library(Tan{}, kPi * fraction);
  }

  template <class T>
  static constexpr T OfPositive(auto library, T x) {
    constexpr double kRoot = 1.4616321449683622;
    constexpr auto kRootHigh = static_cast<T>(kRoot);
    constexpr auto kRootLow = static_cast<T>(kRoot - kRootHigh + 9.549995429965697e-17);
    constexpr double kInverse = 1 / (kRoot + kAsymptoticFrom<T>);
    const T distance = x - kRootHigh - kRootLow;
    const T inverse = 1 / (x + kAsymptoticFrom<T>);

    // The divided difference of the asymptotic series between `inverse` and `kInverse`.
    double at_root = 0;
    T slope = 0;
    ForBernoulliNumbers<T>([&](int j, double bernoulli) {
      at_root = at_root * kInverse + bernoulli / (2 * j);
      slope = slope * inverse + static_cast<T>(at_root);
      at_root = at_root * kInverse + (j == 1 ? 0.5 : 0);
      slope = slope * inverse + static_cast<T>(at_root);
    });
    const T ratio = distance * static_cast<T>(kInverse);
    const T far = library(Log1p{}, ratio) + ratio * inverse * slope;

    // The terms of the recurrence share one division. Each has reached its limit by `kHuge`.
    constexpr auto kHuge = static_cast<T>(sizeof(T) == 4 ? 0x1p30 : 0x1p60);
    const T bounded = x < kHuge ? x : kHuge;
    T numerator = 0;
    T denominator = 1;
    for (int k = kAsymptoticFrom<T> - 1; k > 0; --k) {
      const T factor = bounded + static_cast<T>(k);
      numerator = numerator * factor + denominator * static_cast<T>(1 / (kRoot + k));
      denominator *= factor;
    }
    return far + (x < kHuge ? distance : kHuge) * numerator / denominator +
           distance * static_cast<T>(1 / kRoot) / x;
  }
};

struct Trigamma : Unary<kExpensive | kComposite> {
  template <Real T>
  constexpr T operator()(auto library, T x) const {
    const T positive = x < 0 ? 1 - x : x;
    const T inverse = 1 / (positive + kAsymptoticFrom<T>);
    T series = 0;
    ForBernoulliNumbers<T>([&](int /*j*/, double bernoulli) {
      series = series * Square{}(inverse) + static_cast<T>(bernoulli);
    });
    T sum = inverse + Square{}(inverse) * (T{0.5} + inverse * series);
    for (int k = kAsymptoticFrom<T> - 1; k >= 0; --k)
      sum += InverseSquare{}(positive + static_cast<T>(k));
    if (!(x < 0)) return sum;
    constexpr T kPi = std::numbers::pi_v<T>;
    return Square{}(kPi / library(Sin{}, kPi * (x - Round{}(x)))) - sum;
  }
};

// For an order `n` of 2 or more: n! times the sum of (x + k)^-(n + 1) over all k from 0, negated
// for an even `n`.
struct Polygamma : Unary<kVeryExpensive | kTakesNumber> {
  static constexpr int kHighestOrder = 170;

  // n! as `factor` times `base` to the n, with a power of two near n / e for a base. Then n! / x^n
  // is the factor times (base / x)^n, neither of which overflows before their product does.
  template <class T>
  struct Factorial {
    constexpr explicit Factorial(int n)
        : base(static_cast<T>(std::bit_floor(static_cast<unsigned>(n / 2)))), step(1 / base) {
      for (int i = 2; i <= n; ++i) factor *= static_cast<T>(i) * step;
    }

    T base;
    T step;  // The reciprocal of the base.
    T factor = step;
  };

  template <Real T>
  constexpr T operator()(T x, T order) const {
    const int n = static_cast<int>(order);
    const bool is_even = n % 2 == 0;
    const T sign = is_even ? -1 : 1;
    if (x <= 0 && x == std::floor(x)) return sign * kInfinity<T>;
    const Factorial<T> factorial(n);
    // Of a negative `x`, the terms below zero are the difference of two such sums. The small one
    // comes last, as the other two may cancel. Halfway between two poles they do so exactly.
    const T below = std::ceil(x) - x;
    const T skipped = is_even ? 1 : 0;
    const bool is_halfway = x < 0 && is_even && below == T{0.5};
    T sum = 0;
    for (int part = is_halfway ? 2 : 0; part < (x < 0 ? 3 : 1); ++part) {
      const T from = part == 2   ? 1 - x
                     : part == 1 ? below + skipped
                     : x < 0     ? 1 - below + skipped
                                 : x;
      sum += (part == 2 ? -1 : part == 1 ? 1 : sign) * Sum(from, n, factorial);
    }
    if (!(x < 0)) return sum;
    if (is_even) sum += NearestTwo(below, n, factorial);
    // If infinities of both signs gave NaN, the nearest pole decides the sign.
    return sum == sum ? sum : is_even && below > T{0.5} ? -kInfinity<T> : kInfinity<T>;
  }

  // `scale` times `x` to the `n`, in two halves, so that nothing overflows unless the result does.
  template <class T>
  static constexpr T Power(T scale, T x, int n) {
    const T root = ScaledPower(T{1}, x, n / 2);
    return (n % 2 != 0 ? scale * x : scale) * root * root;
  }

  // For an even `n`, the terms on either side of zero cancel halfway between two poles. So
  // q^(n + 1) - p^(n + 1) is taken as (q - p) times the sum of all q^k p^(n - k).
  template <class T>
  static constexpr T NearestTwo(T below, int n, const Factorial<T>& factorial) {
    const T p = 1 / (1 - below);
    const T q = 1 / below;
    T term = factorial.factor * (1 - 2 * below) * p * q;
    T sum = term;
    for (int k = 0; k < n; ++k) {
      term *= q * factorial.base;
      sum = sum * (p * factorial.base) + term;
    }
    return sum;
  }

  // The ratio of the coefficients of B(2j) and B(2j - 2) in the series, without the powers of x.
  template <class T>
  static constexpr T Rise(int n, int j) {
    return static_cast<T>((n + 2 * j - 2) * (n + 2 * j - 1)) *
           static_cast<T>(0.5 / (j * (2 * j - 1)));
  }

  // The first terms, and the rest by the formula of Euler and Maclaurin.
  template <class T>
  static constexpr T Sum(T from, int n, const Factorial<T>& factorial) {
    T sum = 0;
    for (; from < static_cast<T>(kAsymptoticFrom<T> + n); ++from)
      sum += Power(factorial.factor * factorial.step, factorial.base / from, n + 1);
    const T inverse = 1 / from;
    T series = 0;
    ForBernoulliNumbers<T>([&](int j, double bernoulli) {
      series = (series + static_cast<T>(bernoulli)) * Rise<T>(n, j) * Square{}(inverse);
    });
    const T rest = (1 + series) / static_cast<T>(n) + inverse / 2;
    return sum + Power(factorial.factor * rest, factorial.base * inverse, n);
  }
};

}  // namespace infini::ops::inline triops_abi::math::fn
