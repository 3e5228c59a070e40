#pragma once

// A warp scan in registers, for small calls on short segments, which would spend most of their time
// setting up a shared tile. From 1 to 32 lanes share a segment, and each takes up to 16 consecutive
// elements. A lane loads and reduces its elements, the lanes scan their totals with shuffles, and
// each lane then scans its elements from its prefix.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/scan/accumulator.cuh"
#include "gpu/scan/scanner.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

static_assert(ShortSegments::kMaxLanes == kLogicalWarp);

template <class Op, class T>
__global__ void __launch_bounds__(kStreamingThreads)
    ScanShortSegments(const T* input, T* out, const ShortSegments segments) {
  using Math = ScanMath<Op, T>;
  using Total = typename Math::Total;
  const unsigned thread = blockIdx.x * kStreamingThreads + threadIdx.x;
  const unsigned segment = thread >> segments.lane_bits;
  const unsigned lane = thread - (segment << segments.lane_bits);
  const auto start = segments.starts(std::min(segment, segments.count - 1));
  const int first = static_cast<int>(lane) * segments.items;
  const int length = segment < segments.count ? segments.length - first : 0;
  const auto for_each_item = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < ShortSegments::kMaxItems; ++i) {
      if (i >= segments.items) break;
      if (i < length) visit(i);
    }
  };

  T elements[ShortSegments::kMaxItems] = {};
  GridDependencySync();
  for_each_item([&](int i) { elements[i] = input[start[0] + (first + i) * segments.input_step]; });
  Total own = Math::Identity();
  for_each_item([&](int i) { own = Math::Append(own, elements[i]); });
  // A Sklansky scan of the lanes' totals.
  Total after = own;
#pragma unroll 1
  for (unsigned half = 1; half >> segments.lane_bits == 0; half *= 2) {
    const unsigned source = (threadIdx.x % WarpSize() & ~half) | (half - 1);
    const Total earlier = ShuffleWords(after, [=](auto word) { return Shuffle(word, source); });
    if ((lane & half) != 0) after = Math::Combine(earlier, after);
  }
  Total before = ShuffleWords(after, [](auto word) { return ShuffleUp(word, 1); });
  if (lane == 0) before = Math::Identity();
  RunningTotal<Op, T> total(before);
  total.EndAt(own, after);
  for_each_item(
      [&](int i) { out[start[1] + (first + i) * segments.out_step] = total.Add(elements[i]); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
