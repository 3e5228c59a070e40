#pragma once

// How quantiles.cu asks a `RadixSelect` for a quantile. The rank depends on how many elements are
// NaN, so the select's first pass computes it (nan_ranks.cuh).

#include <cstdint>
#include <type_traits>

#include "gpu/sort/rows.cuh"
#include "ops/select/quantile_spec.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The float that is as wide as `Word`. Quantiles take only float32 and float64.
template <class Word>
using FloatOf = std::conditional_t<sizeof(Word) == 8, double, float>;

// The placeholder rank of a quantile. As it is 0, a range's `num_below` is relative to the true
// rank: it is 0, or a negative number that has wrapped.
constexpr RankQuery QuantileRank() { return {0, NanPolicy::kIgnore}; }
// Asks for the quantile at `position` of `q`.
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

// What `RadixSelect::Narrow` leaves for `FinishQuantile`, for each row.
struct QuantileState {
  math::QuantilePlace place;
  UInt64 inverted_distances[2];  // Zeros, for that kernel's use.
};
struct QuantileScratch {
  QuantileState* rows;  // Null if the query is no quantile.
  bool* list_has_next;  // For each block, whether its list's range includes the next rank.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
