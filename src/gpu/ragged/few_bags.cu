// A reduction of bags in one launch. It is chosen for small calls whose average bag is short, where
// the launches that build the tree of segment_reducer.cu would take half of the time.
//
// A block takes one tile of columns of several bags, with a group of lanes for each.
// 1. Each group reduces its bag if that is short, and otherwise queues it.
// 2. The whole block reduces each queued bag, and joins its warps through shared memory.
// Neighbouring bags go to different blocks, as long ones often lie side by side.

#include "gpu/ragged/few_bags.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/ragged/segment_partial.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kRowsInFlight = 4;
// A narrow tile leaves more lanes to share the rows of a long bag.
constexpr int kMaxColumnShift = 3;
// A bag is short if it has up to this many rows for each lane of a group.
constexpr int kMaxRowsPerLane = 4 * kRowsInFlight;
// A block takes two rounds of loads for such a bag.
constexpr std::int64_t kMaxAverageRows = 2 * kRowsInFlight * (kThreads >> kMaxColumnShift);
// Few bags are spread over about a block for each multiprocessor, so that few wait in one queue.
constexpr std::int64_t kMinBlocks = 128;
constexpr int kWarps = kThreads / kLogicalWarp;

struct BagTiling {
  int column_shift, row_shift;  // The logarithms of a group's lanes along and down.
  math::Divider<std::uint32_t> tiles;
  unsigned blocks_per_tile;
};

template <class T, class Reducer>
__global__ void __launch_bounds__(kThreads, kMinSegmentBlocks)
    ReduceFewBagsKernel(const base::SegmentLayout layout, const base::SegmentLayout::Data data,
                        const Reducer reducer, const BagTiling tiling, const FaultSink faults) {
  using Own = LaneColumns<PackSize(sizeof(T)), true>;
  using Partial = SegmentPartial<T, Reducer, Own, kRowsInFlight>;
  constexpr int kTileColumns = Own::kSize << kMaxColumnShift;
  __shared__ typename Reducer::Total warp_totals[kWarps * kTileColumns];
  __shared__ std::int64_t warp_sizes[kWarps];
  __shared__ unsigned queue[kThreads];
  __shared__ int num_queued;
  const auto [block, tile] = tiling.tiles.Divide(blockIdx.x);
  const Own own(tile, tiling.column_shift, layout.width);
  const unsigned column_lane = threadIdx.x & ((1U << tiling.column_shift) - 1);
  const T* const table =
      static_cast<const T*>(data.table) +
      (own.Has(0) && layout.table_rows > 0 ? own.first * layout.column_stride : 0);
  if (threadIdx.x == 0) num_queued = 0;
  __syncthreads();
  GridDependencySync();

  // Turn -1 is phase 1. One loop serves both phases, which keeps the code short.
#pragma unroll 1
  for (int turn = -1; turn < 0 || turn < num_queued; ++turn) {
    const bool is_shared = turn >= 0;
    const int lanes = is_shared ? kThreads >> tiling.column_shift : 1 << tiling.row_shift;
    const int lane = static_cast<int>(threadIdx.x >> tiling.column_shift) & (lanes - 1);
    const unsigned group = threadIdx.x >> (tiling.column_shift + tiling.row_shift);
    const unsigned bag = is_shared ? queue[turn] : group * tiling.blocks_per_tile + block;
    base::Segments::Range rows{0, 0};
    if (bag < layout.count) rows = CheckedRows(data.segments, 0, bag, faults);
    const auto length = static_cast<int>(rows.end - rows.begin);
    const bool is_queued = !is_shared && length > kMaxRowsPerLane * lanes;
    if (is_queued && lane == 0 && column_lane == 0) queue[atomicAdd(&num_queued, 1)] = bag;

    Partial partial(reducer, lane, lanes, own);
    partial.AddIndexedRows(layout, data, table, rows.begin, is_queued ? 0 : length, faults);
    std::int64_t size = partial.Join(layout.padding >= 0, length);
    if (is_shared) {
      const int warp_lanes = kLogicalWarp >> tiling.column_shift;
      if (lane % warp_lanes == 0)
        partial.WriteNode(warp_totals + WarpId() * kTileColumns + column_lane);
      if (LaneId() == 0) warp_sizes[WarpId()] = size;
      __syncthreads();
      partial = Partial(reducer, lane % warp_lanes, warp_lanes, own);
      partial.AddNodes(layout, warp_totals + column_lane, kTileColumns, warp_sizes, 0, kWarps);
      size = partial.Join(layout.padding >= 0, length);
    }
    if (bag < layout.count && !is_queued && lane == 0) partial.WriteResult(layout, data, bag, size);
    __syncthreads();
  }
}

}  // namespace

bool AreFewBags(const base::SegmentLayout& layout) {
  const std::int64_t rows = std::max(layout.length, layout.count);
  return layout.has_indices && core::IsSmallCall(rows) && core::IsSmallCall(rows * layout.width) &&
         layout.length <= kMaxAverageRows * layout.count;
}

void ReduceFewBags(const core::Context& context, const base::SegmentLayout& layout,
                   const base::SegmentLayout::Data& data) {
  const std::int64_t width = math::CeilDiv(layout.width, PackSize(ElementSize(layout.dtype)));
  const int column_shift = std::min(CeilLog2(width), kMaxColumnShift);
  const std::int64_t tiles = std::max<std::int64_t>(math::CeilDiv(width, 1 << column_shift), 1);
  // A lane has all its rows of a bag of twice the average in flight at once, if the warp has lanes
  // enough.
  const std::int64_t average = layout.length / layout.count;
  const int row_shift = std::min(CeilLog2(math::CeilDiv(2 * average, kRowsInFlight)),
                                 std::countr_zero(kLogicalWarp) - column_shift);
  // Where most bags are long, each has a block to itself.
  const std::int64_t bags_per_block =
      2 * average > kMaxRowsPerLane << row_shift ? 1 : kThreads >> (column_shift + row_shift);
  const std::int64_t blocks = std::max(math::CeilDiv(layout.count, bags_per_block),
                                       std::min(layout.count, kMinBlocks / tiles));
  const BagTiling tiling{column_shift, row_shift, math::Divider<std::uint32_t>(tiles),
                         static_cast<unsigned>(blocks)};
  VisitSegmentReducer(layout, [&]<class T, class Reducer>(T, const Reducer& reducer) {
    if constexpr (!std::is_same_v<Reducer, math::SegmentProduct<decltype(math::Widen(T{}))>>) {
      Launch(context, ReduceFewBagsKernel<T, Reducer>, WithPdl({blocks * tiles}), layout, data,
             reducer, tiling, SinkFor(context));
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
