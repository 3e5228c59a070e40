#pragma once

// How quantiles.cu asks a `RadixSelect` for a quantile. The rank depends on how many elements are
// NaN, so the select's first pass computes it (nan_ranks.cuh).

#include <cstdint>
#include <type_traits>

#include "gpu/sort/rows.cuh"
#include "ops/select/quantile_spec.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The float that is as wide as `Word`, of which quantiles take only these two.
template <class Word>
using FloatOf = std::conditional_t<sizeof(Word) == 8, double, float>;

// Asks for the rank of the quantile at `position` of `q`. Its `RankQuery` is `QuantileRank()`, so
// `num_below` counts from that rank, and is 0 or wraps below it.
constexpr RankQuery QuantileRank() { return {0, NanPolicy::kIgnore}; }
struct QuantileQuery {
  template <class Word>
  __device__ double Fraction() const {
    return q.At<FloatOf<Word>>(position);
  }

  // The rank is -1 if the result is NaN.
  template <class Word>
  __device__ math::QuantilePlace PlaceAmong(std::int64_t numbers, std::int64_t length) const {
    const double fraction = Fraction<Word>();
    if (!math::IsFraction(fraction) || spec.rule.GivesNan(numbers, length)) return {-1, 0};
    return spec.rule.PlaceOf(fraction, numbers);
  }

  base::QuantileSpec spec;
  base::Fractions q;
  std::int64_t position;
};

// What `Narrow` leaves for the last kernel of a quantile.
struct QuantileState {
  math::QuantilePlace place;
  UInt64 inverted_distances[2];  // Zeros, for that kernel's use.
};
struct QuantileScratch {
  QuantileState* rows;  // Null if the query is no quantile.
  bool* list_has_next;  // For each block, whether its list's range includes the next rank.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
