// Rows that fit in shared memory: one read, a radix sort there, and one write.

#include <bit>

#include "gpu/sort/digits.cuh"
#include "gpu/sort/tile.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 512;
constexpr unsigned kMinBlockThreads = 128;

// Between rows, so that a column of the tile lies in several banks.
constexpr unsigned kGap = 4;

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    SortBlock(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const TileShape shape,
              const OrderOf<Word> order, const typename BlockSort<Word>::Shape layout) {
  const Tile<Word, kMaxBlockThreads / kLogicalWarp> tile(rows, data, shape);
  const BlockSort<Word> sort(DynamicSharedMemory(), layout);
  Word* const slots = sort.keys();
  // Keys lose the sign of zero and the bits of NaN. A tile that has such elements is read again.
  __shared__ unsigned is_lossy;
  if (threadIdx.x == 0) is_lossy = 0;
  bool is_exact = true;
  tile.Load([&](unsigned row, unsigned column, Word bits) {
    const auto key = static_cast<Word>(order.Key(bits));
    slots[row * layout.pitch + column] = key;
    is_exact &= order.IsExact(key);
  });
  __syncthreads();
  if (OwnWarpBits(Ballot(!is_exact)) != 0 && LaneId() == 0 && data.values != nullptr)
    atomicOr(&is_lossy, 1U);
  sort.Run(static_cast<unsigned>(rows.length));
  const bool reloads = is_lossy != 0;
  if (reloads) {
    tile.Load([&](unsigned row, unsigned column, Word bits) {
      slots[row * layout.pitch + column] = bits;
    });
    __syncthreads();
  }
  tile.ForEachOutput([&](unsigned row, unsigned column) {
    const unsigned slot = sort.sorted()[row * layout.pitch + column];
    tile.Put(row, column, reloads ? slots[slot] : order.Bits(slots[slot]),
             slot - row * layout.pitch);
  });
}

}  // namespace

Method SortBlockRows(const SortProblem& ranking, std::int64_t count) {
  const Rows rows(ranking);
  const auto length = static_cast<unsigned>(rows.length);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    const auto most_threads =
        static_cast<unsigned>(BlockSortCapacity(ranking.dtype)) / BlockSort<Word>::kMaxItems;
    unsigned row_threads = std::bit_ceil(math::CeilDiv(length, BlockSort<Word>::kMaxItems));
    // Few rows are done sooner by more threads.
    while (row_threads < most_threads && 4 * row_threads < length &&
           4 * row_threads * rows.count < kBusyThreads)
      row_threads *= 2;
    const unsigned threads = std::clamp(
        IsAcross(ranking) ? std::max(kRowsAcross * row_threads, kThreads) : kMinBlockThreads,
        row_threads, most_threads);
    const TileShape shape(ranking, threads / row_threads, count);
    const typename BlockSort<Word>::Shape layout{
        static_cast<unsigned>(std::countr_zero(row_threads / kLogicalWarp)),
        math::CeilDiv(length, row_threads) * row_threads + kGap};
    const Grid grid{math::CeilDiv(rows.count, shape.rows), threads,
                    BlockSort<Word>::Bytes(threads, shape.rows * layout.pitch)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, SortBlock<Word>, grid, rows, data, shape, order, layout);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
