#pragma once

// Functors that keep narrow elements in their own vector lanes. Widening the elements in order and
// narrowing the results would take more shuffles than a cheap functor has instructions.

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "cpu/elementwise/libm_math.h"
#include "math/arithmetic.h"

namespace infini::ops::inline triops_abi::cpu {

namespace fn = math::fn;

template <class F, class... Any>
constexpr bool kIsAnyOf = (std::is_same_v<F, Any> || ...);

// AVX2 has no variable shifts of 8-bit or 16-bit lanes, so these apply a count bit by bit.
struct NarrowShifts {
  // Multiplies by 2^count. Each bit of the count rules out half of the 16 powers of two.
  template <std::unsigned_integral T>
  static T Of(fn::BitwiseLeftShift /*functor*/, T x, T count) {
    const auto half = [count](T bit, unsigned lower) {
      return Pick<T>(count & bit, static_cast<T>(~lower), static_cast<T>(lower));
    };
    const T power = half(1, 0x5555) & half(2, 0x3333) & half(4, 0x0f0f) & half(8, 0x00ff);
    return Pick<T>(count & ~15, 0, static_cast<T>(x * power));
  }

  template <fn::Integer T>
  static T Of(fn::BitwiseRightShift shift, T x, T count) {
    constexpr int kBits = 8 * sizeof(T);
    const auto step = [count](T bit, T so_far) {
      return Pick<T>(count & bit, static_cast<T>(so_far >> bit), so_far);
    };
    const T shifted = step(1, step(2, step(4, kBits > 8 ? step(8, x) : x)));
    return Pick<T>(count & -kBits, shift(x, T{kBits}), shifted);
  }

  // A select by masks, because GCC would turn a chain of `?:` into a tree of branches.
  template <class T>
  static T Pick(T condition, T yes, T no) {
    const auto mask = static_cast<T>(-static_cast<T>(condition != 0));
    return static_cast<T>(no ^ ((yes ^ no) & mask));
  }
};

// Applies `F` to the two bfloat16 of a word, each of which is the upper half of a float. Its only
// member is the call's number, so a loop may cast a pointer to that into a pointer to this.
template <class F>
struct BFloat16Pairs {
  std::uint32_t operator()(std::uint32_t x, std::uint32_t y = 0, std::uint32_t z = 0) const {
    constexpr std::uint32_t kUpper = 0xffff0000;
    return Of(x << 16, y << 16, z << 16) >> 16 | (Of(x & kUpper, y & kUpper, z & kUpper) & kUpper);
  }

  // Returns a float whose upper half is the result, rounded to nearest even. Rounding would corrupt
  // a NaN with bits in its lower half. The inputs have none, and a NaN in `number` is replaced.
  std::uint32_t Of(std::uint32_t x, std::uint32_t y, std::uint32_t z) const {
    constexpr bool kIsExact =
        kIsAnyOf<F, fn::Abs, fn::Neg, fn::Sign, fn::Ceil, fn::Floor, fn::Trunc, fn::Round, fn::Frac,
                 fn::Maximum, fn::Minimum, fn::ClampMin, fn::ClampMax, fn::Clamp>;
    const auto bits = std::bit_cast<std::uint32_t>(fn::Evaluate<LibmMath, F>(
        std::bit_cast<float>(x), std::bit_cast<float>(y), std::bit_cast<float>(z),
        number == number ? number : std::numeric_limits<float>::quiet_NaN()));
    return kIsExact ? bits : bits + 0x7fff + (bits >> 16 & 1);
  }

  float number;
};

}  // namespace infini::ops::inline triops_abi::cpu
