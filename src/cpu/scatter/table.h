#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "cpu/primitives/memory.h"
#include "cpu/scatter/methods.h"
#include "math/segment_reducers.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

// An array of bins, each with the total and the number of the elements that have arrived. Floats
// are summed in float64 here, which keeps a running float32 sum as accurate as a pairwise one.
struct Table {
  static std::int64_t SumSize(const base::ScatterLayout& layout) {
    const bool has_floats = IsFloatingPoint(layout.dtype) && layout.merge != Merge::kReplace;
    return std::max<std::int64_t>(TotalSize(layout), has_floats ? sizeof(double) : 1);
  }

  Table From(std::int64_t bin) const { return {sums + bin * sum_size, counts + bin, sum_size}; }

  char* sums;
  std::uint32_t* counts;  // They saturate. `Accumulator` skips them if it has no use for them.
  std::int64_t sum_size;
};

// Contiguous elements of the source, and the bin of each.
struct Batch {
  // The scalar loops leave memory idle, so at every eighth `i` they prefetch the next batch.
  void PrefetchNext(std::int64_t i) const {
    Prefetch(next_indices, i * index_size);
    Prefetch(next_values, i * value_size);
  }

  const std::uint32_t* bins;
  const void* values;
  std::int64_t count;
  const char* next_indices = nullptr;
  const char* next_values = nullptr;
  std::int64_t index_size = 0, value_size = 0;
};

// The minimum or maximum of float64, on their bits. Comparing floats takes branches for NaN and for
// zeros, which are mispredicted until a bin has seen many elements.
struct FloatExtreme {
  using Total = std::uint64_t;

  template <class Visitor>
  void Visit(const Visitor& visitor) const {
    visitor([order = order](Total a, Total b) {
      const auto key = [&](Total bits) { return order.Read(std::bit_cast<double>(bits), 1, 0); };
      return a ^ ((a ^ b) & (Total{0} - (key(b) > key(a))));
    });
  }

  math::SegmentExtreme<double> order;
};

// The histogram loop. It cannot be vectorized, so it is compiled once for all instruction sets.
template <bool kCounts, class Reducer, class Sum = typename Reducer::Total>
[[gnu::noinline]] void AccumulateIntoTable(const Reducer& reducer, const Table& table,
                                           const Batch batch, const Sum* values) {
  // Updates of one bin wait for one another, so 8 neighbours with the same bin are reduced first.
  constexpr std::int64_t kGroup = 8;
  const std::uint32_t* const bins = batch.bins;
  Sum* const sums = reinterpret_cast<Sum*>(table.sums);
  std::uint32_t* const counts = table.counts;
  reducer.Visit([=](auto combine) {
    const auto add = [=](std::uint32_t bin, Sum sum, std::uint32_t terms) {
      sums[bin] = combine(sums[bin], sum);
      if (kCounts) counts[bin] += terms;
    };
    std::int64_t i = 0;
    for (; i + kGroup <= batch.count; i += kGroup) {
      batch.PrefetchNext(i);
      if (std::memcmp(bins + i, bins + i + 1, (kGroup - 1) * sizeof(*bins)) == 0) {
        Sum sum = values[i];
        for (std::int64_t j = 1; j < kGroup; ++j) sum = combine(sum, values[i + j]);
        add(bins[i], sum, kGroup);
      } else {
        for (std::int64_t j = 0; j < kGroup; ++j) add(bins[i + j], values[i + j], 1);
      }
    }
#pragma GCC unroll 1
    for (; i < batch.count; ++i) add(bins[i], values[i], 1);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
