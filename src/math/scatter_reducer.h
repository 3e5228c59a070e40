#pragma once

// The arithmetic of a scatter. An engine applies `Read` to each source element of a destination,
// combines these totals in any fixed order and grouping (from left to right for a store), and then
// calls `Finish` once with the destination's old value.
//
// `ScatterReducer` defines that interface. Its operation is a run-time value, so one kernel serves
// stores, sums, minima, maxima and integer products. Means and float products use
// `WideScatterReducer`, whose totals do not overflow.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "infini/ops/data_type.h"
#include "infini/ops/merge.h"
#include "infini/ops/scalar.h"
#include "math/convert.h"
#include "math/exponents.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The dtype in which a scatter accumulates `dtype`.
constexpr DataType AccumulateType(DataType dtype) {
  return dtype == DataType::kFloat16 || dtype == DataType::kBFloat16 ? DataType::kFloat32 : dtype;
}

// Calls `visitor` with a zero of the element type that a reducer is compiled for: the float type
// for arithmetic on floats, and otherwise the unsigned type of the same width.
template <class Visitor>
constexpr auto VisitScatterType(DataType dtype, Merge merge, const Visitor& visitor) {
  return VisitType(dtype, [&]<class T>(T zero) {
    if constexpr (Half<T> || std::is_floating_point_v<T>) {
      if (merge != Merge::kReplace) return visitor(zero);
    } else {
      static_assert(std::is_integral_v<T> || std::is_same_v<T, Bool>, "It has no scatter reducer");
    }
    return visitor(WordOf<T>{});
  });
}

template <class T, class Halves = PortableHalves>
class ScatterReducer {
 public:
  using Element = T;
  static constexpr bool kIsFloat = !std::is_integral_v<T>;
  static constexpr bool kIsWide = false;
  using Total = std::conditional_t<Half<T>, float, T>;

  constexpr ScatterReducer(DataType dtype, Merge merge, bool include_self, const Scalar& alpha)
      : alpha_(alpha.Visit([](auto x) { return Convert<Total>(x); })),
        merge_(merge),
        include_self_(include_self),
        is_bool_(dtype == DataType::kBool && merge != Merge::kReplace) {
    if (is_bool_ && merge_ == Merge::kAdd) merge_ = Merge::kMax;
    if (is_bool_ && merge_ == Merge::kMultiply) merge_ = Merge::kMin;
    if constexpr (!kIsFloat) {
      if (IsInteger(dtype) && !IsUnsigned(dtype))
        sign_ = static_cast<T>(T{1} << (8 * sizeof(T) - 1));
    }
  }

  // `alpha` scales each float here, as the unscaled sum could overflow. Integers wrap, so `Finish`
  // scales their sum once.
  constexpr Total Read(T x) const {
    if constexpr (kIsFloat) {
      return Widen<Halves>(x) * alpha_;
    } else {
      return x;
    }
  }

  // Calls `visitor` with the function that combines an earlier and a later total. A loop inside
  // `visitor` then has no branch on the operation.
  template <class Visitor>
  constexpr auto Visit(const Visitor& visitor) const {
    // Narrow integers would be promoted to `int`, whose overflow is undefined.
    using Wide = std::conditional_t<kIsFloat || sizeof(T) >= 4, Total, unsigned>;
    if (merge_ == Merge::kAdd)
      return visitor([](Total a, Total b) { return static_cast<Total>(Wide{a} + b); });
    if (merge_ == Merge::kMultiply)
      return visitor([](Total a, Total b) { return static_cast<Total>(Wide{a} * b); });
    if constexpr (kIsFloat) {
      // NaN wins, and -0.0 is below 0.0, so that the order does not matter.
      if (merge_ == Merge::kMin) {
        return visitor([](Total a, Total b) {
          return a == b ? FromBits<Total>(ToBits(a) | ToBits(b)) : b < a || b != b ? +b : +a;
        });
      }
      return visitor([](Total a, Total b) {
        return a == b ? FromBits<Total>(ToBits(a) & ToBits(b)) : b > a || b != b ? +b : +a;
      });
    } else {
      if (merge_ == Merge::kReplace) return visitor([](Total /*a*/, Total b) { return b; });
      // One unsigned maximum serves all: XOR flips the sign bit, and for a minimum the order.
      const auto flip = static_cast<T>(merge_ == Merge::kMin ? ~sign_ : sign_);
      return visitor([flip](Total a, Total b) {
        return static_cast<T>(static_cast<T>(b ^ flip) > static_cast<T>(a ^ flip) ? +b : +a);
      });
    }
  }

