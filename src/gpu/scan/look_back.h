#pragma once

// Tells a tile the total of the pieces before it, within the one kernel, and in an order that does
// not depend on timing.
//
// The totals form a Fenwick tree with a wide radix. Each piece publishes one node: the total of the
// longest aligned run of radix^n pieces that ends with it, which mostly is just its own. For each
// digit of its number, a piece reads as many nodes of that digit's size, one with each slice. So no
// chain of waiting is longer than the number of digits, and a sum is as accurate as a pairwise one.

#include <cstdint>

#include "gpu/scan/slices.h"
#include "gpu/scan/tiling.h"
#include "math/convert.h"
#include "vendor_kernel.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Each word has 32 bits of the total and a bit that says so, and so no fence is needed. It starts
// as zeros.
template <class Total>
struct ScanNode {
  static constexpr int kWords = sizeof(Total) / 4;
  static constexpr std::uint64_t kReady = std::uint64_t{1} << 32;

  __device__ void Publish(Total total) {
    for (int w = 0; w < kWords; ++w)
      StoreFresh(&words[w], kReady | static_cast<std::uint32_t>(math::ToBits(total) >> 32 * w));
  }

  __device__ Total Await() const {
    while (true) {
      std::uint64_t bits = 0;
      std::uint64_t ready = kReady;
      for (int w = 0; w < kWords; ++w) {
        const std::uint64_t word = LoadFresh(&words[w]);
        bits |= word % kReady << 32 * w;
        ready &= word;
      }
      if (ready != 0) return math::FromBits<Total>(bits);
    }
  }

  std::uint64_t words[kWords];
};

// `total` is that of the thread's column in this tile.
template <class Fold, class Total>
__device__ Total LookBack(const ScanTiling& tiling, const ScanTile& tile, Slices<Fold, Total>& team,
                          ScanNode<Total>* nodes, Total total) {
  const int bits = static_cast<int>(tiling.radix_bits);
  const unsigned last_digit = (1U << bits) - 1;
  ScanNode<Total>* const chain =
      nodes + std::size_t{tile.chain} * tiling.pieces.divisor() * team.width + team.column;
  const unsigned piece = tile.piece;
  Total before = Fold::kIdentity;
  const auto digit = [&](int shift) { return piece >> shift & last_digit; };
  const auto read = [&](int shift) {
    if (!team.is_busy || team.slice >= digit(shift)) return;
    const unsigned end = ((piece >> shift) - digit(shift) + team.slice + 1) << shift;
    before = Fold{}(chain[std::size_t{end - 1} * team.width].Await(), before);
  };

  int closed = 0;
  for (; digit(closed) == last_digit; closed += bits) read(closed);
  if (closed > 0) total = Fold{}(team.Reduce(before, last_digit), total);
  if (team.is_busy && team.slice == 0) chain[std::size_t{piece} * team.width].Publish(total);
  if (piece == 0) return before;
  // The largest nodes first: they are the oldest, and seldom keep a thread waiting.
  for (int shift = static_cast<int>(tiling.top_shift); shift >= closed; shift -= bits) read(shift);
  return team.Reduce(before, last_digit);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
