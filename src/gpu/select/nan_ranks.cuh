#pragma once

// Radix select (key_range.cuh) of a rank that depends on how many elements are NaN, as with
// `NanPolicy::kIgnore`. That costs no further pass. The first range leaves out the key of NaN, so
// the first histogram sums to the count of the other elements, which gives the true rank.
// `query.rank` is only a placeholder: its difference from the true rank is added to `num_below`, so
// later passes can look for `query.rank` as usual.

#include <cstdint>

#include "gpu/select/key_range.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Word, class Total>
__device__ KeyRange<KeyOf<Word>, Total> FirstRange(RankQuery query, const OrderOf<Word>& order) {
  const bool skips_nans = query.nans == NanPolicy::kIgnore;
  return {0, 0, skips_nans ? order.Key(kMaxKey<Word>) - 1 : +kMaxKey<Word>, 0, ~Total{0}};
}

// `SelectBin` for any `NanPolicy`. `rank_among(numbers)` gives the true rank among that many
// elements other than NaN, or -1 to select the NaNs.
template <class Word, class Key, class Count, class Total, class RankAmong>
__device__ __forceinline__ KeyRange<Key, Total> NextRange(Histogram<Key, Count>& histogram,
                                                          const KeyRange<Key, Total>& range,
                                                          unsigned bin_bits, RankQuery query,
                                                          const OrderOf<Word>& order,
                                                          const RankAmong& rank_among) {
  bool is_nan = false;
  KeyRange<Key, Total> next =
      histogram.SelectBin(range, bin_bits, query, order, [&](Total numbers) {
        if (query.nans != NanPolicy::kIgnore || range.num_inside != ~Total{0}) return Total{0};
        const std::int64_t rank = rank_among(static_cast<std::int64_t>(numbers));
        is_nan = rank < 0;
        return static_cast<Total>(query.rank - (is_nan ? 0 : rank));
      });
  if (is_nan) next.low = next.high = order.Key(kMaxKey<Word>);
  return next;
}

struct MedianRank {
  __device__ std::int64_t operator()(std::int64_t numbers) const { return (numbers - 1) >> 1; }
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
