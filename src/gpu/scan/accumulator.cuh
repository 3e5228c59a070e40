#pragma once

// The arithmetic of the scans.
//
// A running sum of floats is monotonic, although rounded additions do not associate: it never moves
// against the sign of a term, and does not move at a 0. Threads and tiles combine their totals as
// in Sklansky's network: the totals of the blocks before an element are added to it one by one,
// innermost first, and a block's total is its last result. Since `a + x` never falls as `x` rises,
// neither does that sum. `RunningTotal` then clamps a thread's results between two such sums.
//
// launch.cuh explains the unary plus.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/convert.h"
#include "math/exponents.h"
#include "math/scan_ops.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The fast path of a product, in plain floats and without a branch. If it `IsValid` at the end, it
// has the same bits as a `ScaledFloat` would.
template <class Real>
struct PlainProduct {
  __device__ Real Times(Real factor) {
    value *= factor;
    min_magnitude = std::fmin(+min_magnitude, std::fabs(value));
    return value;
  }
  // An overflow shows in the final value, but an underflow may not, so the minimum is tracked.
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
  // The accumulator type.
  using Total = std::conditional_t<kIsScaled, math::ScaledFloat<Number>, Number>;

  __device__ static Total Identity() { return Of(Op::kIdentity); }
  __device__ static Total Combine(Total earlier, Total later) { return Op{}(earlier, later); }
  __device__ static Total Append(Total total, T element) {
    return Combine(total, Of(math::Convert<Number, Halves>(element)));
  }
  // Reduces `element(i)` for `i` from `first` up to `end`.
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
  // A float sum keeps `before` apart, since small terms added to it one by one would be lost.
  __device__ explicit RunningTotal(Total before = Math::Identity())
      : before_(before), running_(Math::kSumsFloats ? Math::Identity() : Total{before}) {
    if constexpr (Math::kSumsFloats) own_ = std::numeric_limits<Total>::quiet_NaN();
  }

  // `own` is the total of this thread's elements, and `end` the prefix of the next thread.
  __device__ void EndAt(Total own, Total end) {
    own_ = own;
    end_ = end;
  }

  __device__ T Add(T element) {
    running_ = Math::Append(running_, element);
    if constexpr (Math::kSumsFloats) {
      // `end_` was summed in another order. Each result is clamped to the side of it on which the
      // exact sum lies. Without `EndAt`, `own_` is NaN and nothing is clamped.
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
