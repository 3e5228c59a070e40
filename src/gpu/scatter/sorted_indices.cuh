#pragma once

// Phases 1 and 2 of sort_reduce.cu: the kernels before and after its sort, and what they leave.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

// An array of unsigned integers of 2, 4 or 8 bytes.
struct IntArray {
  __device__ IntArray operator+(std::uint64_t i) const {
    return {static_cast<char*>(data) + i * size, size};
  }
  __device__ std::int64_t operator[](std::int64_t i) const {
    return size == 2 ? static_cast<const std::uint16_t*>(data)[i] : OfFourOrEight(i);
  }
  __device__ std::int64_t OfFourOrEight(std::int64_t i) const {
    return size == 4 ? static_cast<const std::uint32_t*>(data)[i]
                     : static_cast<const std::int64_t*>(data)[i];
  }

  void* data;
  std::size_t size;
};

struct alignas(8) RunBounds {
  std::uint32_t begin;
  std::uint32_t end;
};

// The sorted segments of one call.
struct SortedIndices {
  IntArray keys;
  IntArray positions;
  RunBounds* runs;       // The table of runs, as [segment, destination], or null.
  std::int64_t bad_key;  // The number of keys. A bad index gets this one, and sorts last.
  std::int64_t origin;   // The bytes from the destination with key 0 to the start of its segment.
  char* nodes;           // The levels from 1 up, each as [segment, node, fragment].
  int levels;
  int fan_in_bits;
  const std::uint64_t* proceed;
};

// A key is the number of a destination. If the destinations lie along several axes, it is the
// offset from the lowest one, so that later kernels need not divide.
struct KeyByNumber {
  __device__ std::int64_t operator()(std::int64_t dest) const { return dest; }
};

struct KeyByOffset {
  __device__ std::int64_t operator()(std::int64_t dest) const { return offsets(dest)[0] - lowest; }

  OffsetCalculator<Index64, 1> offsets;
  std::int64_t lowest;
};

// The entries that a thread of `ScatterMakeSortKeys` or `ScatterFindRuns` takes.
inline constexpr int kEntriesPerThread = 8;

inline std::int64_t ThreadsFor(std::int64_t entries) {
  return math::CeilDiv(entries, kEntriesPerThread * kStreamingThreads) * kStreamingThreads;
}

// This thread's entry number `u`, clamped to the last one so that no access needs a branch.
__device__ inline std::uint64_t EntryOf(const ThreadRange& range, int u, std::uint64_t entries) {
  return std::min(
      (range.ThreadId() - threadIdx.x) * kEntriesPerThread + u * kStreamingThreads + threadIdx.x,
      entries - 1);
}

// The segment of an entry and its position there. The usual single segment needs no division.
__device__ inline auto Locate(const math::Divider<std::uint64_t>& per_segment, std::uint64_t entry,
                              std::uint64_t entries) {
  return entries == per_segment.divisor() ? math::Divider<std::uint64_t>::Result{0, entry}
                                          : per_segment.Divide(entry);
}

// Phase 1. It also checks the indices, and clears the table of runs.
template <class KeyOf>
__global__ void __launch_bounds__(kStreamingThreads)
    ScatterMakeSortKeys(const ThreadRange range, const TRIOPS_GRID_CONSTANT Segments segments,
                        const math::Divider<std::uint64_t> per_segment, const Indices indices,
                        const IntArray keys, const SortedIndices sorted,
                        const TRIOPS_GRID_CONSTANT KeyOf key_of) {
  GridDependencySync();
  if (IsStopped(sorted.proceed)) return;
  const std::uint64_t entries = segments.count * segments.length;
  std::uint64_t loaded[kEntriesPerThread];
#pragma unroll
  for (int u = 0; u < kEntriesPerThread; ++u) {
    const auto [segment, position] = Locate(per_segment, EntryOf(range, u, entries), entries);
    loaded[u] = indices.Load((segments.count == 1 ? 0 : segments.starts(segment)[kIndex]) +
                             static_cast<std::int64_t>(position) * segments.index_step);
  }
  const std::uint64_t num_dests = sorted.runs != nullptr ? segments.count * sorted.bad_key : 0;
#pragma unroll 1
  for (std::uint64_t dest = range.ThreadId(); dest < num_dests; dest += range.end)
    sorted.runs[dest] = {};
  BadIndex bad;
#pragma unroll
  for (int u = 0; u < kEntriesPerThread; ++u) {
    std::int64_t dest = 0;
    const std::int64_t key = indices.Resolve(loaded[u], dest, bad) ? key_of(dest) : +sorted.bad_key;
    math::VisitWord(keys.size, [&]<class Word>(Word) {
      static_cast<Word*>(keys.data)[EntryOf(range, u, entries)] = static_cast<Word>(key);
    });
  }
  indices.Report(bad);
}

// Phase 2. Where the key changes, one run ends and another begins.
template <class Key>
__global__ void __launch_bounds__(kStreamingThreads)
    ScatterFindRuns(const ThreadRange range, const std::uint64_t entries,
                    const math::Divider<std::uint64_t> per_segment, const SortedIndices sorted) {
  GridDependencySync();
  if (IsStopped(sorted.proceed)) return;
  const auto* const keys = static_cast<const Key*>(sorted.keys.data);
  Key own[kEntriesPerThread];
  Key next[kEntriesPerThread];
#pragma unroll
  for (int u = 0; u < kEntriesPerThread; ++u) {
    own[u] = keys[EntryOf(range, u, entries)];
    next[u] = keys[std::min(EntryOf(range, u, entries) + 1, entries - 1)];
  }
  const auto bad_key = static_cast<Key>(sorted.bad_key);
#pragma unroll
  for (int u = 0; u < kEntriesPerThread; ++u) {
    const auto [segment, position] = Locate(per_segment, EntryOf(range, u, entries), entries);
    const auto end = static_cast<std::uint32_t>(position + 1);
    const bool is_last = end == per_segment.divisor();
    if (own[u] == next[u] && !is_last) continue;
    RunBounds* const runs = sorted.runs + segment * bad_key;
    if (own[u] != bad_key) runs[own[u]].end = end;
    if (next[u] != bad_key && !is_last) runs[next[u]].begin = end;
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
