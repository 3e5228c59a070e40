#pragma once

// Radix select in a row, by one block: the key at which the tokens' measures add up to a given
// amount. The measure is 1 for top-k, and the mass for top-p. The groups' maxima give a first
// bound, since they are tokens too. Each round then narrows the range of keys to one bin of a
// histogram. Once the keys in range fit a list in shared memory, the rounds no longer read the row.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sampling/block_row.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// The keys from `low` to `high`, and the measures of all keys before them and through them.
template <class Amount>
struct KeyInterval {
  Key low, high;
  Amount before, through;
};

// Bins in shared memory that count keys.
struct CountBins {
  using Amount = std::uint32_t;

  // Whether the keys in `range` may fit the list.
  __device__ bool MayBeFew(const KeyInterval<Amount>& range) const {
    return range.through - range.before <= kListCapacity;
  }

  __device__ void Clear(unsigned bin) const { words[bin] = 0; }
  __device__ void Add(unsigned bin, Key /*key*/) const { atomicAdd(&words[bin], 1U); }
  __device__ void Flush() const {}
  __device__ Amount operator[](unsigned bin) const { return words[bin]; }

  std::uint32_t* words;
};

// Bins that sum masses. A bin has two words, as shared memory has no fast atomics of 64 bits. A
// thread sums its run of keys in one bin first, so that ties do not serialize the block.
struct MassBins {
  using Amount = Mass;

  __device__ bool MayBeFew(const KeyInterval<Amount>& range) const {
    return range.through - range.before <= kListCapacity * weights(LogitOf(range.low));
  }

  __device__ void Clear(unsigned bin) const { words[2 * bin] = words[2 * bin + 1] = 0; }
  __device__ void Add(unsigned bin, Key key) {
    if (bin != run_bin) Flush();
    run_bin = bin;
    run += weights(LogitOf(key));
  }
  __device__ void Flush() {
    if (run == 0) return;
    const Mass carried = atomicAdd(&words[2 * run_bin], static_cast<std::uint32_t>(run)) + run;
    atomicAdd(&words[2 * run_bin + 1], static_cast<std::uint32_t>(carried >> 32));
    run = 0;
  }
  __device__ Amount operator[](unsigned bin) const {
    return Mass{words[2 * bin + 1]} << 32 | words[2 * bin];
  }

  std::uint32_t* words;
  Weights weights;
  unsigned run_bin = 0;
  Mass run = 0;
};

// All threads of the block call every method.
class BlockSelect {
 public:
  // Dynamic shared memory holds the list, and then the bins. Sorted keys reuse the bins' storage.
  static std::size_t SharedBytes(const base::SamplingProblem& problem, unsigned threads) {
    const std::size_t bins =
        threads * kBinsPerThread * (problem.HasProbs() ? sizeof(Mass) : sizeof(unsigned));
    const std::size_t sorted = std::max(problem.top_count, +base::SamplingRequest::kMaxListed);
    return Capacity(problem.groups()) * sizeof(Key) + std::max(bins, sorted * sizeof(Key));
  }

  __device__ explicit BlockSelect(const BlockRow& row) : row_(row) {}

  // The result's `high` keeps `count` tokens, or the fewest that have a mass of `limit`. It is at
  // most `bound`.
  __device__ __forceinline__ KeyInterval<unsigned> ByCount(unsigned count, Key bound) const {
    const CountBins bins{words()};
    // With a k near the number of groups, their maxima give only a loose bound.
    const auto groups = static_cast<unsigned>(row_.groups());
    const bool may_be_few = 2 * count <= groups || groups * kGroupSize <= kListCapacity;
    return AmongTokens(bins, count, count, AmongGroups(bins, count, EnoughGroups(count), bound),
                       may_be_few);
  }
  __device__ __forceinline__ KeyInterval<Mass> ByMass(const Weights& weights, Mass limit,
                                                      Key bound) const {
    const MassBins bins{words(), weights};
    const Key tighter = AmongGroups(bins, limit, kAllMass, bound);
    return AmongTokens(bins, limit, 0, tighter, /*may_be_few=*/tighter < bound);
  }

  // Puts the first `count` keys up to `bound` in order, and returns how many there are. After a
  // barrier they are in `sorted()`.
  __device__ __forceinline__ unsigned SortFirst(unsigned count, Key bound) const {
    const CountBins bins{words()};
    const unsigned most = MostRanked(count, blockDim.x);
    const Key top = KeyOf(row_.max(), 0);
    KeyInterval<unsigned> range{top, AmongGroups(bins, count, EnoughGroups(count), bound), 0, 0};
    // List the keys up to the groups' bound. If they are too many, tighten it and list them again.
    unsigned size = 0;
    for (;;) {
      const int shift = Accumulate(
          bins, range, [&](const auto& add) { size = List(range.low, range.high, add); });
      if (range.low == top && size <= most) break;
      range = FindBin(bins, range, shift, count);
      if (range.through <= most) range = {top, range.high, 0, 0};
    }
    // A team ranks a key by counting the smaller ones.
#pragma unroll 1
    for (unsigned first = 0; first < size; first += blockDim.x / kTeamLanes) {
      const unsigned own = first + threadIdx.x / kTeamLanes;
      const Key key = own < size ? list()[own] : 0;
      unsigned rank = 0;
#pragma unroll 4
      for (unsigned other = TeamLane(); other < size; other += kTeamLanes)
        rank += list()[other] < key ? 1 : 0;
      SyncWarp();
      rank = TeamSum(rank);
      if (own < size && rank < count && TeamLane() == 0) sorted()[rank] = key;
    }
    return std::min(+size, +count);
  }

