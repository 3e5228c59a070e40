#pragma once

// A half type has only 65536 values, so an expensive unary function of it is faster to look up. The
// first call with at least that many elements fills a table of 128 KB, with the loop that smaller
// calls use, so the results have the same bits.

#include <cstdint>

#include "cpu/elementwise/map.h"
#include "cpu/elementwise/narrow_lanes.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::cpu {

inline constexpr std::int64_t kHalfValues = 1 << 16;

constexpr bool IsExpensive(fn::Traits traits) {
  return traits.Has(fn::kExpensive) || traits.Has(fn::kVeryExpensive);
}

struct IsTabulated {
  template <class F>
  static constexpr bool kHolds =
      F::kTraits.arity == 1 && !F::kTraits.Has(fn::kTakesNumber) &&
      (IsExpensive(F::kTraits) ||
       kIsAnyOf<F, fn::Exp, fn::Sigmoid, fn::Silu, fn::GeluTanh, fn::Rsqrt>);
};

// A kernel that looks up what `computing` gives, or `computing` if the formula has no table.
Map::Kernel Tabulated(const base::Formula& formula, const Map::Kernel& computing);

}  // namespace infini::ops::inline triops_abi::cpu
