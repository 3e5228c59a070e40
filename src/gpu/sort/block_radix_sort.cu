// Block-wide LSD radix sort, for rows that fit in shared memory. It also serves `topk` where k is a
// large part of the row. A block takes one or more rows, each with a power of two of its warps. It
// loads their keys, sorts them with `BlockRadixSort`, and writes the first `count` of each row, so
// global memory is read once and written once.

#include <bit>

#include "gpu/sort/block_radix_sort.cuh"
#include "gpu/sort/row_tile.cuh"
#include "gpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 512;
constexpr unsigned kMinBlockThreads = 128;

// Unused slots between rows, so that a column of the tile lies in several banks.
constexpr unsigned kRowPadding = 4;

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    BlockRadixSortOrTopk(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                         const RowTileShape shape, const OrderOf<Word> order,
                         const typename BlockRadixSort<Word>::Shape layout) {
  const RowTile<Word, kMaxBlockThreads / kLogicalWarp> tile(rows, data, shape);
  const BlockRadixSort<Word> sort(DynamicSharedMemory(), layout);
  Word* const slots = sort.keys();
  // Values are rebuilt from their keys. A key loses the sign of zero and the payload of NaN, so a
  // tile that holds either is loaded again after the sort.
  __shared__ unsigned has_inexact_key;
  if (threadIdx.x == 0) has_inexact_key = 0;
  bool is_exact = true;
  tile.Load([&](unsigned row, unsigned column, Word bits) {
    const auto key = static_cast<Word>(order.Key(bits));
    slots[row * layout.pitch + column] = key;
    is_exact &= order.IsExact(key);
  });
  __syncthreads();
  if (OwnWarpBits(Ballot(!is_exact)) != 0 && LaneId() == 0 && data.values != nullptr)
    atomicOr(&has_inexact_key, 1U);
  sort.Run(static_cast<unsigned>(rows.length));
  const bool reloads = has_inexact_key != 0;
  if (reloads) {
    tile.Load([&](unsigned row, unsigned column, Word bits) {
      slots[row * layout.pitch + column] = bits;
    });
    __syncthreads();
  }
  tile.ForEachOutput([&](unsigned row, unsigned column) {
    const unsigned slot = sort.sorted()[row * layout.pitch + column];
    tile.Store(row, column, reloads ? slots[slot] : order.Bits(slots[slot]),
               slot - row * layout.pitch);
  });
}

}  // namespace

SortMethod PlanBlockRadixSort(const SortProblem& problem, std::int64_t count) {
  const DeviceRows rows(problem);
  const auto length = static_cast<unsigned>(rows.length);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    const auto max_threads = static_cast<unsigned>(BlockRadixSortCapacity(problem.dtype)) /
                             BlockRadixSort<Word>::kMaxItems;
    unsigned row_threads = std::bit_ceil(math::CeilDiv(length, BlockRadixSort<Word>::kMaxItems));
    while (row_threads < max_threads && sort_tuning::kMinBlockSortItems * row_threads < length &&
           row_threads * rows.count < sort_tuning::BlockSortThreads())
      row_threads *= 2;
    const unsigned threads = std::clamp(
        IsColumnar(problem) ? std::max(sort_tuning::kMinColumnsPerBlock * row_threads, kThreads)
                            : kMinBlockThreads,
        row_threads, max_threads);
    const RowTileShape shape(problem, threads / row_threads, count);
    const typename BlockRadixSort<Word>::Shape layout{
        static_cast<unsigned>(std::countr_zero(row_threads / kLogicalWarp)),
        math::CeilDiv(length, row_threads) * row_threads + kRowPadding};
    const Grid grid{math::CeilDiv(rows.count, shape.rows), threads,
                    BlockRadixSort<Word>::Bytes(threads, shape.rows * layout.pitch)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, BlockRadixSortOrTopk<Word>, grid, rows, data, shape, order, layout);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
