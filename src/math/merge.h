#pragma once

// The arithmetic of writes by index. An engine folds the elements that go to one place, in any
// fixed order and grouping (from left to right for `kReplace`), and then calls `Finish` once.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "infini/ops/data_type.h"
#include "infini/ops/merge.h"
#include "infini/ops/scalar.h"
#include "math/convert.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The dtype in which `dtype` is folded.
constexpr DataType FoldType(DataType dtype) {
  return dtype == DataType::kFloat16 || dtype == DataType::kBFloat16 ? DataType::kFloat32 : dtype;
}

// Calls `visitor` with a zero of the type that a `Merger` takes: a float type for arithmetic on
// floats, and else the unsigned one of that width.
template <class Visitor>
constexpr auto VisitMerged(DataType dtype, Merge merge, const Visitor& visitor) {
  if (merge == Merge::kReplace || !IsFloatingPoint(dtype))
    return VisitWord(ElementSize(dtype), visitor);
  if (dtype == DataType::kFloat16) return visitor(Float16{});
  if (dtype == DataType::kBFloat16) return visitor(BFloat16{});
  return dtype == DataType::kFloat32 ? visitor(float{}) : visitor(double{});
}

template <class T, class Halves = PortableHalves>
class Merger {
 public:
  static constexpr bool kIsFloat = !std::is_integral_v<T>;
  // What it folds in.
  using Total = std::conditional_t<Half<T>, float, T>;

  constexpr Merger(DataType dtype, Merge merge, bool include_self, const Scalar& alpha)
      : alpha_(alpha.Visit([](auto x) { return Convert<Total>(x); })),
        fold_(merge == Merge::kMean ? Merge::kAdd : merge),
        include_self_(include_self),
        is_mean_(merge == Merge::kMean),
        is_bool_(dtype == DataType::kBool && merge != Merge::kReplace) {
    if (is_bool_ && fold_ == Merge::kAdd) fold_ = Merge::kMax;
    if (is_bool_ && fold_ == Merge::kMultiply) fold_ = Merge::kMin;
    if constexpr (!kIsFloat) {
      if (IsInteger(dtype) && !IsUnsigned(dtype))
        sign_ = static_cast<T>(T{1} << (8 * sizeof(T) - 1));
    }
  }

  static constexpr Total Read(T x) { return Widen<Halves>(x); }

  // Calls `visitor` with a function of two totals, the earlier first, so that a loop in it has no
  // branch.
  template <class Visitor>
  constexpr auto Visit(const Visitor& visitor) const {
    // Narrow integers would overflow as `int`.
    using Wide = std::conditional_t<kIsFloat || sizeof(T) >= 4, Total, unsigned>;
    if (fold_ == Merge::kAdd)
      return visitor([](Total a, Total b) { return static_cast<Total>(Wide{a} + b); });
    if (fold_ == Merge::kMultiply)
      return visitor([](Total a, Total b) { return static_cast<Total>(Wide{a} * b); });
    if constexpr (kIsFloat) {  // NaN wins, and -0.0 is below 0.0, so that the order does not
                               // matter.
      if (fold_ == Merge::kMin) {
        return visitor([](Total a, Total b) {
          return a == b ? FromBits<Total>(ToBits(a) | ToBits(b)) : b < a || b != b ? +b : +a;
        });
      }
      return visitor([](Total a, Total b) {
        return a == b ? FromBits<Total>(ToBits(a) & ToBits(b)) : b > a || b != b ? +b : +a;
      });
    } else {
      if (fold_ == Merge::kReplace) return visitor([](Total /*a*/, Total b) { return b; });
      const auto flip = static_cast<T>(fold_ == Merge::kMin ? ~sign_ : sign_);
      return visitor([flip](Total a, Total b) {
        return static_cast<T>(static_cast<T>(b ^ flip) > static_cast<T>(a ^ flip) ? +b : +a);
      });
    }
  }

  constexpr Total operator()(Total a, Total b) const {
    return Visit([a, b](auto fold) { return fold(a, b); });
  }

  // What any total may be folded onto without a change.
  constexpr Total Identity() const {
    if (fold_ == Merge::kMultiply) return 1;
    if constexpr (kIsFloat) {
      constexpr Total kInfinity = std::numeric_limits<Total>::infinity();
      return fold_ == Merge::kAdd ? -Total{0} : fold_ == Merge::kMin ? +kInfinity : -kInfinity;
    } else {
      return static_cast<T>(fold_ == Merge::kMin ? ~sign_ : fold_ == Merge::kMax ? +sign_ : 0);
    }
  }

  // For a plain sum of numbers: the same, but the compiler knows that.
  constexpr Merger AsSum() const {
    Merger sum = *this;
    sum.fold_ = Merge::kAdd;
    sum.is_mean_ = sum.is_bool_ = false;
    return sum;
  }

  // Whether `Finish` looks at `self`, and at `count`.
  constexpr bool reads_self() const { return include_self_ && fold_ != Merge::kReplace; }
  constexpr bool replaces() const { return fold_ == Merge::kReplace; }
  constexpr bool counts() const { return is_mean_; }

  // The element that was `self`, once `count` others have arrived: at least one.
  constexpr T Finish(T self, Total total, std::int64_t count) const {
    if constexpr (kIsFloat) {
      total *= alpha_;
    } else {
      total = static_cast<T>(std::uint64_t{total} * alpha_);
    }
    if (include_self_) total = (*this)(Read(self), total);
    if (is_mean_) total = Divide(total, count + (include_self_ ? 1 : 0));
    return Convert<T, Halves>(is_bool_ ? static_cast<Total>(total != 0) : total);
  }

 private:
  constexpr Total Divide(Total total, std::int64_t count) const {
    if constexpr (kIsFloat) {
      return total / static_cast<Total>(count);
    } else {  // Rounds down: the complement of a negative number is not negative.
      const auto flip = static_cast<T>((total & sign_) != 0 ? ~T{0} : 0);
      return static_cast<T>((static_cast<T>(total ^ flip) / static_cast<std::uint64_t>(count)) ^
                            flip);
    }
  }

  Total alpha_;
  Total sign_ = 0;  // The sign bit of a signed integer.
  Merge fold_;
  bool include_self_;
  bool is_mean_;
  bool is_bool_;
};

}  // namespace infini::ops::inline triops_abi::math