  constexpr Total operator()(Total a, Total b) const {
    return Visit([a, b](auto combine) { return combine(a, b); });
  }

  // The total that leaves any other unchanged when it comes first.
  constexpr Total Identity() const {
    if (merge_ == Merge::kMultiply) return 1;
    if constexpr (kIsFloat) {
      constexpr Total kInfinity = std::numeric_limits<Total>::infinity();
      return merge_ == Merge::kAdd ? -Total{0} : merge_ == Merge::kMin ? +kInfinity : -kInfinity;
    } else {
      return static_cast<T>(merge_ == Merge::kMin ? ~sign_ : merge_ == Merge::kMax ? +sign_ : 0);
    }
  }

  // A copy of a reducer that adds, for which the compiler drops the other operations.
  constexpr ScatterReducer AsSum() const {
    ScatterReducer sum = *this;
    sum.merge_ = Merge::kAdd;
    sum.is_bool_ = false;
    return sum;
  }

  // Whether `Finish` uses `self`. If not, an engine need not load it.
  constexpr bool reads_self() const { return include_self_ && merge_ != Merge::kReplace; }
  constexpr bool replaces() const { return merge_ == Merge::kReplace; }

  // The new value of a destination that held `self` and received `count` elements, at least one.
  constexpr T Finish(T self, Total total, std::int64_t /*count*/) const {
    if constexpr (!kIsFloat) total = static_cast<T>(std::uint64_t{total} * alpha_);
    if (include_self_) total = (*this)(Widen<Halves>(self), total);
    return Convert<T, Halves>(is_bool_ ? static_cast<Total>(total != 0) : total);
  }

 private:
  Total alpha_;
  Total sign_ = 0;  // The sign bit of a signed integer.
  Merge merge_;
  bool include_self_;
  bool is_bool_;
};

// The interface of `ScatterReducer` over an `Arithmetic`, which has `Total`, `Identity()`,
// `Read(element)`, `Combine(a, b)` and `Result(total, count)`. Half types reach it as float.
template <class T, class Arithmetic, class Halves>
class WideScatterReducer {
 public:
  using Element = T;
  using Total = typename Arithmetic::Total;
  static constexpr bool kIsFloat = !std::is_integral_v<T>;
  static constexpr bool kIsWide = true;

  constexpr WideScatterReducer(Arithmetic arithmetic, bool include_self)
      : arithmetic_(arithmetic), include_self_(include_self) {}

  constexpr Total Identity() const { return arithmetic_.Identity(); }
  constexpr Total Read(T x) const { return arithmetic_.Read(Widen<Halves>(x)); }
  constexpr Total operator()(Total a, Total b) const { return Arithmetic::Combine(a, b); }
  template <class Visitor>
  constexpr auto Visit(const Visitor& visitor) const {
    return visitor([](Total a, Total b) { return Arithmetic::Combine(a, b); });
  }

  constexpr bool reads_self() const { return include_self_; }
  constexpr bool replaces() const { return false; }

  constexpr T Finish(T self, Total total, std::int64_t count) const {
    if (include_self_) total = Arithmetic::Combine(Read(self), total);
    return Convert<T, Halves>(arithmetic_.Result(total, count + (include_self_ ? 1 : 0)));
  }

 private:
  Arithmetic arithmetic_;
  bool include_self_;
};

