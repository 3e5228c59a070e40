#pragma once

// The arithmetic of the scans.
//
// A running sum of floats moves only in the direction of each term, and not at all at a 0, although
// rounded additions do not associate. Threads and tiles combine their totals as in Sklansky's
// network: the totals of the blocks before an element are added to it one by one, innermost first,
// and a block's total is its last result. Since `a + x` never falls as `x` rises, neither does that
// sum. `RunningTotal` then keeps the elements of a thread in order between two such sums.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/convert.h"
#include "math/exponents.h"
#include "math/scan_ops.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A product in plain floats, without a branch. Where it is valid, it has the bits of a
// `ScaledFloat`.
template <class Real>
struct PlainProduct {
  __device__ Real Times(Real factor) {
    value *= factor;
    min_magnitude = std::fmin(+min_magnitude, std::fabs(value));
    return value;
  }
  // An overflow lasts to the end, but a subnormal may not.
  __device__ bool IsValid() const {
    return min_magnitude >= std::numeric_limits<Real>::min() &&
           math::ScaledFloat<Real>::IsInSafeRange(value);
  }

  Real value = 1;
  Real min_magnitude = 1;
};

template <class Op, class T>
struct ScanMath {
  using Number =
      std::conditional_t<math::Half<T>, float, std::conditional_t<sizeof(T) < 4, std::uint32_t, T>>;
  static constexpr bool kSumsFloats = !std::is_integral_v<T> && std::is_same_v<Op, math::Sum>;
  static constexpr bool kIsScaled = !std::is_integral_v<T> && !kSumsFloats;
  // What it accumulates in.
  using Total = std::conditional_t<kIsScaled, math::ScaledFloat<Number>, Number>;

  __device__ static Total Identity() { return Of(Op::kIdentity); }
  __device__ static Total Combine(Total earlier, Total later) { return Op{}(earlier, later); }
  __device__ static Total Append(Total total, T element) {
    return Combine(total, Of(math::Convert<Number, Halves>(element)));
  }
  // Of `element(i)` for `i` from `first` up to `end`.
  template <class Element>
  __device__ static Total TotalOf(unsigned first, unsigned end, const Element& element) {
    if constexpr (kIsScaled) {
      PlainProduct<Number> plain;
#pragma unroll 4
      for (unsigned i = first; i < end; ++i) plain.Times(math::Convert<Number, Halves>(element(i)));
      if (plain.IsValid()) return Of(plain.value);
    }
    Total total = Identity();
    [[maybe_unused]] constexpr int kUnroll = kIsScaled ? 1 : 4;
#pragma unroll kUnroll
    for (unsigned i = first; i < end; ++i) total = Append(total, element(i));
    return total;
  }
  __device__ static T Result(Total total) {
    if constexpr (kIsScaled) {
      return math::Convert<T, Halves>(total.Value());
    } else {
      return math::Convert<T, Halves>(total);
    }
  }

 private:
  __device__ static Total Of(Number x) {
    if constexpr (kIsScaled) {
      return {x, 0};
    } else {
      return x;
    }
  }
};

// Scans the elements of one thread, from the total `before` them.
template <class Op, class T>
class RunningTotal {
  using Math = ScanMath<Op, T>;
  using Total = typename Math::Total;

 public:
  // Small floats would be lost if they were added to a large sum one by one, so that stays apart.
  __device__ explicit RunningTotal(Total before = Math::Identity())
      : before_(before), running_(Math::kSumsFloats ? Math::Identity() : Total{before}) {
    if constexpr (Math::kSumsFloats) own_ = std::numeric_limits<Total>::quiet_NaN();
  }

  // For elements whose total is `own`, after which the next thread goes on from `end`.
  __device__ void EndAt(Total own, Total end) {
    own_ = own;
    end_ = end;
  }

  __device__ T Add(T element) {
    running_ = Math::Append(running_, element);
    if constexpr (Math::kSumsFloats) {
      // `end_` was rounded in another order. The results lie on the same side of it as the exact
      // ones.
      Total sum = before_ + running_;
      if (running_ <= own_) sum = std::fmin(sum, +end_);
      if (running_ >= own_) sum = std::fmax(sum, +end_);
      return Math::Result(sum);
    } else {
      return Math::Result(running_);
    }
  }

  // Replaces each of `elements` by its result.
  template <unsigned kCount>
  __device__ void AddAll(T (&elements)[kCount]) {
    if constexpr (Math::kIsScaled) {
      using Number = typename Math::Number;
      PlainProduct<Number> plain{running_.mantissa};
      Number results[kCount];
#pragma unroll
      for (unsigned u = 0; u < kCount; ++u)
        results[u] = plain.Times(math::Convert<Number, Halves>(elements[u]));
      if (running_.exponent == 0 && plain.IsValid()) [[likely]] {
        running_.mantissa = plain.value;
#pragma unroll
        for (unsigned u = 0; u < kCount; ++u) elements[u] = math::Convert<T, Halves>(results[u]);
        return;
      }
    }
#pragma unroll
    for (unsigned u = 0; u < kCount; ++u) elements[u] = Add(elements[u]);
  }

 private:
  Total before_, running_;
  Total own_{}, end_{};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
