#pragma once

// Radix selection. A bracket is a range of keys that holds the wanted one. A pass counts the keys
// inside it in equal bins, and the bin of the wanted one is the next bracket. That is also cut to
// the keys that were seen, so equal keys and small integers take one or two passes at any width.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kMaxBinBits = 11;
inline constexpr unsigned kBinsOfThread = 8;

// As many bins as a block can sum at once.
constexpr unsigned BinBitsFor(unsigned threads) {
  return std::min<unsigned>(std::bit_width(threads * kBinsOfThread) - 1, kMaxBinBits);
}

template <class Key, class Count>
struct Bracket {
  __device__ bool Holds(Key key) const { return key - low <= high - low; }

  // The lowest index that it holds of a batch of the packs `pack_at` of `row`, or all ones.
  template <class Word, class PackAt>
  __device__ __forceinline__ Long FirstIn(const Batch<Word>& batch, const Row<Word>& row,
                                          const PackAt& pack_at) const {
    const unsigned hits = batch.Where([&](Key key) { return Holds(key); });
    if (hits == 0) return ~Long{0};
    return static_cast<Long>(batch.IndexOf(__ffs(static_cast<int>(hits)) - 1, row, pack_at));
  }

  // Whether it tells the wanted element, or leaves at most `room` up to its end.
  __device__ bool IsTight(Count room) const {
    return low == high || inside == 1 || below + inside <= room;
  }

  // From a key's distance to `low` to its bin.
  __device__ unsigned Shift(unsigned bin_bits) const {
    const Key beyond = (high - low) >> bin_bits;
    const auto upper = static_cast<int>(Long{beyond} >> 32);
    return upper != 0 ? 64 - __clz(upper) : 32 - __clz(static_cast<int>(beyond));
  }

  Key least;  // No key of the row is less.
  Key low, high;
  Count below, inside;  // How many keys are.
};

// What a pass finds. It starts as zeros, and `Choose` leaves it so.
template <class Key, class Count>
struct alignas(16) Census {
  // The caller passes a barrier before the next use.
  __device__ void Clear(unsigned bin_bits) {
    for (unsigned bin = threadIdx.x; bin < 1U << bin_bits; bin += blockDim.x) counts[bin] = 0;
    if (threadIdx.x == 0) highest = inverted_lowest = 0;
  }

  // Adds the keys that `for_each(visit)` gives this thread, and ends with a barrier.
  template <class Total, class ForEach>
  __device__ __forceinline__ void Take(const Bracket<Key, Total>& bracket, unsigned bin_bits,
                                       const ForEach& for_each) {
    const unsigned shift = bracket.Shift(bin_bits);
    // A key outside is further from either end than all inside, so none of this needs a branch.
    Key from_low = ~Key{0};
    Key from_high = ~Key{0};
    for_each([&](Key key, int) {
      const auto bin = static_cast<unsigned>((key - bracket.low) >> shift);
      atomicAdd(&counts[bracket.Holds(key) ? bin : kBins + LaneId()], 1U);
      from_low = std::min(from_low, key - bracket.low);
      from_high = std::min(from_high, bracket.high - key);
    });
    from_low = WarpMin(from_low);
    from_high = WarpMin(from_high);
    if (LaneId() == 0 && from_low <= bracket.high - bracket.low)
      Widen(~(bracket.low + from_low), bracket.high - from_high);
    __syncthreads();
  }

  __device__ void Widen(Key inverted_low, Key high) {
    atomicMax(&inverted_lowest, inverted_low);
    atomicMax(&highest, high);
  }

  // The next bracket, for all threads.
  template <class Total, class Order>
  __device__ __forceinline__ Bracket<Key, Total> Choose(const Bracket<Key, Total>& bracket,
                                                        unsigned bin_bits, Goal goal,
                                                        const Order& order) {
    __shared__ Bracket<Key, Total> chosen;
    struct alignas(16) Bins {
      Count of[kBinsOfThread];
    } share{};
    if (threadIdx.x * kBinsOfThread < 1U << bin_bits) {
      Bins& mine = reinterpret_cast<Bins*>(counts)[threadIdx.x];
      share = mine;
      mine = {};
    }
    Total sum = 0;
#pragma unroll
    for (const Count count : share.of) sum += count;
    Total below = bracket.below + BlockPrefixSum(sum).before;
    const auto rank = static_cast<Total>(goal.rank);
    if (rank - below < sum) {
      Key bin = threadIdx.x * kBinsOfThread;
      Total inside = share.of[0];
#pragma unroll
      for (unsigned i = 1; i < kBinsOfThread; ++i) {
        if (rank - below < inside) continue;
        below += inside;
        inside = share.of[i];
        ++bin;
      }
      const unsigned shift = bracket.Shift(bin_bits);
      const Key lowest = ~inverted_lowest;
      Key low = bracket.low + (bin << shift);
      Key high = low + std::min<Key>((Key{1} << shift) - 1, highest - low);
      if (low < lowest) low = lowest;
      if (goal.nans == Nans::kWin && order.IsNan(highest)) low = high = highest;
      chosen = {bracket.below == 0 ? lowest : bracket.least, low, high, below, inside};
      highest = inverted_lowest = 0;
    }
    __syncthreads();
    return chosen;
  }

  static constexpr unsigned kBins = 1U << kMaxBinBits;

  Count counts[kBins + kLogicalWarp];  // The last take the keys outside, and are never read.
  Key highest, inverted_lowest;
};

// Keeps, in their order, the keys up to the end of a bracket; but if that is one key, only the
// first `quota` inside it. Prefix counts, not atomics, give each its slot, so the lowest indices
// win ties.
template <class Key, class Count>
struct Sieve {
  __device__ Count kept() const { return below + std::min(inside, quota); }

  // The threads' batches must follow each other. Calls `keep(slot, i)`, and ends with a barrier.
  template <class Word, class Keep>
  __device__ __forceinline__ void Pass(const Batch<Word>& batch, const Keep& keep) {
    unsigned is_below = batch.Where([&](Key key) { return key <= high; });
    unsigned is_inside = 0;
    if (low == high) {
      is_inside = batch.Where([&](Key key) { return key == high; });
      is_below -= is_inside;
      if (inside >= quota) is_inside = 0;
    }
    const Prefix<unsigned> prefix =
        BlockPrefixSum<unsigned>(__popc(is_below) << 16 | __popc(is_inside));
    Count ties = inside + (prefix.before & 0xffff);
    Count slot = below + (prefix.before >> 16) + std::min(ties, quota);
    for (unsigned left = is_below | (ties < quota ? is_inside : 0); left != 0; left &= left - 1) {
      const int i = __ffs(static_cast<int>(left)) - 1;
      if ((is_below >> i & 1) != 0 || ties++ < quota) keep(slot++, i);
    }
    below += prefix.total >> 16;
    inside += prefix.total & 0xffff;
    __syncthreads();
  }

  Key low, high;
  Count quota;
  Count below = 0, inside = 0;  // So far.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
