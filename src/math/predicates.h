#pragma once

// Comparisons and logic. `a > b` is `b < a`, so four functors serve the six comparisons.

#include <cstdint>

#include "math/function.h"

namespace infini::ops::inline triops_abi::math::fn {

struct Less : Binary<kPredicate> {
  constexpr bool operator()(auto x, auto y) const { return x < y; }
};

struct LessEqual : Binary<kPredicate> {
  constexpr bool operator()(auto x, auto y) const { return x <= y; }
};

struct Equal : Binary<kPredicate | kIgnoresSign> {
  constexpr bool operator()(auto x, auto y) const { return x == y; }
};

struct NotEqual : Binary<kPredicate | kIgnoresSign> {
  constexpr bool operator()(auto x, auto y) const { return x != y; }
};

// Compares a uint64 with an int64, which no third type holds. Both come as uint64, and the number
// tells whether the signed one is the first.
template <class Comparison>
struct AcrossSigns : Binary<kPredicate | kTakesNumber> {
  template <std::same_as<std::uint64_t> T>
  constexpr bool operator()(T x, T y, T x_has_sign) const {
    if ((x_has_sign != 0 ? x : y) >> 63 == 0) return Comparison{}(x, y);
    return x_has_sign != 0 ? Comparison{}(-1, 0) : Comparison{}(0, -1);
  }
};

struct LogicalAnd : Binary<kPredicate | kIgnoresSign> {
  constexpr bool operator()(auto x, auto y) const { return x != 0 && y != 0; }
};

struct LogicalOr : Binary<kPredicate | kIgnoresSign> {
  constexpr bool operator()(auto x, auto y) const { return x != 0 || y != 0; }
};

struct LogicalNot : Unary<kPredicate | kIgnoresSign> {
  constexpr bool operator()(auto x) const { return x == 0; }
};

}  // namespace infini::ops::inline triops_abi::math::fn
