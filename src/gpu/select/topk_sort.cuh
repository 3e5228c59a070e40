#pragma once

// The last phase of a top-k: one block orders the entries that it selected, in shared memory. Their
// slots are in the order of their indices, so the lower slot wins a tie.
// - A few entries are ranked by counting the entries that precede each.
// - More take a bucket sort. One counting sort spreads them over buckets of equal width, and each
//   is then ranked by counting within its bucket.
// - If a bucket is crowded, or the keys have a single digit, a radix sort is faster.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/select/key_range.cuh"
#include "gpu/select/tuning.h"
#include "gpu/sort/block_radix_sort.cuh"
#include "gpu/sort/sorting_network.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Divides the keys of a range that starts at 0 evenly among 2^`bucket_bits` buckets.
template <class Key>
class BucketMap {
 public:
  __device__ BucketMap(const KeyRange<Key, unsigned>& range, unsigned bucket_bits)
      : shift_(range.Shift(kFractionBits)),
        scale_((1U << (bucket_bits + kFractionBits)) /
               (static_cast<unsigned>(range.high >> shift_) + 1)) {}

  __device__ unsigned operator()(Key key) const {
    return static_cast<unsigned>(key >> shift_) * scale_ >> kFractionBits;
  }

 private:
  // The scale is a fixed-point number with this many fraction bits. It multiplies the same number
  // of a key's leading bits.
  static constexpr unsigned kFractionBits = 16;

  unsigned shift_, scale_;
};

template <class Word>
struct TopkSort {
  using Key = KeyOf<Word>;

  // Calls `store(position, slot)` for the first k of the `count` keys in `radix.keys()`, which lie
  // between 0 and `span`.
  template <class Store>
  __device__ __forceinline__ void Run(unsigned count, Key span, unsigned k,
                                      const Store& store) const {
    const KeyRange<Key, unsigned> range{0, 0, span, 0, 0};
    const BucketMap<Key> bucket_of(range, bucket_bits);
    const unsigned digits = math::CeilDiv(range.Shift(0), 8U);
    const bool is_few = count <= select_tuning::kMaxRankedByCounting;
    const bool has_buckets =
        !is_few && digits > 1 &&
        Distribute(count, bucket_of, digits * select_tuning::kMaxBucketSizePerDigit);
    if (!is_few && !has_buckets) radix.Run(count);

    const std::uint16_t* const slots = radix.sorted();
    for (unsigned i = threadIdx.x; i < (is_few || has_buckets ? count : k); i += blockDim.x) {
      const unsigned slot = is_few ? i : slots[i];
      unsigned position = i;
      if (is_few) {
        position = CountBefore<8>(slot, 0, count, [](unsigned other) { return other; });
      } else if (has_buckets) {
        const unsigned bucket = bucket_of(radix.keys()[slot]);
        position = bucket > 0 ? buckets[bucket - 1] : 0;
        if (position >= k) break;
        position += CountBefore<2>(slot, position, buckets[bucket],
                                   [&](unsigned other) { return slots[other]; });
      }
      if (position < k) store(position, slot);
    }
  }

  // Lists the slots in `radix.sorted()` bucket by bucket, and leaves the end of each bucket in
  // `buckets`. Returns false instead if one would hold more than `max_size` entries.
  __device__ __forceinline__ bool Distribute(unsigned count, const BucketMap<Key>& bucket_of,
                                             unsigned max_size) const {
    for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
      atomicAdd(&buckets[bucket_of(radix.keys()[slot])], 1U);
    __syncthreads();

    using Sizes = Pack<unsigned, kBinsPerThread>;
    Sizes* const mine = reinterpret_cast<Sizes*>(buckets) + threadIdx.x;
    const bool has_sizes = threadIdx.x * kBinsPerThread < 1U << bucket_bits;
    Sizes sizes{};
    if (has_sizes) sizes = *mine;
    unsigned sum = 0;
    unsigned largest = 0;
#pragma unroll
    for (unsigned& size : sizes.words) {
      largest = std::max(largest, size);
      sum += size;
      size = sum - size;
    }
    // The same scan counts the threads with a crowded bucket, in its upper 16 bits.
    const Prefix<unsigned> prefix = BlockPrefixSum(sum + (largest > max_size ? 1U << 16 : 0));
    if (prefix.total != count) return false;
    if (has_sizes) *mine = Sizes::From([&](int i) { return prefix.before + sizes[i]; });
    __syncthreads();

    for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x) {
      radix.sorted()[atomicAdd(&buckets[bucket_of(radix.keys()[slot])], 1U)] =
          static_cast<std::uint16_t>(slot);
    }
    __syncthreads();
    return true;
  }

  // How many of the slots `slot_at(begin)` to `slot_at(end - 1)` sort before `slot`.
  template <int kUnroll, class SlotAt>
  __device__ __forceinline__ unsigned CountBefore(unsigned slot, unsigned begin, unsigned end,
                                                  const SlotAt& slot_at) const {
    const auto own = KeyIndex<Word>::Of(radix.keys()[slot], slot).packed();
    unsigned before = 0;
#pragma unroll kUnroll
    for (unsigned i = begin; i < end; ++i) {
      const unsigned other = slot_at(i);
      before += KeyIndex<Word>::Of(radix.keys()[other], other).packed() < own ? 1 : 0;
    }
    return before;
  }

  BlockRadixSort<Word> radix;
  unsigned* buckets;  // Zeros, which may share their memory with the radix sort's counters.
  unsigned bucket_bits;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
