#pragma once

// Writes one output for each true flag. A block lists the true positions of its tile in shared
// memory and then goes through the list, so the cost follows the output and the stores are dense.

#include <algorithm>
#include <cstdint>

#include "gpu/mask/ranks.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Without a spare word here and there, the threads of a full mask would all write to two banks.
constexpr unsigned Padded(unsigned i) { return i + i / kWordFlags * 2; }

class TrueList {
 public:
  // All threads of the block take part. Only ranks below `capacity` count.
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

template <class W, class Word>
__global__ void __launch_bounds__(kThreads)
    MaskedSelectTiles(const Ranks ranks, const TRIOPS_GRID_CONSTANT OffsetCalculator<W, 1> elements,
                      const Word* input, Word* out, const std::int64_t out_stride,
                      const std::int64_t capacity) {
  constexpr int kUnroll = 8;
  const TrueList list(ranks, capacity);
  for (unsigned first = threadIdx.x; first < list.size(); first += kUnroll * kThreads) {
    Word values[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i < list.size()) values[u] = input[elements(list.Position<typename W::Count>(i))[0]];
    }
    Word* const to = out + list.Rank(first) * out_stride;
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads < list.size()) to[u * kThreads * out_stride] = values[u];
    }
  }
}

// A position's coordinate in dimension `d` is `position / below[d] % sizes[d]`.
template <class W>
struct Unraveler {
  explicit Unraveler(const Tensor::Shape& shape) : rank(static_cast<std::int64_t>(shape.size())) {
    std::int64_t count = 1;
    for (std::size_t d = shape.size(); d-- > 0;) {
      below[d] = math::Divider<typename W::Count>(count);
      sizes[d] = math::Divider<typename W::Count>(static_cast<std::int64_t>(shape[d]));
      count *= static_cast<std::int64_t>(shape[d]);
    }
  }

  math::Divider<std::uint32_t> rank;
  math::Divider<typename W::Count> below[W::kRank];
  math::Divider<typename W::Count> sizes[W::kRank];
};

// Neighbouring threads write neighbouring coordinates, and each keeps to one dimension.
template <class W>
__global__ void __launch_bounds__(kThreads)
    NonzeroTiles(const Ranks ranks, const Unraveler<W> unraveler, std::int64_t* out,
                 const std::int64_t row_stride, const std::int64_t column_stride,
                 const std::int64_t capacity) {
  const TrueList list(ranks, capacity);
  const unsigned step = unraveler.rank.Divide(kThreads).quotient;
  const auto [first, d] = unraveler.rank.Divide(threadIdx.x);
  if (first >= step) return;
  const auto below = unraveler.below[d];
  const auto size = unraveler.sizes[d];
  for (unsigned i = first; i < list.size(); i += step) {
    const auto coordinate =
        size.Divide(below.Divide(list.Position<typename W::Count>(i)).quotient).remainder;
    out[list.Rank(i) * row_stride + d * column_stride] = static_cast<std::int64_t>(coordinate);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
