#pragma once

// The arithmetic of a reduction by segments, in float or double. An engine applies `Read` to each
// element with its row's weight and position, combines these totals in any fixed order and
// grouping, and takes the `Result`.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/exponents.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

template <class Real>
struct SegmentSum {
  using Total = Real;

  constexpr Total Identity() const { return 0; }
  constexpr Total Read(Real x, Real weight, std::int64_t /*position*/) const { return x * weight; }
  constexpr Total Combine(Total a, Total b) const { return a + b; }
  constexpr Real Result(Total total, Real divisor) const { return total / divisor; }
};

// A second sum, of the terms over 2^64, is used if the first overflows, so a mean never does.
template <class Real>
struct SegmentScaledSum {
  struct Total {
    Real sum, scaled;
  };

  constexpr Total Identity() const { return {0, 0}; }
  constexpr Total Read(Real x, Real weight, std::int64_t /*position*/) const {
    return {x * weight, x * (weight * Real{0x1p-64})};
  }
  constexpr Total Combine(Total a, Total b) const { return {a.sum + b.sum, a.scaled + b.scaled}; }
  constexpr Real Result(Total total, Real divisor) const {
    const bool is_finite = std::fabs(total.sum) <= std::numeric_limits<Real>::max();
    const Real sum = is_finite ? +total.sum : +total.scaled;
    return (divisor == 1 ? sum : sum / divisor) * (is_finite ? 1 : Real{0x1p64});
  }
};

template <class Real>
struct SegmentProduct {
  using Total = ScaledFloat<Real>;

  constexpr Total Identity() const { return {1, 0}; }
  constexpr Total Read(Real x, Real /*weight*/, std::int64_t /*position*/) const { return {x, 0}; }
  constexpr Total Combine(Total a, Total b) const { return a * b; }
  constexpr Real Result(Total total, Real /*divisor*/) const { return total.Value(); }
};

// A maximum or a minimum, as the largest of unsigned keys. The usual radix key of a float puts
// negative NaNs below -inf. Subtracting their number wraps them around to the top, beside the
// positive ones, so every NaN wins and no comparison of floats is needed. -0.0 is below 0.0.
template <class Real>
class SegmentExtreme {
 public:
  using Total = WordOf<Real>;

  constexpr explicit SegmentExtreme(bool is_minimum) : inversion_(is_minimum ? ~kSign : +kSign) {}

  constexpr Total Identity() const { return 0; }
  constexpr Total Read(Real x, Real /*weight*/, std::int64_t /*position*/) const {
    const auto bits = std::bit_cast<Total>(x);
    return (bits ^ Magnitudes(bits) ^ inversion_) - kNans;
  }
  constexpr Total Combine(Total a, Total b) const { return a > b ? a : b; }
  constexpr Real Result(Total total, Real /*divisor*/) const {
    const Total bits = (total + kNans) ^ inversion_;
    return std::bit_cast<Real>(bits ^ Magnitudes(bits));
  }

 private:
  static constexpr int kSignBit = 8 * sizeof(Real) - 1;
  static constexpr Total kSign = Total{1} << kSignBit;
  static constexpr Total kNans = (Total{1} << kFractionBits<Real>)-1;

  // All bits but the sign if that is set, and otherwise none.
  static constexpr Total Magnitudes(Total bits) { return (0 - (bits >> kSignBit)) & ~kSign; }

  Total inversion_;
};

// A maximum, and the lowest position that has it.
template <class Real>
struct SegmentArgmax {
  // It is packed, so that a GPU can shuffle it as 32-bit words.
#pragma pack(push, 4)
  struct Total {
    WordOf<Real> key;
    std::int64_t position;
  };
#pragma pack(pop)

  constexpr Total Identity() const { return {0, std::numeric_limits<std::int64_t>::max()}; }
  constexpr Total Read(Real x, Real weight, std::int64_t position) const {
    return {SegmentExtreme<Real>(false).Read(x, weight, position), position};
  }
  constexpr Total Combine(Total a, Total b) const {
    const bool is_better = (b.key > a.key) | ((b.key == a.key) & (b.position < a.position));
    return {is_better ? +b.key : +a.key, is_better ? +b.position : +a.position};
  }
  constexpr Real Result(Total total, Real divisor) const {
    return SegmentExtreme<Real>(false).Result(total.key, divisor);
  }
};

template <class Reducer>
concept FindsPositions = requires(typename Reducer::Total total) { total.position; };

// No `Total` is larger.
inline constexpr std::int64_t kMaxSegmentTotalBytes = 16;

}  // namespace infini::ops::inline triops_abi::math
