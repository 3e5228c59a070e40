#pragma once

// The reducers that do arithmetic on floats; reducers.h describes the interface. Except for plain
// sums, none overflows or underflows on the way to a result that fits.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "math/exponents.h"
#include "math/reduce_spec.h"

namespace infini::ops::inline triops_abi::math {

// Sums, and `kRenormFactor` of a single element.
template <class Real>
class Sums {
 public:
  using Value = Real;
  using Run = std::array<Real, 1>;
  using Total = Real;

  explicit Sums(const ReduceSpec& spec)
      : is_renorm_factor_(spec.kind == ReduceSpec::Kind::kRenormFactor),
        limit_(static_cast<Real>(spec.parameter)),
        root_of_limit_(static_cast<Real>(std::sqrt(spec.parameter))) {}

  constexpr Total Identity() const { return 0; }
  constexpr Value Filler(Value /*origin*/) const { return 0; }
  constexpr Run Begin(Value /*origin*/) const { return {0}; }
  constexpr void Add(Run& run, Value x, int /*offset*/) const { run[0] += x; }
  constexpr Run Join(const Run& a, const Run& b) const { return {a[0] + b[0]}; }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const { return run[0]; }
  constexpr Total Merge(Total a, Total b) const { return a + b; }
  constexpr Real Finish(Total total) const { return is_renorm_factor_ ? FactorFor(total) : total; }

 private:
  // A norm that overflows comes as minus its square root, and a factor that would underflow is
  // returned in the same way: see `fn::Shrink`.
  constexpr Real FactorFor(Real norm) const {
    if (!(norm > limit_ || -norm > root_of_limit_)) return 1;
    const Real divisor = norm + static_cast<Real>(1e-7);
    if (norm > 0 && limit_ / divisor >= std::numeric_limits<Real>::min()) return limit_ / divisor;
    return 0 - root_of_limit_ / (norm > 0 ? std::sqrt(divisor) : -norm);
  }

  bool is_renorm_factor_;
  Real limit_;
  Real root_of_limit_;
};

// Products, with the exponent kept apart. A run multiplies fractions and adds exponents, without a
// branch.
template <class Real>
class Products {
 public:
  using Value = Real;
  using Run = std::array<Real, 2>;
  using Total = ScaledFloat<Real>;

  constexpr explicit Products(const ReduceSpec& /*spec*/) {}

  constexpr Total Identity() const { return {1, 0}; }
  constexpr Value Filler(Value /*origin*/) const { return 1; }
  constexpr Run Begin(Value /*origin*/) const { return {1, 0}; }
  // The fractions are below 2, and no engine adds more than 32 to a run, so it stays below 2^32.
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    const Split<Real> split(x);
    run[0] *= split.fraction;
    run[1] += static_cast<Real>(split.exponent);
  }
  constexpr Run Join(const Run& a, const Run& b) const {
    Run run{1, a[1] + b[1]};
    Add(run, a[0] * b[0], 0);
    return run;
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const {
    return {run[0], static_cast<int>(run[1])};
  }
  constexpr Total Merge(Total a, Total b) const { return a * b; }
  constexpr Real Finish(Total total) const { return total.Value(); }
};

// A `Rescaling` reducer accumulates its elements times `scale`, a power of two. The scale is 1
// unless a run was out of range, and two totals merge at the smaller of their scales.
template <class Reducer>
concept Rescaling =
    requires(Reducer reducer, typename Reducer::Run run) { reducer.IsInRange(run); };

// The scale of a total of zeros. It is the largest, so that a merge takes the other scale.
template <class Real>
inline constexpr Real kMaxScale = PowerOfTwo<Real>(kMaxExponent<Real>);
// The largest sum that a run may have to count as in range. A tensor has under 2^48 runs, so their
// total cannot overflow.
template <class Real>
inline constexpr Real kMaxRunSum = PowerOfTwo<Real>(kMaxExponent<Real> - 50);

// The total of `element(i)` for `i` below `count`, scaled so that the largest is near 1.
template <Rescaling Reducer, class Element>
constexpr typename Reducer::Total ReduceRescaled(const Reducer& reducer, int count,
                                                 const Element& element) {
  using Real = typename Reducer::Value;
  constexpr int kRunLength = 16;
  WordOf<Real> largest = 0;
  for (int i = 0; i < count; ++i)
    largest = std::max(largest, std::bit_cast<WordOf<Real>>(std::fabs(element(i))));
  if (largest == 0) return reducer.Zeros(count);
  const Real scale =
      PowerOfTwo<Real>(Clamped(-ExponentOf(std::bit_cast<Real>(largest)), +kMaxExponent<Real>));
  typename Reducer::Total total = reducer.Identity();
  for (int first = 0; first < count; first += kRunLength) {
    const int length = std::min(count - first, +kRunLength);
    typename Reducer::Run run = reducer.Begin(element(first) * scale);
    for (int i = first; i < first + length; ++i) reducer.Add(run, element(i) * scale, 0);
    typename Reducer::Total part = reducer.End(run, length, 0);
    part.scale = scale;
    total = reducer.Merge(total, part);
  }
  return total;
}

// Means, and the norms of order 1 and 2.
template <class Real>
class ScaledSums {
 public:
  using Value = Real;
  using Run = std::array<Real, 1>;
  struct Total {
    Real sum, scale;
  };

