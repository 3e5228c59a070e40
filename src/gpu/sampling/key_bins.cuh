#pragma once

// The histograms of a radix select, in shared memory. A bin sums a measure of its keys, which is 1
// for top-k, and the mass for top-p.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sampling/block_row.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// The keys from `low` to `high`, and the measures of all keys before them and through them.
template <class Amount>
struct SelectRange {
  Key low, high;
  Amount before, through;
};

struct CountBins {
  using Amount = std::uint32_t;
  static constexpr unsigned kPerThread = kBinWordsPerThread;

  // Whether `range` may have no more than `count` keys.
  __device__ bool MayFit(const SelectRange<Amount>& range, unsigned count) const {
    return range.through - range.before <= count;
  }

  __device__ void Set(unsigned bin, Amount count) const { words[bin] = count; }
  __device__ void Add(unsigned bin, float /*logit*/) const { atomicAdd(&words[bin], 1U); }
  __device__ void Flush() const {}
  __device__ Amount operator[](unsigned bin) const { return words[bin]; }

  std::uint32_t* words;
};

// A bin has two words, as shared memory has no fast atomics of 64 bits. A thread sums its run of
// keys in one bin first, so that ties do not serialize the block.
struct MassBins {
  using Amount = Mass;
  static constexpr unsigned kPerThread = kBinWordsPerThread / 2;

  __device__ bool MayFit(const SelectRange<Amount>& range, unsigned count) const {
    return range.through - range.before <= count * weights(LogitOf(range.low));
  }

  __device__ void Set(unsigned bin, Amount mass) const {
    words[2 * bin] = static_cast<std::uint32_t>(mass);
    words[2 * bin + 1] = static_cast<std::uint32_t>(mass >> 32);
  }
  __device__ __forceinline__ void Add(unsigned bin, float logit) {
    if (bin != run_bin) Flush();
    run_bin = bin;
    run += weights(logit);
  }
  __device__ __forceinline__ void Flush() {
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

// The logarithm of the number of a block's bins.
template <class Bins>
__device__ int BinBits() {
  return __ffs(static_cast<int>(blockDim.x * Bins::kPerThread)) - 1;
}

// Divides a range of keys among bins by their leading bits.
class RadixDigits {
 public:
  __device__ RadixDigits(Key low, Key high, int bin_bits)
      : low_(low), shift_(BitWidth((high - low) >> bin_bits)) {}

  __device__ unsigned BinOf(Key key) const { return static_cast<unsigned>((key - low_) >> shift_); }
  __device__ Key FirstKeyOf(unsigned bin) const { return low_ + (Key{bin} << shift_); }

 private:
  Key low_;
  int shift_;
};

// Divides logits among bins of equal width, from the row's maximum down. The last bin takes all the
// rest. On a range that crosses 0, most radix digits would go to tiny numbers that do not occur.
// The width is a power of two, so the edges of the bins are exact.
class LinearDigits {
 public:
  __device__ LinearDigits(const BlockRow& row, int bin_bits) : last_((1 << bin_bits) - 1) {
    constexpr std::uint32_t kExponentMask = 0x7f800000;
    constexpr std::uint32_t kTwiceOne = 2 * std::bit_cast<std::uint32_t>(1.0F);
    const float wanted =
        std::fmin((row.max() - row.least_max()) * kBinnedSpreads / static_cast<float>(last_ + 1),
                  +kMaxBinWidth);
    const std::uint32_t width = std::bit_cast<std::uint32_t>(wanted) & kExponentMask;
    width_ = std::bit_cast<float>(width);
    scale_ = std::bit_cast<float>(kTwiceOne - width);
    is_usable_ = width_ > 0 && std::fabs(row.max() * scale_) < 0x1p22F;
    top_ = is_usable_ ? static_cast<int>(std::floor(row.max() * scale_)) : 0;
  }

  // False if the groups' maxima are all the same, or the bins narrower than floats are there.
  __device__ bool IsUsable() const { return is_usable_; }

  __device__ unsigned BinOf(float logit) const {
    const float scaled = std::fmax(logit * scale_, static_cast<float>(top_ - last_));
    return static_cast<unsigned>(top_ - static_cast<int>(std::floor(scaled)));
  }
  __device__ Key FirstKeyOf(unsigned bin) const {
    const auto above = static_cast<int>(bin) - 1;
    return LastKeyOf(above < last_ ? static_cast<float>(top_ - above) * width_ : -kInfinity) + 1;
  }

 private:
  int last_, top_;
  float width_, scale_;
  bool is_usable_;
};

// Makes a histogram, to which `fill(bins)` adds. All threads of the block call it.
template <class Bins, class Fill>
__device__ __forceinline__ void MakeHistogram(Bins bins, const Fill& fill) {
#pragma unroll
  for (unsigned i = 0; i < Bins::kPerThread; ++i) bins.Set(threadIdx.x * Bins::kPerThread + i, 0);
  __syncthreads();
  fill(bins);
  bins.Flush();
  __syncthreads();
}

// The part of `range` in whose bin the measures reach `needed`, or just its last key if they never
// do. All threads of the block call it.
template <class Bins, class FirstKeyOf, class Amount = typename Bins::Amount>
__device__ __forceinline__ SelectRange<Amount> FindBin(const Bins& bins,
                                                       const SelectRange<Amount>& range,
                                                       Amount needed,
                                                       const FirstKeyOf& first_key_of) {
  const unsigned first = threadIdx.x * Bins::kPerThread;
  Amount own = 0;
#pragma unroll
  for (unsigned i = 0; i < Bins::kPerThread; ++i) own += bins[first + i];
  const Prefix<Amount> prefix = BlockPrefixSum(own);
  __shared__ SelectRange<Amount> found;
  if (Amount before = range.before + prefix.before; before < needed && needed <= before + own) {
    unsigned bin = first;
#pragma unroll 1
    for (; before + bins[bin] < needed; ++bin) before += bins[bin];
    found = {std::max(first_key_of(bin), +range.low),
             std::min(first_key_of(bin + 1) - 1, +range.high), before, before + bins[bin]};
  }
  __syncthreads();
  const Amount total = range.before + prefix.total;
  if (total < needed) return {range.high, range.high, total, total};
  return found;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
