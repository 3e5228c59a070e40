#pragma once

// A scan in registers, for small calls on short segments, which would spend most of their time
// setting up a shared tile. From 1 to 512 threads, its lanes, share a segment, and each takes a few
// consecutive elements. A lane loads and reduces its elements, the lanes scan their totals, and
// each lane then scans its elements from its prefix.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/scan/accumulator.cuh"
#include "gpu/scan/short_segments.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The grid of a kernel whose lanes have a `Total` each.
template <class Total>
Grid GridOf(const ShortSegments& segments) {
  const unsigned lanes = 1U << segments.lane_bits;
  const unsigned threads = std::max(lanes, kStreamingThreads);
  return WithPdl({math::CeilDiv(std::int64_t{segments.count} * lanes, threads), threads,
                  lanes > kLogicalWarp ? threads * sizeof(Total) : 0});
}

// A thread's elements of its segment.
template <int kMaxItems>
class SegmentLane {
 public:
  __device__ explicit SegmentLane(const ShortSegments& segments) : segments_(segments) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned segment = thread >> segments.lane_bits;
    lane_ = thread - (segment << segments.lane_bits);
    start_ = segments.starts(std::min(segment, segments.count - 1));
    first_ = static_cast<int>(lane_) * segments.items;
    left_ = segment < segments.count ? segments.length - first_ : 0;
  }

  // Calls `visit(i)` for the number of each element. A loop with a `break` would not unroll for
  // every vendor.
  template <int kItem = 0, class Visit>
  __device__ __forceinline__ void ForEach(const Visit& visit) const {
    if (kItem < left_) visit(kItem);
    if constexpr (kItem + 1 < kMaxItems) {
      if (kItem + 1 < segments_.items) ForEach<kItem + 1>(visit);
    }
  }

  // An element's index in the segment, and its offsets.
  __device__ int Index(int i) const { return first_ + i; }
  __device__ int InInput(int i) const { return start_[0] + Index(i) * segments_.input_step; }
  __device__ int InOut(int i) const { return start_[1] + Index(i) * segments_.out_step; }

  // A Sklansky scan of the lanes' totals. It makes `total` inclusive, and returns the exclusive
  // one.
  template <class Math, class Total>
  __device__ __forceinline__ Total Scan(Total& total) const {
    const unsigned lanes = 1U << segments_.lane_bits;
#pragma unroll 1
    for (unsigned half = 1; half < lanes; half *= 2) {
      const Total earlier =
          Exchange(total, (threadIdx.x & ~half) | (half - 1), half < kLogicalWarp);
      if ((lane_ & half) != 0) total = Math::Combine(earlier, total);
    }
    const Total before = Exchange(total, threadIdx.x - (lane_ > 0 ? 1 : 0), lanes <= kLogicalWarp);
    return lane_ > 0 ? before : Math::Identity();
  }

 private:
  // Returns the `total` of the thread `source`.
  template <class Total>
  __device__ __forceinline__ static Total Exchange(Total total, unsigned source, bool is_in_warp) {
    if (is_in_warp)
      return ShuffleWords(total, [=](auto word) { return Shuffle(word, source % WarpSize()); });
    auto* const totals = static_cast<Total*>(DynamicSharedMemory());
    __syncthreads();
    totals[threadIdx.x] = total;
    __syncthreads();
    return totals[source];
  }

  const ShortSegments& segments_;
  OffsetCalculator<Index32, 2>::Offsets start_;
  unsigned lane_;
  int first_, left_;
};

template <class Op, class T, int kMaxItems>
__global__ void __launch_bounds__(ShortSegments::kMaxLanes)
    ScanShortSegments(const T* input, T* out, const TRIOPS_GRID_CONSTANT ShortSegments segments) {
  using Math = ScanMath<Op, T>;
  const SegmentLane<kMaxItems> lane(segments);
  T elements[kMaxItems] = {};
  GridDependencySync();
  lane.ForEach([&](int i) { elements[i] = input[lane.InInput(i)]; });
  typename Math::Total own = Math::Identity();
  lane.ForEach([&](int i) { own = Math::Append(own, elements[i]); });
  typename Math::Total after = own;
  RunningTotal<Op, T> total(lane.template Scan<Math>(after));
  total.EndAt(own, after);
  lane.ForEach([&](int i) { out[lane.InOut(i)] = total.Add(elements[i]); });
}

template <class Op, class T, int kMaxItems>
void LaunchShortSegments(const core::Context& context, const ShortSegments& segments,
                         const Tensor& input, const Tensor& out) {
  Launch(context, ScanShortSegments<Op, T, kMaxItems>,
         GridOf<typename ScanMath<Op, T>::Total>(segments), static_cast<const T*>(input.data()),
         static_cast<T*>(out.data()), segments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