  constexpr explicit ScaledSums(const ReduceSpec& spec)
      : is_mean_(spec.kind == ReduceSpec::Kind::kMean),
        squares_(!is_mean_ && spec.parameter == 2),
        keeps_overflow_(spec.keeps_overflow),
        divisor_(is_mean_ ? static_cast<Real>(spec.count) : 1),
        min_sum_(squares_ ? kMinSquares : 0),
        kept_(squares_   ? ~Bits{0}
              : is_mean_ ? 0
                         : std::bit_cast<Bits>(Real{-0.0})),
        added_(squares_ ? 0 : std::bit_cast<Bits>(Real{1})) {}

  constexpr Total Zeros(int /*count*/) const { return {0, kMaxScale<Real>}; }
  constexpr Total Identity() const { return Zeros(0); }
  constexpr Value Filler(Value /*origin*/) const { return 0; }
  constexpr Run Begin(Value /*origin*/) const { return {0}; }
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    // The masks make the factor 1 for a mean, the sign of `x` for order 1, and `x` for order 2.
    run[0] += x * std::bit_cast<Real>((std::bit_cast<Bits>(x) & kept_) | added_);
  }
  constexpr Run Join(const Run& a, const Run& b) const { return {a[0] + b[0]}; }
  constexpr bool IsInRange(const Run& run) const {
    const Real size = std::fabs(run[0]);
    return (size >= min_sum_) & (size <= kMaxRunSum<Real>);
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const {
    return {run[0], 1};
  }
  constexpr Total Merge(Total a, Total b) const {
    const Real scale = std::min(+a.scale, +b.scale);
    const auto rescaled = [&](Total total) {
      const Real factor = scale * InverseOfPower(total.scale);
      return total.sum * factor * (squares_ ? factor : 1);
    };
    return {rescaled(a) + rescaled(b), scale};
  }
  constexpr Real Finish(Total total) const {
    const Real scaled = squares_ ? std::sqrt(total.sum) : total.sum / divisor_;
    const Real unit = InverseOfPower(total.scale);
    if (keeps_overflow_ && scaled * unit > std::numeric_limits<Real>::max())
      return -std::sqrt(scaled) * std::sqrt(unit);
    return scaled * unit;
  }

 private:
  using Bits = WordOf<Real>;
  // In a sum of at least this, the squares that underflowed are below the rounding error.
  static constexpr Real kMinSquares = PowerOfTwo<Real>(16 - kMaxExponent<Real>);

  bool is_mean_;
  bool squares_;
  bool keeps_overflow_;
  Real divisor_;
  Real min_sum_;
  Bits kept_;
  Bits added_;
};

// The norms of any other finite order. A total is a reference magnitude, and the sum of the powers
// of the elements divided by it. The reference is 1 for a run in range, and otherwise the dominant
// magnitude so far, as in an online softmax.
template <class Real>
class Powers {
 public:
  using Value = Real;
  using Run = std::array<Real, 1>;
  using Total = std::array<Real, 2>;