  __device__ Key* sorted() const { return list() + Capacity(row_.groups()); }

 private:
  static constexpr unsigned Capacity(std::int32_t groups) {
    return static_cast<unsigned>(std::min(groups * kGroupSize, +kListCapacity));
  }
  __device__ static Key* list() { return static_cast<Key*>(DynamicSharedMemory()); }
  __device__ std::uint32_t* words() const { return reinterpret_cast<std::uint32_t*>(sorted()); }

  // Lists the keys from `low` to `high`, and calls `visit(key)` on each. Returns their number, or
  // some number above the capacity.
  template <class Visit>
  __device__ __forceinline__ unsigned List(Key low, Key high, const Visit& visit) const {
    __shared__ unsigned size;
    if (threadIdx.x == 0) size = 0;  // `ForEachKey` begins with a barrier.
    const unsigned capacity = Capacity(row_.groups());
    unsigned slot = 0;
    row_.ForEachKey</*kMayBeMany=*/false>(low, high, [&](Key key) {
      visit(key);
      if (slot >= capacity) return;
      slot = atomicAdd(&size, 1U);
      if (slot < capacity) list()[slot] = key;
    });
    __syncthreads();
    return size;
  }

  // Makes the histogram of `range`, on whose keys `for_each(add)` calls `add(key)`. Returns the
  // logarithm of a bin's width.
  template <class Bins, class ForEach>
  __device__ __forceinline__ int Accumulate(Bins bins,
                                            const KeyInterval<typename Bins::Amount>& range,
                                            const ForEach& for_each) const {
    const int bin_bits = __ffs(static_cast<int>(blockDim.x * kBinsPerThread)) - 1;
    const int shift = BitWidth((range.high - range.low) >> bin_bits);
    const unsigned first = threadIdx.x * kBinsPerThread;
#pragma unroll
    for (unsigned i = 0; i < kBinsPerThread; ++i) bins.Clear(first + i);
    __syncthreads();
    for_each([&](Key key) { bins.Add(static_cast<unsigned>((key - range.low) >> shift), key); });
    bins.Flush();
    __syncthreads();
    return shift;
  }

  // The bin in which the measures reach `needed`, or just the last key if they never do.
  template <class Bins, class Amount = typename Bins::Amount>
  __device__ __forceinline__ KeyInterval<Amount> FindBin(const Bins& bins,
                                                         const KeyInterval<Amount>& range,
                                                         int shift, Amount needed) const {
    const unsigned first = threadIdx.x * kBinsPerThread;
    Amount own = 0;
#pragma unroll
    for (unsigned i = 0; i < kBinsPerThread; ++i) own += bins[first + i];
    const Prefix<Amount> prefix = BlockPrefixSum(own);
    __shared__ KeyInterval<Amount> found;
    if (Amount before = range.before + prefix.before; before < needed && needed <= before + own) {
      unsigned bin = first;
#pragma unroll 1
      for (; before + bins[bin] < needed; ++bin) before += bins[bin];
      const Key low = range.low + (Key{bin} << shift);
      found = {low, std::min(low + (Key{1} << shift) - 1, +range.high), before, before + bins[bin]};
    }
    __syncthreads();
    const Amount total = range.before + prefix.total;
    if (total < needed) return {range.high, range.high, total, total};
    return found;
  }

  // Both find a key up to which the measures reach `needed`, or else `bound`. They stop at the
  // first such key, or sooner at one where the measures are at most `enough`.
  template <class Bins, class Amount = typename Bins::Amount>
  __device__ __forceinline__ Key AmongGroups(const Bins& bins, std::type_identity_t<Amount> needed,
                                             std::type_identity_t<Amount> enough, Key bound) const {
    KeyInterval<Amount> range{KeyOf(row_.max(), 0), std::min(+bound, LastKeyOf(row_.least_max())),
                              0, 0};
    do {
      const int shift = Accumulate(bins, range, [&](const auto& add) {
#pragma unroll 1
        for (auto g = static_cast<std::int32_t>(threadIdx.x); g < row_.groups(); g += blockDim.x) {
          const Key key = row_.summary(g).LastKey(g);
          if (key >= range.low && key <= range.high) add(key);
        }
      });
      range = FindBin(bins, range, shift, needed);
    } while (range.low != range.high && range.through > enough);
    return range.through < needed ? bound : range.high;
  }

  template <class Bins, class Amount = typename Bins::Amount>
  __device__ __forceinline__ KeyInterval<Amount> AmongTokens(const Bins& bins,
                                                             std::type_identity_t<Amount> needed,
                                                             std::type_identity_t<Amount> enough,
                                                             Key bound, bool may_be_few) const {
    KeyInterval<Amount> range{KeyOf(row_.max(), 0), bound, 0, 0};
    unsigned size = ~0U;
    do {
      const int shift = Accumulate(bins, range, [&](const auto& add) {
        if (size > Capacity(row_.groups())) {
          if (may_be_few) {
            size = List(range.low, range.high, add);
          } else {
            row_.ForEachKey</*kMayBeMany=*/true>(range.low, range.high, add);
          }
          return;
        }
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < size; i += blockDim.x) {
          if (const Key key = list()[i]; key >= range.low && key <= range.high) add(key);
        }
      });
      range = FindBin(bins, range, shift, needed);
      may_be_few = bins.MayBeFew(range);
    } while (range.low != range.high && range.through > enough);
    return range;
  }

  const BlockRow& row_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