// The exponent is kept apart, so that no partial product overflows or underflows.
template <class Real>
struct FloatProduct {
  using Total = ScaledFloat<Real>;

  static constexpr Total Identity() { return {1, 0}; }
  static constexpr Total Read(Real x) { return {x, 0}; }
  static constexpr Total Combine(Total a, Total b) { return a * b; }
  static constexpr Real Result(Total total, std::int64_t /*count*/) { return total.Value(); }
};

// The mean of float32 or a half type, summed in float64.
struct FloatMean {
  using Total = double;

  static constexpr Total Identity() { return -0.0; }
  static constexpr Total Read(float x) { return x; }
  static constexpr Total Combine(Total a, Total b) { return a + b; }
  static constexpr double Result(Total total, std::int64_t count) {
    return total / static_cast<double>(count);
  }
};

// The mean of float64. A second sum, of the elements over 2^64, is used if the first overflows.
struct DoubleMean {
  struct Total {
    double sum, scaled;
  };

  static constexpr Total Identity() { return {-0.0, -0.0}; }
  static constexpr Total Read(double x) { return {x, x * 0x1p-64}; }
  static constexpr Total Combine(Total a, Total b) { return {a.sum + b.sum, a.scaled + b.scaled}; }
  static constexpr double Result(Total total, std::int64_t count) {
    const bool is_finite = std::fabs(total.sum) <= std::numeric_limits<double>::max();
    return (is_finite ? +total.sum : +total.scaled) / static_cast<double>(count) *
           (is_finite ? 1 : 0x1p64);
  }
};

// The mean of integers, rounded down. Flipping the sign bit makes them unsigned, and their sum is
// exact in 128 bits.
struct IntegerMean {
  struct Total {
    std::uint64_t low, high;
  };

  static constexpr Total Identity() { return {0, 0}; }
  constexpr Total Read(std::uint64_t x) const { return {x ^ sign_bit, 0}; }
  static constexpr Total Combine(Total a, Total b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low ? 1 : 0)};
  }
  // Long division, in digits of 16 bits, as a count has at most 48.
  constexpr std::uint64_t Result(Total total, std::int64_t count) const {
    const auto divisor = static_cast<std::uint64_t>(count);
    if (total.high == 0) return total.low / divisor ^ sign_bit;
    std::uint64_t quotient = 0;
    for (int shift = 48; shift >= 0; shift -= 16) {
      const std::uint64_t dividend = total.high << 16 | (total.low >> shift & 0xffff);
      quotient = quotient << 16 | dividend / divisor;
      total.high = dividend % divisor;
    }
    return quotient ^ sign_bit;
  }

  std::uint64_t sign_bit;  // 0 for an unsigned dtype.
};

// Calls `visitor` with the reducer of a scatter. Floats are multiplied in at least `MinReal`.
template <class Halves, class MinReal, class Visitor>
constexpr auto VisitScatterReducer(DataType dtype, Merge merge, bool include_self,
                                   const Scalar& alpha, const Visitor& visitor) {
  return VisitScatterType(dtype, merge, [&]<class T>(T zero) {
    const auto wide = [&]<class Arithmetic>(Arithmetic arithmetic) {
      return visitor(WideScatterReducer<T, Arithmetic, Halves>(arithmetic, include_self));
    };
    if constexpr (std::is_integral_v<T>) {
      if (merge == Merge::kMean)
        return wide(IntegerMean{IsUnsigned(dtype) ? 0 : std::uint64_t{1} << (8 * sizeof(T) - 1)});
    } else {
      if (merge == Merge::kMean)
        return wide(std::conditional_t < sizeof(T) == 8, DoubleMean, FloatMean > {});
      if (merge == Merge::kMultiply)
        return wide(FloatProduct<std::common_type_t<MinReal, decltype(Widen(zero))>>{});
    }
    return visitor(ScatterReducer<T, Halves>(dtype, merge, include_self, alpha));
  });
}

}  // namespace infini::ops::inline triops_abi::math
