// Multiway merge sort by ranking, for rows of a few tiles, where each pass of Onesweep would mostly
// wait for its launch and its look-back. It takes two kernels, whatever the key's width.
// 1. `MergeSortBlockSort`: each block sorts one tile in shared memory, into the workspace.
// 2. `MergeSortMerge`: each thread takes one element, and finds its final position by a binary
//    search in every other tile of its row. Neighbouring threads have neighbouring keys, so they
//    probe the same cache lines.

#include <bit>

#include "gpu/sort/block_radix_sort.cuh"
#include "gpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 512;

// The sorted tiles of all rows. The last tile of each row is padded with the largest key.
template <class Word>
struct SortedTiles {
  Word* keys;
  Word* elements;        // Written only where the key does not determine the element's bits.
  std::uint16_t* slots;  // Each key's position in its tile before the sort.
  math::Divider<unsigned> per_row;
  math::Divider<unsigned> size;
};

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    MergeSortBlockSort(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                       const OrderOf<Word> order, const SortedTiles<Word> tiles,
                       const typename BlockRadixSort<Word>::Shape shape) {
  GridDependencySync();
  const auto [row, tile] = tiles.per_row.Divide(blockIdx.x);
  const unsigned size = tiles.size.divisor();
  const unsigned count = std::min(size, static_cast<unsigned>(rows.length) - tile * size);
  const Word* const input = rows.Input<Word>(data, rows.StartsOf(row)).data + tile * size;
  const BlockRadixSort<Word> sort(DynamicSharedMemory(), shape);
#pragma unroll 8
  for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
    sort.keys()[slot] = static_cast<Word>(order.Key(input[slot]));
  sort.Run(count);
  for (unsigned position = threadIdx.x; position < size; position += blockDim.x) {
    const unsigned to = blockIdx.x * size + position;
    auto key = static_cast<Word>(kMaxKey<Word>);
    if (position < count) {
      const std::uint16_t slot = sort.sorted()[position];
      key = sort.keys()[slot];
      tiles.slots[to] = slot;
      if (!order.IsExact(key)) tiles.elements[to] = input[slot];
    }
    tiles.keys[to] = key;
  }
}

// Counts the keys that sort before `key`, of tile `own`, in up to `kSearches` of the row's other
// tiles, from number `first` of those on. The binary searches are interleaved to overlap their
// loads. Equal keys count only in earlier tiles, which makes the merge stable.
template <unsigned kSearches, class Word>
__device__ __forceinline__ unsigned CountBefore(const SortedTiles<Word>& tiles, unsigned row,
                                                unsigned own, KeyOf<Word> key, unsigned first) {
  const unsigned others = tiles.per_row.divisor() - 1;
  const unsigned size = tiles.size.divisor();
  const auto start = [&](unsigned i) {
    const unsigned other = std::min(first + i, others - 1);
    return (row * tiles.per_row.divisor() + other + (other < own ? 0 : 1)) * size;
  };
  unsigned at[kSearches];
  KeyOf<Word> highest[kSearches];
#pragma unroll
  for (unsigned i = 0; i < kSearches; ++i) {
    at[i] = start(i);
    highest[i] = key - (first + i < own ? 0 : 1);
  }
  for (unsigned left = size; left > 0; left /= 2) {
    KeyOf<Word> probes[kSearches];
#pragma unroll
    for (unsigned i = 0; i < kSearches; ++i) probes[i] = tiles.keys[at[i] + (left - 1) / 2];
#pragma unroll
    for (unsigned i = 0; i < kSearches; ++i) at[i] += probes[i] <= highest[i] ? (left + 1) / 2 : 0;
  }
  // Drop searches past the last tile, and for key 0 those in later tiles, where `key - 1` wrapped.
  unsigned count = 0;
#pragma unroll
  for (unsigned i = 0; i < kSearches; ++i)
    count += first + i < (key == 0 ? own : others) ? at[i] - start(i) : 0;
  return count;
}

// Asking for only 4 blocks per SM lets ptxas use enough registers to keep all probes in flight.
template <class Word>
__global__ void __launch_bounds__(kThreads, 4)
    MergeSortMerge(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                   const OrderOf<Word> order, const SortedTiles<Word> tiles) {
  GridDependencySync();
  const unsigned from = blockIdx.x * kThreads + threadIdx.x;
  const auto [number, position_in_tile] = tiles.size.Divide(from);
  const auto [row, tile] = tiles.per_row.Divide(number);
  const unsigned begin = tile * tiles.size.divisor();
  if (row >= rows.count || begin + position_in_tile >= rows.length) return;
  const Word key = tiles.keys[from];
  const unsigned index = begin + tiles.slots[from];
  const unsigned others = tiles.per_row.divisor() - 1;
  unsigned position = position_in_tile;
  unsigned done = 0;
  for (; done + 4 < others; done += 8) position += CountBefore<8>(tiles, row, tile, key, done);
  for (; done < others; done += 2) position += CountBefore<2>(tiles, row, tile, key, done);
  rows.Store(data, rows.StartsOf(row), position,
             order.IsExact(key) ? order.Bits(key) : tiles.elements[from], index);
}

}  // namespace

SortMethod PlanMergeSort(const SortProblem& problem, core::Workspace& workspace) {
  const DeviceRows rows(problem);
  const std::int64_t tile_count = math::CeilDiv(rows.length, kMaxMergeTile);
  const auto size = static_cast<unsigned>(math::CeilDiv(rows.length, tile_count));
  const std::int64_t blocks = rows.count * tile_count;
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    const unsigned threads =
        blocks * kMaxBlockThreads <= sort_tuning::MergeSortThreads()
            ? kMaxBlockThreads
            : std::bit_ceil(math::CeilDiv(size, BlockRadixSort<Word>::kMaxItems));
    const typename BlockRadixSort<Word>::Shape shape{
        static_cast<unsigned>(std::countr_zero(threads / kLogicalWarp)),
        math::CeilDiv(size, threads) * threads};
    const auto keys = workspace.Reserve<Word>(blocks * size);
    const auto elements = workspace.Reserve<Word>(blocks * size);
    const auto slots = workspace.Reserve<std::uint16_t>(blocks * size);
    return
        [=, per_row = math::Divider<unsigned>(tile_count), by_size = math::Divider<unsigned>(size)](
            const core::Context& context, const Data& data) {
          const SortedTiles<Word> tiles{keys.In(context), elements.In(context), slots.In(context),
                                        per_row, by_size};
          Launch(context, MergeSortBlockSort<Word>,
                 {blocks, threads, BlockRadixSort<Word>::Bytes(threads, shape.pitch)}, rows, data,
                 order, tiles, shape);
          Launch(context, MergeSortMerge<Word>, WithPdl({math::CeilDiv(blocks * size, kThreads)}),
                 rows, data, order, tiles);
        };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
