#pragma once

// The building blocks of a stable LSD radix sort with 8-bit digits, within one thread block.

#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sort/rows.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kRadix = 256;

// One warp's histogram of digits, in shared memory.
struct alignas(16) WarpDigitCounts {
  __device__ void Clear() {
    reinterpret_cast<uint4*>(by_digit)[LaneId()] = uint4{0, 0, 0, 0};
    SyncWarp();
  }

  // Counts one digit from each lane, and returns how many equal digits came before it, in earlier
  // calls or in lower lanes. A ballot for each bit finds the lanes with the same digit, at a cost
  // that does not depend on the data.
  __device__ __forceinline__ unsigned Rank(unsigned digit) {
    std::uint32_t peers = ~0U;
#pragma unroll
    for (unsigned bit = 1; bit < kRadix; bit *= 2) peers &= OwnWarpBits(MatchBit(digit, bit));
    const unsigned rank = by_digit[digit] + __popc(peers & ((1U << LaneId()) - 1));
    SyncWarp();
    // The highest lane with each digit stores the new count.
    if ((peers & (~1U << LaneId())) == 0) by_digit[digit] = static_cast<std::uint16_t>(rank + 1);
    SyncWarp();
    return rank;
  }

  std::uint16_t by_digit[kRadix];
};

// Sets bit d of `*digits` if byte d of any lane's `differences` is not zero. A digit in which all
// keys agree needs no pass.
template <class Key>
__device__ void MarkVaryingDigits(Key differences, unsigned* digits) {
  unsigned mine = 0;
#pragma unroll
  for (unsigned d = 0; d < sizeof(Key); ++d)
    mine |= (differences >> 8 * d & 0xff) != 0 ? 1U << d : 0;
  mine = WarpReduce(mine, [](unsigned a, unsigned b) { return a | b; });
  if (LaneId() == 0 && (mine & ~LoadRelaxed(digits)) != 0) atomicOr(digits, mine);
}

// Sorts rows of keys in shared memory, each with a power of two of the block's warps. The keys stay
// where they are: a pass permutes only 16-bit slot numbers, and fetches one byte of each key.
template <class Word>
class BlockRadixSort {
 public:
  static constexpr unsigned kMaxItems = 16;

  // Each row has 2^`log_warps` warps. Rows lie `pitch` slots apart, which is at least their length
  // rounded up to a multiple of their threads.
  struct Shape {
    unsigned log_warps;
    unsigned pitch;
  };

  static constexpr std::size_t Bytes(std::size_t threads, std::size_t slots) {
    return threads / kLogicalWarp * sizeof(WarpDigitCounts) +
           slots * (sizeof(Word) + sizeof(std::uint16_t));
  }

  __device__ BlockRadixSort(void* memory, Shape shape)
      : shape_(shape),
        counts_(static_cast<WarpDigitCounts*>(memory)),
        keys_(reinterpret_cast<Word*>(counts_ + blockDim.x / kLogicalWarp)),
        sorted_(reinterpret_cast<std::uint16_t*>(
            keys_ + (blockDim.x / kLogicalWarp >> shape.log_warps) * shape.pitch)) {}

  __device__ Word* keys() const { return keys_; }
  // After `Run`, `keys()[sorted()[i]]` is the key that belongs in slot `i`.
  __device__ std::uint16_t* sorted() const { return sorted_; }

  // Sorts the first `length` keys of each row. It begins and ends with a barrier.
  __device__ __forceinline__ void Run(unsigned length) const {
    __shared__ unsigned varying;
    const unsigned items = ((length - 1) / kLogicalWarp >> shape_.log_warps) + 1;
    if (threadIdx.x == 0) varying = 0;
    __syncthreads();
    const unsigned row = WarpId() >> shape_.log_warps;
    const unsigned column =
        (WarpId() - (row << shape_.log_warps)) * kLogicalWarp * items + LaneId();
    const unsigned first = row * shape_.pitch + column;
    KeyOf<Word> differences = 0;
    for (unsigned i = 0; i < items * kLogicalWarp; i += kLogicalWarp) {
      sorted_[first + i] = static_cast<std::uint16_t>(first + i);
      if (column + i < length) {
        differences |= keys_[first + i] ^ keys_[first - column];
      } else {
        keys_[first + i] = static_cast<Word>(kMaxKey<Word>);
      }
    }
    MarkVaryingDigits(differences, &varying);
    __syncthreads();
    for (unsigned digits = varying; digits != 0; digits &= digits - 1) {
      Pass(__ffs(static_cast<int>(digits)) - 1, row, first, items);
    }
  }

 private:
  __device__ __forceinline__ void Pass(unsigned byte, unsigned row, unsigned first,
                                       unsigned items) const {
    WarpDigitCounts& counts = counts_[WarpId()];
    counts.Clear();
    const std::uint8_t* const bytes = reinterpret_cast<const std::uint8_t*>(keys_) + byte;
    unsigned slots[kMaxItems];  // The slot in the low 16 bits, and the rank within the warp above.
    unsigned digits[kMaxItems];
    constexpr unsigned kLoadsInFlight = 4;
#pragma unroll
    for (unsigned begin = 0; begin < kMaxItems; begin += kLoadsInFlight) {
      if (begin >= items) continue;
#pragma unroll
      for (unsigned i = begin; i < begin + kLoadsInFlight; ++i) {
        slots[i] = i < items ? sorted_[first + i * kLogicalWarp] : 0;
        digits[i] = bytes[slots[i] * sizeof(Word)];
      }
#pragma unroll
      for (unsigned i = begin; i < begin + kLoadsInFlight; ++i) {
        if (i < items) slots[i] += counts.Rank(digits[i]) << 16;
      }
    }
    __syncthreads();
    ScanCounts(row, row * (shape_.pitch - (items * kLogicalWarp << shape_.log_warps)));
    __syncthreads();

#pragma unroll
    for (unsigned i = 0; i < kMaxItems; ++i) {
      if (i < items)
        sorted_[counts.by_digit[digits[i]] + (slots[i] >> 16)] =
            static_cast<std::uint16_t>(slots[i]);
    }
    __syncthreads();
  }

  // Replaces each count by the first slot of its keys: an exclusive scan in the order of row, digit
  // and warp. `padding` is the number of unused slots before this row.
  __device__ __forceinline__ void ScanCounts(unsigned row, unsigned padding) const {
    constexpr unsigned kCountersPerThread = kRadix / kLogicalWarp;
    const unsigned first_warp = row << shape_.log_warps;
    const auto counter = [&](unsigned i) -> std::uint16_t& {
      const unsigned position = (threadIdx.x - first_warp * kLogicalWarp) * kCountersPerThread + i;
      return counts_[first_warp + (position & ((1U << shape_.log_warps) - 1))]
          .by_digit[position >> shape_.log_warps];
    };
    unsigned before[kCountersPerThread];
    unsigned sum = 0;
#pragma unroll
    for (unsigned i = 0; i < kCountersPerThread; ++i) {
      before[i] = sum;
      sum += counter(i);
    }
    const unsigned start = BlockPrefixSum(sum).before + padding;
#pragma unroll
    for (unsigned i = 0; i < kCountersPerThread; ++i)
      counter(i) = static_cast<std::uint16_t>(start + before[i]);
  }

  Shape shape_;
  WarpDigitCounts* counts_;
  Word* keys_;
  std::uint16_t* sorted_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
