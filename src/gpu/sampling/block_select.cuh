#pragma once

// Radix select in a row: the key at which the tokens' measures add up to a given amount. The
// groups' maxima give a first bound, since they are tokens too. Each pass then narrows the range of
// keys to one bin of a histogram. Blocks that share the row merge their histograms in the
// workspace. Once the keys in range fit a list in shared memory, one block goes on, and no longer
// reads the row.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/sampling/key_bins.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// All threads of the block call every method.
class BlockSelect {
 public:
  // After what the row takes, dynamic shared memory holds the list, and then the bins. Sorted keys
  // reuse the bins' storage.
  static std::size_t SharedBytes(const Arguments& arguments, unsigned threads) {
    const std::size_t bins = threads * kBinWordsPerThread * sizeof(std::uint32_t);
    const std::size_t sorted =
        std::max(arguments.problem.top_count, +base::SamplingRequest::kMaxListed);
    return BlockRow::SharedBytes(arguments.ScansLists(), threads) +
           Capacity(arguments.scratch.groups, arguments.ScansLists()) * sizeof(Key) +
           std::max(bins, sorted * sizeof(Key));
  }

  __device__ explicit BlockSelect(const BlockRow& row) : row_(row) {}

  // `ByCount` narrows `bound` until it keeps `count` tokens. `ByMass` keeps the fewest that have a
  // mass of `limit`, and sets that to their mass. Both return false if another block has the
  // result.
  __device__ __forceinline__ bool ByCount(unsigned count, Key& bound, RowBarrier& barrier) const {
    const CountBins bins{words()};
    const Key tighter = count <= static_cast<unsigned>(row_.groups())
                            ? AmongGroups(bins, count, EnoughGroups(count), bound)
                            : +bound;
    SelectRange<unsigned> range{KeyOf(row_.max(), 0), tighter, 0, 0};
    // With a k near the number of groups, their maxima give only a loose bound.
    const bool is_loose = 2 * count > static_cast<unsigned>(row_.groups()) || tighter == bound;
    const bool is_found = AmongTokens(bins, count, count, is_loose, range, barrier);
    bound = range.high;
    return is_found;
  }
  __device__ __forceinline__ bool ByMass(const Weights& weights, Mass& limit, Key& bound,
                                         RowBarrier& barrier) const {
    const MassBins bins{words(), weights};
    SelectRange<Mass> range{KeyOf(row_.max(), 0), AmongGroups(bins, limit, kAllMass, bound), 0, 0};
    const bool is_found = AmongTokens(bins, limit, 0, range.high == bound, range, barrier);
    bound = range.high;
    limit = range.through;
    return is_found;
  }

  // Puts the first `count` keys up to `bound` in order, and returns how many there are. After a
  // barrier they are in `sorted()`.
  __device__ __forceinline__ unsigned SortFirst(unsigned count, Key bound) const {
    static_assert(MaxRanked(base::kMaxTopCount, kMaxSearchThreads) <= kListCapacityBesideScanner);
    const CountBins bins{words()};
    const unsigned most = MaxRanked(count, blockDim.x);
    const Key top = KeyOf(row_.max(), 0);
    SelectRange<unsigned> range{top, AmongGroups(bins, count, EnoughGroups(count), bound), 0, 0};
    // List the keys up to the groups' bound. If they are too many, tighten it and list them again.
    unsigned size = 0;
    for (;;) {
      const RadixDigits digits(range.low, range.high, BinBits<CountBins>());
      MakeHistogram(bins, [&](const CountBins& /*bins*/) {
        Lister lister(*this, capacity());
        row_.ForEachSlice(
            range.low, range.high, {}, [&](Slice& slice, int /*group*/, bool is_spare) {
              if (is_spare) return false;
              slice.ForEachKey</*kMayBeMany=*/false>(range.low, range.high, [&](Key key) {
                bins.Add(digits.BinOf(key), LogitOf(key));
                lister.Add(key);
              });
              return false;
            });
      });
      size = Stats().count;
      if (range.low == top && size <= most) break;
      range = FindBin(bins, range, count, [&](unsigned bin) { return digits.FirstKeyOf(bin); });
      if (range.through <= most) range = {top, range.high, 0, 0};
    }
    // A subwarp ranks a key by counting the smaller ones.
#pragma unroll 1
    for (unsigned first = 0; first < size; first += blockDim.x / kSubwarpLanes) {
      const unsigned own = first + threadIdx.x / kSubwarpLanes;
      const Key key = own < size ? list()[own] : 0;
      unsigned rank = 0;
#pragma unroll 4
      for (unsigned other = SubwarpLane(); other < size; other += kSubwarpLanes)
        rank += list()[other] < key ? 1 : 0;
      SyncWarp();
      rank = SubwarpSum(rank);
      if (own < size && rank < count && SubwarpLane() == 0) sorted()[rank] = key;
    }
    return std::min(+size, +count);
  }