  constexpr explicit Powers(const ReduceSpec& spec)
      : order_(static_cast<Real>(spec.parameter)),
        root_(static_cast<Real>(1 / spec.parameter)),
        keeps_overflow_(spec.keeps_overflow) {}

  constexpr Total Zeros(int /*count*/) const { return {0, Real(order_ < 0 ? 1 : 0)}; }
  constexpr Total Identity() const { return {Filler(0), 0}; }
  constexpr Value Filler(Value /*origin*/) const { return order_ < 0 ? Limits::infinity() : 0; }
  constexpr Run Begin(Value /*origin*/) const { return {0}; }
  // This is several times as fast as `pow`. Its error grows with the order, but the final root
  // shrinks it again.
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    run[0] += std::exp2(order_ * std::log2(std::fabs(x)));
  }
  constexpr Run Join(const Run& a, const Run& b) const { return {a[0] + b[0]}; }
  // The error of `Add` also grows with the exponent of the power, so the range is narrow. The root
  // for an order below 1/8 would magnify the error, so such runs are never in range.
  constexpr bool IsInRange(const Run& run) const {
    const Real sum = run[0];
    return sum >= Real{0x1p-48} && sum <= Real{0x1p48} && std::fabs(root_) <= 8;
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const {
    return {1, run[0]};
  }
  constexpr Total Merge(const Total& a, const Total& b) const {
    if (a[0] == b[0] || b[1] == 0) return {a[0], a[1] + b[1]};
    if (a[1] == 0) return b;
    const bool a_leads = order_ < 0 ? a[0] <= b[0] : a[0] >= b[0];
    const Real lead = a_leads ? +a[0] : +b[0];
    const Real other = a_leads ? +b[0] : +a[0];
    const Real ratio = other / lead;
    const bool is_normal = ratio >= Limits::min() && ratio <= Limits::max();
    Real log = std::log2(is_normal ? ratio : other);
    if (!is_normal) log -= std::log2(lead);
    const Real weight = std::exp2(order_ * log);
    return {lead, a_leads ? a[1] + b[1] * weight : b[1] + a[1] * weight};
  }
  constexpr Real Finish(const Total& total) const {
    const Real lead = total[0];
    const Real sum = total[1];
    if (lead == 0 || lead > Limits::max()) return sum == sum ? lead : sum;
    const Real factor = std::pow(sum, root_);
    if (factor >= Limits::min() && lead * factor <= Limits::max()) return lead * factor;
    if (factor >= 1 && factor <= Limits::max())
      return keeps_overflow_ ? -std::sqrt(lead) * std::sqrt(factor) : lead * factor;
    // With a small order the root alone may leave the range, so this works in logarithms.
    const Real log = std::log2(lead) + root_ * std::log2(sum);
    const bool is_kept = keeps_overflow_ && log >= Limits::max_exponent;
    return (is_kept ? -1 : 1) * std::exp2(is_kept ? log / 2 : log);
  }

 private:
  using Limits = std::numeric_limits<Real>;

  Real order_;
  Real root_;
  bool keeps_overflow_;
};

template <class Real, class Element>
constexpr auto ReduceRescaled(const Powers<Real>& reducer, int count, const Element& element) {
  constexpr int kRunLength = 16;
  auto total = reducer.Identity();
  for (int first = 0; first < count; first += kRunLength) {
    auto part = reducer.Identity();
    for (int i = first; i < std::min(first + kRunLength, count); ++i)
      part = reducer.Merge(part, {std::fabs(element(i)), 1});
    total = reducer.Merge(total, part);
  }
  return total;
}

// Variances, by the shifted-data algorithm: a run sums its elements' distances from an origin, and
// their squares. Totals merge by the rule of Chan, Golub and LeVeque. Their means stay relative to
// an origin, so that a large common offset costs no digits.
template <class Real>
class Moments {
 public:
  using Value = Real;
  using Run = std::array<Real, 3>;
  struct Total {
    Real origin, mean, squares, count, scale;
  };

