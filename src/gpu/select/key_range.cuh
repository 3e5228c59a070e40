#pragma once

// The steps of an MSD radix select. Its state is a range of keys that holds the wanted rank. Each
// pass builds a histogram of the keys in the range, with bins of equal width, and the bin of that
// rank becomes the next range. The range is also clamped to the smallest and largest key seen, so
// equal keys and small integers take one or two passes, whatever their width.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kMaxBinBits = 11;
inline constexpr unsigned kBinsPerThread = 8;

// The base-2 logarithm of the most bins that a block can scan in one step.
constexpr unsigned BinBitsFor(unsigned threads) {
  return std::min<unsigned>(std::bit_width(threads * kBinsPerThread) - 1, kMaxBinBits);
}

// The keys from `low` to `high`, both included.
template <class Key, class Count>
struct KeyRange {
  __device__ bool Contains(Key key) const { return key - low <= high - low; }

  // The lowest row index at which `batch` has a key in this range, or all ones if it has none.
  template <class Word, class PackAt>
  __device__ __forceinline__ UInt64 FirstIndexIn(const KeyBatch<Word>& batch,
                                                 const RowView<Word>& row,
                                                 const PackAt& pack_at) const {
    const unsigned hits = batch.MaskOf([&](Key key) { return Contains(key); });
    if (hits == 0) return ~UInt64{0};
    return static_cast<UInt64>(batch.IndexOf(__ffs(static_cast<int>(hits)) - 1, row, pack_at));
  }

  // Whether no further pass is needed: the range holds one key or one element, or at most
  // `max_kept` elements lie in it and below it.
  __device__ bool IsResolved(Count max_kept) const {
    return low == high || num_inside == 1 || num_below + num_inside <= max_kept;
  }

  // The right shift that turns `key - low` into a bin below 2^`bin_bits`.
  __device__ unsigned Shift(unsigned bin_bits) const {
    const Key beyond = (high - low) >> bin_bits;
    const auto upper = static_cast<int>(UInt64{beyond} >> 32);
    return upper != 0 ? 64 - __clz(upper) : 32 - __clz(static_cast<int>(beyond));
  }

  Key row_min;  // A lower bound on all keys of the row.
  Key low, high;
  Count num_below, num_inside;  // `num_inside` is all ones before the first pass.
};

// The default `rank_offset` of `SelectBin`, for a rank that is known in advance.
struct NoRankOffset {
  template <class Total>
  __device__ Total operator()(Total /*total*/) const {
    return 0;
  }
};

// The counts of one pass, and the extremes of the keys in its range. It must start as zeros, and
// `SelectBin` resets it. The minimum is kept inverted, so that zero is neutral for it too.
template <class Key, class Count>
struct alignas(16) Histogram {
  // The caller must pass a barrier before the next use.
  __device__ void Clear(unsigned bin_bits) {
    for (unsigned bin = threadIdx.x; bin < 1U << bin_bits; bin += blockDim.x) counts[bin] = 0;
    if (threadIdx.x == 0) max_key = inverted_min = 0;
  }

  // Counts the keys that `for_each(visit)` gives this thread. It ends with a barrier.
  template <class Total, class ForEach>
  __device__ __forceinline__ void Accumulate(const KeyRange<Key, Total>& range, unsigned bin_bits,
                                             const ForEach& for_each) {
    const unsigned shift = range.Shift(bin_bits);
    // For a key outside the range, both distances exceed `high - low`, as unsigned numbers wrap. So
    // it never wins a minimum, and the loop needs no branch.
    Key from_low = ~Key{0};
    Key from_high = ~Key{0};
    for_each([&](Key key, int) {
      const auto bin = static_cast<unsigned>((key - range.low) >> shift);
      atomicAdd(&counts[range.Contains(key) ? bin : kBins + LaneId()], 1U);
      from_low = std::min(from_low, key - range.low);
      from_high = std::min(from_high, range.high - key);
    });
    from_low = WarpMin(from_low);
    from_high = WarpMin(from_high);
    if (LaneId() == 0 && from_low <= range.high - range.low)
      UpdateMinMax(~(range.low + from_low), range.high - from_high);
    __syncthreads();
  }

  __device__ void UpdateMinMax(Key inverted_low, Key high) {
    atomicMax(&inverted_min, inverted_low);
    atomicMax(&max_key, high);
  }