  __device__ Key* sorted() const { return list() + capacity(); }

 private:
  // Appends keys to the list, and counts them in the stats until it has more than `capacity`. A
  // barrier must follow its construction, as `ForEachSlice` has one.
  class Lister {
   public:
    __device__ Lister(const BlockSelect& select, unsigned capacity)
        : list_(select.list()), capacity_(capacity) {
      if (threadIdx.x == 0) Stats() = {};
    }

    __device__ void Add(Key key) {
      if (slot_ >= capacity_) return;
      slot_ = atomicAdd(&Stats().count, 1U);
      if (slot_ < capacity_) list_[slot_] = key;
    }

   private:
    Key* list_;
    unsigned capacity_;
    unsigned slot_ = 0;
  };

  static constexpr unsigned Capacity(std::int32_t groups, bool scans_lists) {
    return static_cast<unsigned>(
        std::min(groups * kGroupSize, scans_lists ? +kListCapacityBesideScanner : +kListCapacity));
  }
  __device__ unsigned capacity() const { return Capacity(row_.groups(), row_.scans_lists()); }
  __device__ Key* list() const {
    return reinterpret_cast<Key*>(static_cast<char*>(DynamicSharedMemory()) +
                                  BlockRow::SharedBytes(row_.scans_lists(), blockDim.x));
  }
  __device__ std::uint32_t* words() const { return reinterpret_cast<std::uint32_t*>(sorted()); }
  __device__ static KeyStats& Stats() {
    __shared__ KeyStats stats;
    return stats;
  }

  // `AmongGroups` and `AmongTokens` look for a key up to which the measures reach `needed`, or else
  // keep their bound. They stop at the first such key, or sooner at one where the measures are at
  // most `enough`.
  template <class Bins, class Amount = typename Bins::Amount>
  __device__ __forceinline__ Key AmongGroups(const Bins& bins, std::type_identity_t<Amount> needed,
                                             std::type_identity_t<Amount> enough, Key bound) const {
    SelectRange<Amount> range{KeyOf(row_.max(), 0), std::min(+bound, LastKeyOf(row_.least_max())),
                              0, 0};
    do {
      const RadixDigits digits(range.low, range.high, BinBits<Bins>());
      MakeHistogram(bins, [&](Bins& own) {
#pragma unroll 1
        for (auto g = static_cast<std::int32_t>(threadIdx.x); g < row_.groups(); g += blockDim.x) {
          const Key key = row_.summary(g).LastKey(g);
          if (key >= range.low && key <= range.high) own.Add(digits.BinOf(key), LogitOf(key));
        }
      });
      range = FindBin(bins, range, needed, [&](unsigned bin) { return digits.FirstKeyOf(bin); });
    } while (range.low != range.high && range.through > enough);
    return range.through < needed ? bound : range.high;
  }

