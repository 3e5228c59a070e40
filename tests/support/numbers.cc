#include "support/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace infini::ops::testing {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);

int Bits(DataType dtype) { return 8 * static_cast<int>(ElementSize(dtype)); }
Real Power(int exponent) { return std::ldexp(Real{1}, exponent); }
bool HasSign(DataType dtype) { return IsInteger(dtype) && !IsUnsigned(dtype); }

struct HalfFormat {
  explicit HalfFormat(DataType dtype) : fraction(dtype == DataType::kFloat16 ? 10 : 7) {}

  Real Decode(std::uint64_t bits) const {
    const int exponent = static_cast<int>(bits % 0x8000 >> fraction);
    const auto mantissa = static_cast<Real>(bits % (1U << fraction));
    Real value = exponent == 0 ? mantissa * Power(1 - bias - fraction)
                               : (Power(fraction) + mantissa) * Power(exponent - bias - fraction);
    if (exponent == 2 * bias + 1) value = mantissa == 0 ? INFINITY : NAN;
    return bits >= 0x8000 ? -value : value;
  }

  std::uint64_t Encode(float value) const {
    const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    const std::uint64_t infinity = static_cast<std::uint64_t>(2 * bias + 1) << fraction;
    if (std::isnan(value)) return 0x7fff;
    if (std::isinf(value)) return sign | infinity;
    const int exponent = value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
    const auto steps =
        static_cast<std::uint64_t>(std::nearbyint(std::fabs(value) * Power(fraction - exponent)));
    return sign | std::min((static_cast<std::uint64_t>(exponent + bias - 1) << fraction) + steps,
                           infinity);
  }

  int fraction;
  int bias = (1 << (14 - fraction)) - 1;
};

int Kind(DataType dtype) { return IsFloatingPoint(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

}  // namespace

Real Lowest(DataType dtype) { return HasSign(dtype) ? -Power(Bits(dtype) - 1) : 0; }

Real Highest(DataType dtype) {
  return dtype == DataType::kBool ? 1 : Lowest(dtype) + (Power(Bits(dtype)) - 1);
}

Real Decode(std::uint64_t bits, DataType dtype) {
  if (dtype == DataType::kBool) return bits != 0 ? 1 : 0;
  if (dtype == DataType::kFloat64) return std::bit_cast<double>(bits);
  if (dtype == DataType::kFloat32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (IsFloatingPoint(dtype)) return HalfFormat(dtype).Decode(bits);
  const auto value = static_cast<Real>(bits);
  return HasSign(dtype) && bits >> (Bits(dtype) - 1) != 0 ? value - Power(Bits(dtype)) : value;
}

std::uint64_t Encode(Real value, DataType dtype) {
  if (dtype == DataType::kBool) return value != 0 ? 1 : 0;
  if (dtype == DataType::kFloat64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (dtype == DataType::kFloat32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (IsFloatingPoint(dtype)) return HalfFormat(dtype).Encode(static_cast<float>(value));
  const auto magnitude = static_cast<std::uint64_t>(std::fabs(value));
  return (value < 0 ? 0 - magnitude : magnitude) & ~std::uint64_t{0} >> (64 - Bits(dtype));
}

std::uint64_t Cast(std::uint64_t bits, DataType from, DataType to) {
  if (from == to) return bits;
  Real value = Decode(bits, from);
  if (IsFloatingPoint(from) && IsInteger(to)) {
    const DataType via =
        Bits(to) < 32 || to == DataType::kInt32 ? DataType::kInt32 : DataType::kInt64;
    value = std::isnan(value)
                ? 0
                : std::clamp(value, Lowest(via), Highest(to == DataType::kUInt64 ? to : via));
  }
  return Encode(value, to);
}

bool Promote(DataType a, bool a_is_weak, DataType b, bool b_is_weak, DataType& result) {
  if (Kind(a) != Kind(b)) {
    result = Kind(a) > Kind(b) ? a : b;
  } else if (a == b || a_is_weak != b_is_weak) {
    result = a_is_weak ? b : a;
  } else if (IsFloatingPoint(a)) {
    result = a == DataType::kFloat64 || b == DataType::kFloat64 ? DataType::kFloat64
                                                                : DataType::kFloat32;
  } else {
    bool found = false;
    for (const DataType dtype : kAllTypes) {
      const bool holds = IsInteger(dtype) && Lowest(dtype) <= std::min(Lowest(a), Lowest(b)) &&
                         Highest(dtype) >= std::max(Highest(a), Highest(b));
      if (holds && (!found || Bits(dtype) < Bits(result))) result = dtype;
      found = found || holds;
    }
    return found;
  }
  return true;
}

// By Newton's method, from the side that cannot overshoot.
template <class T>
T InverseErf(T x) {
  const T size = std::fabs(x);
  if (!(size < 1) || x == 0) return size > 1 ? NAN : size == 1 ? x * INFINITY : x;
  T y = size < 0.5 ? size * T(0.886) : std::sqrt(-std::log(1 - size));
  for (int step = 0; step < 7; ++step) {
    const T slope = 2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-y * y);
    y -= (size < 0.5 ? std::erf(y) - size : std::log((1 - size) / std::erfc(y)) * std::erfc(y)) /
         slope;
  }
  return std::copysign(y, x);
}

template double InverseErf(double);
template Real InverseErf(Real);

// The recurrence up to 30, the asymptotic series, and the reflection formula.
Real Psi(int n, Real x) {
  if (std::isnan(x)) return x;
  if (x < 0) {
    const Real off = x - std::nearbyint(x);
    if (off == 0 || std::isinf(x)) return n == 2 ? -INFINITY : n == 1 && off == 0 ? INFINITY : NAN;
    const Real over_sine = kPi / std::sin(kPi * off);
    const Real cosine = std::sin(kPi * (0.5L - std::fabs(off)));
    if (n == 1) return over_sine * over_sine - Psi(1, 1 - x);
    return Psi(n, 1 - x) - cosine * (n == 0 ? over_sine : 2 * over_sine * over_sine * over_sine);
  }
  if (n == 2 && (x == 0 || std::isinf(x))) return x == 0 ? -INFINITY : 0;
  Real sum = 0;
  for (; x < 30; x += 1) sum += n == 0 ? 1 / x : n == 1 ? 1 / (x * x) : 2 / (x * x * x);
  const Real inverse = 1 / x;
  Real power = n == 0 ? 1 : n == 1 ? inverse : inverse * inverse;
  sum += (n == 0 ? -std::log(x) : power) + power * inverse * (n == 2 ? 1 : 0.5L);
  int k = 0;
  for (const Real bernoulli : {1 / 6.L, -1 / 30.L, 1 / 42.L, -1 / 30.L, 5 / 66.L, -691 / 2730.L}) {
    k += 2;
    power *= inverse * inverse;
    sum += bernoulli * power * (n == 0 ? 1.0L / k : n == 1 ? 1 : k + 1);
  }
  return n == 1 ? sum : -sum;
}

}  // namespace infini::ops::testing
