#pragma once

// Access by index for any layout. `IndexRouter` turns a position into the addresses that the
// kernels of primitives/move.cuh copy between: from the table to the output for a read, and from
// the fill value to the table for a fill. `MarkIndices` only checks the indices, one per thread,
// and can turn them into a mask.

#include <cstdint>

#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class W, bool kWritesTable>
struct IndexRouter {
  using Count = typename W::Count;
  using BadData = BadIndex;
  static constexpr bool kFills = kWritesTable;

  struct Probed {
    std::uint64_t index;
    typename W::Offset table;
    typename W::Offset out;
  };

  __device__ Probed Probe(Count position) const {
    const auto at = walk(position);
    return {indices.Load(at[base::IndexedLayout::kIndex]), at[base::IndexedLayout::kTable],
            at[base::IndexedLayout::kOut]};
  }

  __device__ Route Resolve(const Probed& probed, BadIndex& bad) const {
    Count position = 0;
    const bool is_good = indices.Resolve(probed.index, position, bad);
    char* const element = is_good ? table + (probed.table + axis(position)[0]) : nullptr;
    return kWritesTable ? Route{nullptr, element} : Route{element, out + probed.out};
  }

  __device__ void Report(const BadIndex& bad) const { indices.Report(bad); }

  OffsetCalculator<W, 3> walk;
  OffsetCalculator<W, 1> axis;
  Indices indices;
  Elements<char> table;
  Elements<char> out;
};

template <class W>
__global__ void MarkIndices(const TRIOPS_GRID_CONSTANT OffsetCalculator<W, 1> stored,
                            const typename W::Count count, const Indices indices,
                            std::uint8_t* marks) {
  GridDependencySync();
  BadIndex bad;
  ForEachTile<1>(count, [&](typename W::Count i) {
    typename W::Count position = 0;
    if (indices.Resolve(indices.Load(stored(i)[0]), position, bad) && marks != nullptr)
      marks[position] = 1;
  });
  indices.Report(bad);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