  // `is_loose` says that the range may hold many more keys than are needed.
  template <class Bins, class Amount = typename Bins::Amount>
  __device__ __forceinline__ bool AmongTokens(const Bins& bins, std::type_identity_t<Amount> needed,
                                              std::type_identity_t<Amount> enough, bool is_loose,
                                              SelectRange<Amount>& range,
                                              RowBarrier& barrier) const {
    const auto groups = static_cast<unsigned>(row_.groups());
    bool is_listed = false;
    for (is_loose &= groups * kGroupSize > capacity();; is_loose = false) {
      // The workspace has a bin and a key for each group.
      const unsigned room = barrier.IsShared() ? groups : ~0U;
      const unsigned most = std::min(capacity(), +room);
      const int bin_bits = std::min(BinBits<Bins>(), BitWidth(room) - 1);
      const RadixDigits radix(range.low, range.high, bin_bits);
      const LinearDigits linear(row_, bin_bits);
      const bool is_linear = is_loose && linear.IsUsable();
      const bool may_fit = !is_loose && bins.MayFit(range, most);

      unsigned read = 0;
      MakeHistogram(bins, [&](Bins& own) {
        if (!is_listed) {
          read = AddRow(own, range, is_linear, linear, radix, may_fit ? most : 0, barrier.share());
          return;
        }
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < Stats().count; i += blockDim.x) {
          const Key key = list()[i];
          if (key >= range.low && key <= range.high) own.Add(radix.BinOf(key), LogitOf(key));
        }
      });

      if (barrier.IsShared()) {
        Send(bins, 1U << bin_bits, most);
        const RowBarrier::Role role = barrier.Arrive(read, range);
        if (role == RowBarrier::Role::kLeave) return false;
        if (role == RowBarrier::Role::kFollow) continue;
        Receive(bins, 1U << bin_bits, most);
      }

      const KeyStats stats = Stats();
      is_listed |= may_fit && stats.count <= most;
      range = FindBin(bins, range, needed, [&](unsigned bin) {
        return is_linear ? linear.FirstKeyOf(bin) : radix.FirstKeyOf(bin);
      });
      const bool is_done = range.low == range.high || range.through <= enough;
      if (is_done || is_listed) barrier.Dismiss();
      if (is_done) return true;
      // Where all keys are ties, this skips the bits of the logit that are left.
      if (!is_linear) {
        const auto last_token = static_cast<Key>(row_.setup().vocabulary - 1);
        range.low = std::max(+range.low, Key{~stats.inverted_first} << kTokenBits);
        range.high = std::min(+range.high, Key{stats.last} << kTokenBits | last_token);
      }
      barrier.Release(range);
    }
  }

  // Adds the keys in `range` to the bins, and with radix digits also to the stats and to a list of
  // `capacity`. Returns how many groups it has read.
  template <class Bins, class Amount>
  __device__ __forceinline__ unsigned AddRow(Bins& bins, const SelectRange<Amount>& range,
                                             bool is_linear, const LinearDigits& linear,
                                             const RadixDigits& radix, unsigned capacity,
                                             Share share) const {
    Lister lister(*this, capacity);
    unsigned first = ~0U;
    unsigned last = 0;
    const auto add_slice = [&](Slice& slice, std::int32_t /*group*/, bool is_spare) {
      if (is_spare) return false;
      if (is_linear) {
        const float least = slice.CutAt(range.high);
#pragma unroll
        for (const float logit : slice.logits) {
          if (logit >= least) bins.Add(linear.BinOf(logit), logit);
        }
        return false;
      }
      const auto add = [&](Key key) {
        bins.Add(radix.BinOf(key), LogitOf(key));
        first = std::min(+first, static_cast<unsigned>(key >> kTokenBits));
        last = std::max(+last, static_cast<unsigned>(key >> kTokenBits));
      };
      if (capacity == 0) [[unlikely]] {
        slice.ForEachKey</*kMayBeMany=*/true>(range.low, range.high, add);
      } else {
        slice.ForEachKey</*kMayBeMany=*/false>(range.low, range.high, [&](Key key) {
          add(key);
          lister.Add(key);
        });
      }
      return false;
    };
    const unsigned read = row_.ForEachSlice(range.low, range.high, share, add_slice);
    SyncWarp();
    first = WarpMin(first);
    last = ~WarpMin(~last);
    if (LaneId() == 0) {
      atomicMax(&Stats().inverted_first, ~first);
      atomicMax(&Stats().last, last);
    }
    return read;
  }

  // Adds the block's first `count` bins, its stats and its list to those of the row. That list
  // takes the place of the groups' masses.
  template <class Bins>
  __device__ __forceinline__ void Send(const Bins& bins, unsigned count, unsigned capacity) const {
    const RowSetup& setup = row_.setup();
    __shared__ unsigned start;
    const KeyStats own = Stats();
    if (threadIdx.x == 0) {
      KeyStats& merged = setup.exchange->stats;
      atomicMax(&merged.inverted_first, own.inverted_first);
      atomicMax(&merged.last, own.last);
      start = atomicAdd(&merged.count, own.count);
    }
    using Sum = unsigned long long;
#pragma unroll 1
    for (unsigned bin = threadIdx.x; bin < count; bin += blockDim.x) {
      if (bins[bin] != 0)
        atomicAdd(reinterpret_cast<Sum*>(setup.merged_bins + bin), Sum{bins[bin]});
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < own.count && start + own.count <= capacity; i += blockDim.x)
      setup.masses[start + i] = list()[i];
  }

  // Replaces them by those of the row, which it clears for the next pass.
  template <class Bins>
  __device__ __forceinline__ void Receive(const Bins& bins, unsigned count,
                                          unsigned capacity) const {
    const RowSetup& setup = row_.setup();
    const KeyStats merged = setup.exchange->stats;
    Mass sums[Bins::kPerThread];
#pragma unroll
    for (unsigned i = 0, bin = threadIdx.x; i < Bins::kPerThread; ++i, bin += blockDim.x)
      sums[i] = bin < count ? setup.merged_bins[bin] : 0;
#pragma unroll
    for (unsigned i = 0, bin = threadIdx.x; i < Bins::kPerThread; ++i, bin += blockDim.x) {
      bins.Set(bin, static_cast<typename Bins::Amount>(sums[i]));
      if (sums[i] != 0) setup.merged_bins[bin] = 0;
    }
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < merged.count && merged.count <= capacity; i += blockDim.x)
      list()[i] = setup.masses[i];
    if (threadIdx.x == 0) Stats() = merged;
    __syncthreads();
    if (threadIdx.x == 0) setup.exchange->stats = {};
  }

  const BlockRow& row_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
