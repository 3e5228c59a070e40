#pragma once

// A block lists the positions of the true flags of its tile in shared memory. A kernel that loops
// over that list does work in proportion to its output, and its stores are coalesced.

#include <algorithm>
#include <cstdint>

#include "gpu/mask/compactor.h"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Pads each 32 entries with one bank. Otherwise the threads of an all-true mask would write to only
// two banks.
constexpr unsigned Padded(unsigned i) { return i + i / kWordFlags * 2; }

class TrueList {
 public:
  // All threads of the block must call it. Flags with a rank of `capacity` or more are left out.
  __device__ TrueList(const Ranks& ranks, std::int64_t capacity)
      : first_rank_(ranks.before_tile[blockIdx.x]) {
    __shared__ std::uint16_t positions[Padded(kTileFlags)];
    positions_ = positions;
    const std::int64_t word_index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
    unsigned next = ranks.before_word[word_index];
    std::uint32_t word = ranks.words[word_index];
    size_ = static_cast<unsigned>(
        std::max(std::min(ranks.before_tile[blockIdx.x + 1], capacity), first_rank_) - first_rank_);
    for (; word != 0; word &= word - 1) {
      positions[Padded(next++)] =
          static_cast<std::uint16_t>(threadIdx.x * kWordFlags + __ffs(static_cast<int>(word)) - 1);
    }
    __syncthreads();
  }

  __device__ unsigned size() const { return size_; }
  __device__ std::int64_t Rank(unsigned i) const { return first_rank_ + i; }
  template <class Count>
  __device__ Count Position(unsigned i) const {
    return Count{blockIdx.x} * kTileFlags + positions_[Padded(i)];
  }

 private:
  std::int64_t first_rank_;
  unsigned size_;
  const std::uint16_t* positions_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