  constexpr explicit Moments(const ReduceSpec& spec)
      : takes_root_(spec.kind == ReduceSpec::Kind::kStd),
        divisor_(static_cast<Real>(
            spec.count == 0 ? 0
                            : std::max(static_cast<double>(spec.count) - spec.parameter, 0.0))) {}

  constexpr Total Zeros(int count) const {
    return {0, 0, 0, static_cast<Real>(count), kMaxScale<Real>};
  }
  constexpr Total Identity() const { return Zeros(0); }
  constexpr Value Filler(Value origin) const { return origin; }
  constexpr Run Begin(Value origin) const { return {origin, 0, 0}; }
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    const Real distance = x - run[kOrigin];
    run[kSum] += distance;
    run[kSquares] += distance * distance;
  }
  // Both runs must have the same origin.
  constexpr Run Join(const Run& a, const Run& b) const {
    return {a[kOrigin], a[kSum] + b[kSum], a[kSquares] + b[kSquares]};
  }
  // The origin is included, since `Merge` squares its distance from other origins.
  constexpr bool IsInRange(const Run& run) const {
    const Real size = run[kOrigin] * run[kOrigin] + run[kSquares];
    return (size >= kMinSize) & (size <= kMaxRunSum<Real>);
  }
  constexpr Total End(const Run& run, int count, const auto& /*index*/) const {
    const auto n = static_cast<Real>(count);
    const Real mean = run[kSum] * (1 / n);
    // The minimum keeps rounding from making the squares negative. An infinite element gives NaN.
    return {run[kOrigin], mean, run[kSquares] - std::min(mean * run[kSum], +run[kSquares]), n, 1};
  }
  constexpr Total Merge(const Total& first, const Total& second) const {
    const Real scale = std::min(+first.scale, +second.scale);
    const Total a = Rescaled(first, scale);
    const Total b = Rescaled(second, scale);
    const Real count = a.count + b.count;
    const Real share = b.count / std::max(count, Real{1});
    const Real origin = a.count == 0 ? b.origin : a.origin;
    const Real gap = b.count == 0 ? 0 : (b.origin - origin) + (b.mean - a.mean);
    return {origin, a.mean + gap * share, a.squares + b.squares + gap * (a.count * share) * gap,
            count, scale};
  }
  constexpr Real Finish(const Total& total) const {
    const Real unit = InverseOfPower(total.scale);
    if (!takes_root_) return total.squares / divisor_ * unit * unit;
    // A variance may underflow where its root does not.
    const Real lift = total.squares < 1 ? Real{0x1p32} : 1;
    return std::sqrt(total.squares * (lift * lift) / divisor_) * InverseOfPower(lift) * unit;
  }

 private:
  static constexpr int kOrigin = 0;
  static constexpr int kSum = 1;
  static constexpr int kSquares = 2;
  // If the squares of the elements reach this, those of their differences cannot be subnormal.
  static constexpr Real kMinSize =
      PowerOfTwo<Real>(2 * kFractionBits<Real> + 16 - kMaxExponent<Real>);

  static constexpr Total Rescaled(const Total& total, Real scale) {
    const Real factor = scale * InverseOfPower(total.scale);
    return {total.origin * factor, total.mean * factor, total.squares * factor * factor,
            total.count, scale};
  }

  bool takes_root_;
  Real divisor_;
};

}  // namespace infini::ops::inline triops_abi::math
