#pragma once

#include <algorithm>
#include <cstddef>

#include "gpu/sort/block_radix_sort.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kBinLookBackWindow = 2;  // How many earlier tiles are polled at once.

// The decoupled look-back of one bin. A tile first publishes its own count, and later the inclusive
// prefix: the offset in the row at which its part of the bin ends. The top two bits of a status
// word say which. These flags advance modulo 4 from pass to pass, so a word left by the previous
// pass reads as not ready, and nothing is cleared between passes.
template <class Count>
class BinLookBack {
 public:
  __device__ BinLookBack(Count* mine, unsigned pass_index)
      : mine_(mine),
        count_flag_((2 * pass_index + 1) % 4),
        inclusive_flag_((2 * pass_index + 2) % 4) {}

  __device__ void PublishCount(Count count) const {
    StoreRelaxed(mine_, count | count_flag_ << kValueBits);
  }
  __device__ void PublishInclusive(Count end) const {
    StoreRelaxed(mine_, end | inclusive_flag_ << kValueBits);
  }

  // Returns the previous tile's inclusive prefix. It spins until each earlier tile has published,
  // and sums their counts back to the nearest prefix. A row's first tile publishes only a prefix.
  __device__ Count LookBack(unsigned tiles_before) const {
    Count sum = 0;
    for (unsigned back = 1;;) {
      Count status[kBinLookBackWindow];
#pragma unroll
      for (unsigned i = 0; i < kBinLookBackWindow; ++i)
        status[i] = LoadRelaxed(mine_ - std::size_t{std::min(back + i, tiles_before)} * kRadix);
#pragma unroll
      for (const Count word : status) {
        const Count flag = word >> kValueBits;
        if (flag != count_flag_ && flag != inclusive_flag_) break;
        sum += word - (flag << kValueBits);
        if (flag == inclusive_flag_) return sum;
        ++back;
      }
    }
  }

  static constexpr int kValueBits = 8 * sizeof(Count) - 2;

 private:
  Count* mine_;
  Count count_flag_, inclusive_flag_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
