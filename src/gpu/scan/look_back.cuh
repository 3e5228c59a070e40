#pragma once

// A deterministic look-back: it gives a tile the total of the earlier pieces of its chain, within
// the one kernel. Unlike in a decoupled look-back, the order of the sum does not depend on timing.
//
// The totals form a Fenwick tree with a wide radix. Each piece publishes one node: the total of the
// longest aligned run of radix^n pieces that ends with it, which is usually just its own. For each
// digit of its number, a piece reads as many nodes of that digit's size, one with each slice. So no
// chain of waiting is longer than the number of digits, and a sum is as accurate as a pairwise one.
// The digits are combined from the lowest up, so a piece starts from exactly the bits that the one
// before it ends with; accumulator.cuh says why that matters.

#include <array>
#include <bit>
#include <cstdint>

#include "gpu/scan/block_slices.cuh"
#include "gpu/scan/tiling.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Each 64-bit word holds 32 bits of the total and its own ready flag, so no fence is needed. Nodes
// must be zeroed before the launch.
template <class Total>
struct ScanNode {
  static constexpr int kWords = sizeof(Total) / 4;
  static constexpr std::uint64_t kReady = std::uint64_t{1} << 32;

  using Bits = std::array<std::uint32_t, kWords>;

  __device__ void Publish(Total total) {
    const auto bits = std::bit_cast<Bits>(total);
#pragma unroll
    for (int w = 0; w < kWords; ++w) StoreRelaxed(&words[w], kReady | bits[w]);
  }

  __device__ Total WaitForTotal() const {
    while (true) {
      Bits bits;
      std::uint64_t ready = kReady;
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        const std::uint64_t word = LoadRelaxed(&words[w]);
        bits[w] = static_cast<std::uint32_t>(word);
        ready &= word;
      }
      if (ready != 0) return std::bit_cast<Total>(bits);
    }
  }

  std::uint64_t words[kWords];
};

// `total` is that of the thread's column in this tile. Calls `prepend` with the total of the
// earlier nodes of each digit, the lowest digit first.
template <class Math, class Total, class Prepend>
__device__ void LookBack(const ScanTiling& tiling, const ScanTile& tile, BlockSlices<Math>& block,
                         ScanNode<Total>* nodes, Total total, const Prepend& prepend) {
  const unsigned bits = tiling.radix_bits;
  const unsigned last_digit = (1U << bits) - 1;
  ScanNode<Total>* const chain =
      nodes + std::size_t{tile.chain} * tiling.pieces.divisor() * block.width + block.column;
  const unsigned piece = tile.piece;
  const auto from = [&](unsigned shift) { return shift < 32 ? piece >> shift : 0; };
  const auto digit = [&](unsigned shift) { return from(shift) & last_digit; };
  const auto read = [&](unsigned shift) {
    if (!block.is_active || block.slice >= digit(shift)) return Math::Identity();
    const unsigned end = (from(shift) - digit(shift) + block.slice + 1) << shift;
    return chain[std::size_t{end - 1} * block.width].WaitForTotal();
  };

  // First the digits whose last node this piece completes, since its own node includes them.
  unsigned shift = 0;
  for (; digit(shift) == last_digit; shift += bits) {
    const Total earlier = block.ReduceInOrder(read(shift), last_digit);
    total = Math::Combine(earlier, total);
    prepend(earlier);
  }
  if (block.is_active && block.slice == 0) chain[std::size_t{piece} * block.width].Publish(total);

  // Then the other digits. The largest nodes are read first, as they are the oldest and seldom keep
  // a thread waiting. Sums have enough registers to read three digits at once.
  constexpr int kDigits = sizeof(Total) <= 8 ? 3 : 1;
  for (; from(shift) != 0; shift += kDigits * bits) {
    Total found[kDigits];
#pragma unroll
    for (int d = kDigits - 1; d >= 0; --d) found[d] = read(shift + d * bits);
#pragma unroll
    for (int d = 0; d < kDigits; ++d) {
      const unsigned count = digit(shift + d * bits);
      if (count != 0) prepend(block.ReduceInOrder(found[d], count));
    }
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