  // Scans the counts, and returns the range of the bin that holds `query.rank` to all threads. It
  // counts `rank_offset(total)` further keys as below the range, where `total` is the sum of the
  // counts: see nan_ranks.cuh.
  template <class Total, class Order, class RankOffset = NoRankOffset>
  __device__ __forceinline__ KeyRange<Key, Total> SelectBin(const KeyRange<Key, Total>& range,
                                                            unsigned bin_bits, RankQuery query,
                                                            const Order& order,
                                                            const RankOffset& rank_offset = {}) {
    __shared__ KeyRange<Key, Total> chosen;
    struct alignas(16) Bins {
      Count of[kBinsPerThread];
    } my_bins{};
    if (threadIdx.x * kBinsPerThread < 1U << bin_bits) {
      Bins& mine = reinterpret_cast<Bins*>(counts)[threadIdx.x];
      my_bins = mine;
      mine = {};
    }
    Total sum = 0;
#pragma unroll
    for (const Count count : my_bins.of) sum += count;
    const Prefix<Total> prefix = BlockPrefixSum(sum);
    Total num_below = range.num_below + rank_offset(prefix.total) + prefix.before;
    const auto rank = static_cast<Total>(query.rank);
    // Exactly one thread's bins hold the rank. For later threads, the difference wraps.
    if (rank - num_below < sum) {
      Key bin = threadIdx.x * kBinsPerThread;
      Total num_inside = my_bins.of[0];
#pragma unroll
      for (unsigned i = 1; i < kBinsPerThread; ++i) {
        if (rank - num_below < num_inside) continue;
        num_below += num_inside;
        num_inside = my_bins.of[i];
        ++bin;
      }
      const unsigned shift = range.Shift(bin_bits);
      const Key min_key = ~inverted_min;
      Key low = range.low + (bin << shift);
      Key high = low + std::min<Key>((Key{1} << shift) - 1, max_key - low);
      if (low < min_key) low = min_key;
      if (query.nans == NanPolicy::kPropagate && order.IsNan(max_key)) low = high = max_key;
      chosen = {range.num_below == 0 ? min_key : range.row_min, low, high, num_below, num_inside};
      max_key = inverted_min = 0;
    }
    __syncthreads();
    return chosen;
  }

  static constexpr unsigned kBins = 1U << kMaxBinBits;

  // Each lane counts keys outside the range in a dummy bin of its own, which is never read.
  Count counts[kBins + kLogicalWarp];
  Key max_key, inverted_min;
};

// A stable stream compaction of the keys up to `high`. If the range is a single key, it keeps only
// the first `quota` of those ties. A prefix sum, not an atomic, assigns the slots, so the lowest
// indices win ties.
template <class Key, class Count>
struct CandidateFilter {
  __device__ Count kept() const { return num_below + std::min(num_inside, quota); }

  // Calls `keep(slot, i)` for each kept key of the batch, and ends with a barrier. The batches must
  // be consecutive in the row, in the order of the threads.
  template <class Word, class Keep>
  __device__ __forceinline__ void Compact(const KeyBatch<Word>& batch, const Keep& keep) {
    unsigned is_below = batch.MaskOf([&](Key key) { return key <= high; });
    unsigned is_inside = 0;
    if (low == high) {
      is_inside = batch.MaskOf([&](Key key) { return key == high; });
      is_below -= is_inside;
      if (num_inside >= quota) is_inside = 0;
    }
    // One scan serves both counts, in 16 bits each.
    const Prefix<unsigned> prefix =
        BlockPrefixSum<unsigned>(__popc(is_below) << 16 | __popc(is_inside));
    Count ties = num_inside + (prefix.before & 0xffff);
    Count slot = num_below + (prefix.before >> 16) + std::min(ties, quota);
    for (unsigned left = is_below | (ties < quota ? is_inside : 0); left != 0; left &= left - 1) {
      const int i = __ffs(static_cast<int>(left)) - 1;
      if ((is_below >> i & 1) != 0 || ties++ < quota) keep(slot++, i);
    }
    num_below += prefix.total >> 16;
    num_inside += prefix.total & 0xffff;
    __syncthreads();
  }

  Key low, high;
  Count quota;
  Count num_below = 0, num_inside = 0;  // Among the keys seen so far.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
