#pragma once

// Merges the statistics of a row's chunks in a tree. A warp takes up to `kMaxMerged` neighbours:
// each lane merges every 32nd, and a butterfly then the lanes. Launches repeat until one is left
// for each row. It runs only for rows of several chunks.

#include <algorithm>
#include <cstdint>

#include "gpu/normalize/row_fragment.cuh"
#include "gpu/normalize/tuning.h"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The merger of `partial(0)` up to `partial(count - 1)`, in lane 0.
template <class Partial, class Merge, class Source>
__device__ __forceinline__ Partial WarpMerge(unsigned count, const Source& partial) {
  Partial total{};
#pragma unroll 1
  for (unsigned i = LaneId(); i < count; i += kLogicalWarp)
    total = i < kLogicalWarp ? partial(i) : Merge{}(total, partial(i));
#pragma unroll 1
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2) {
    const Partial other = ShuffleWordsXor(total, distance);
    if ((LaneId() ^ distance) < count) total = Merge{}(total, other);
  }
  return total;
}

template <class Partial>
struct StorePartial {
  __device__ void operator()(std::int64_t place, const Partial& total) const { to[place] = total; }
  Partial* to;
};

// Each row has `count` partials, and gives `groups` to `sink`.
template <class Partial, class Merge, class Sink>
__global__ void __launch_bounds__(kThreads)
    MergePartials(const Partial* partials, std::int64_t rows, unsigned count, unsigned groups,
                  const TRIOPS_GRID_CONSTANT Sink sink) {
  constexpr unsigned kGroup = row_tuning::kMaxMerged;
  GridDependencySync();
  const unsigned warp = blockIdx.x * (kThreads / kLogicalWarp) + WarpId();
  const std::int64_t row = warp / groups;
  const unsigned first = warp % groups * kGroup;
  const Partial total =
      WarpMerge<Partial, Merge>(row < rows ? std::min(count - first, +kGroup) : 0,
                                [&](unsigned i) { return partials[row * count + first + i]; });
  if (row < rows && LaneId() == 0) sink(warp, total);
}

// Gives each row's total to `sink_at(place)(row, total)`. `place` is free memory for one total of
// each row, which is also returned.
template <class Merge, class Partial, class SinkAt>
Partial* MergeRows(const core::Context& context, const RowTiling& tiling, Partial* partials,
                   const SinkAt& sink_at) {
  for (auto count = static_cast<unsigned>(tiling.chunks); count > 1;) {
    const unsigned groups = math::CeilDiv(count, row_tuning::kMaxMerged);
    const auto launch = [&]<class Sink>(const Sink& sink) {
      Launch(context, MergePartials<Partial, Merge, Sink>,
             WithPdl({math::CeilDiv(tiling.rows * groups, kThreads / kLogicalWarp)}), partials,
             tiling.rows, count, groups, sink);
    };
    Partial* const merged = partials + tiling.rows * count;
    groups == 1 ? launch(sink_at(merged)) : launch(StorePartial<Partial>{merged});
    partials = merged;
    count = groups;
  }
  return partials;
}

// Returns each row's total.
template <class Merge, class Partial>
Partial* MergeRows(const core::Context& context, const RowTiling& tiling, Partial* partials) {
  return MergeRows<Merge>(context, tiling, partials,
                          [](Partial* place) { return StorePartial<Partial>{place}; });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
