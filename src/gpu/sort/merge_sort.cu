// Rows of a few tiles, in two kernels, where each pass of Onesweep would mostly wait. Blocks sort
// the tiles in shared memory. An element's place is then the number of those that go before it in
// all tiles of its row, which binary searches find. Neighbouring threads have neighbouring keys, so
// they probe the same cache lines.

#include <bit>

#include "gpu/sort/digits.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 512;

// The sorted tiles of all rows. The last of each row is filled up with the last key.
template <class Word>
struct SortedTiles {
  Word* keys;
  Word* elements;  // Only those that their key does not tell.
  std::uint16_t* slots;
  math::Divider<unsigned> of_row;
  math::Divider<unsigned> size;
};

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    SortTiles(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const SortedTiles<Word> tiles, const typename BlockSort<Word>::Shape shape) {
  GridDependencySync();
  const auto [row, tile] = tiles.of_row.Divide(blockIdx.x);
  const unsigned size = tiles.size.divisor();
  const unsigned count = std::min(size, static_cast<unsigned>(rows.length) - tile * size);
  const Word* const input = rows.Input<Word>(data, rows.StartsOf(row)).data + tile * size;
  const BlockSort<Word> sort(DynamicSharedMemory(), shape);
#pragma unroll 8
  for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
    sort.keys()[slot] = static_cast<Word>(order.Key(input[slot]));
  sort.Run(count);
  for (unsigned place = threadIdx.x; place < size; place += blockDim.x) {
    const unsigned to = blockIdx.x * size + place;
    auto key = static_cast<Word>(kLastKey<Word>);
    if (place < count) {
      const std::uint16_t slot = sort.sorted()[place];
      key = sort.keys()[slot];
      tiles.slots[to] = slot;
      if (!order.IsExact(key)) tiles.elements[to] = input[slot];
    }
    tiles.keys[to] = key;
  }
}

// Counts what goes before `key` of tile `own` in the other tiles from `first` on, `kAtOnce` of them
// at most, whose searches overlap. Ties go before it only in earlier tiles.
template <unsigned kAtOnce, class Word>
__device__ __forceinline__ unsigned CountBefore(const SortedTiles<Word>& tiles, unsigned row,
                                                unsigned own, KeyOf<Word> key, unsigned first) {
  const unsigned others = tiles.of_row.divisor() - 1;
  const unsigned size = tiles.size.divisor();
  const auto start = [&](unsigned i) {
    const unsigned other = std::min(first + i, others - 1);
    return (row * tiles.of_row.divisor() + other + (other < own ? 0 : 1)) * size;
  };
  unsigned at[kAtOnce];
  KeyOf<Word> highest[kAtOnce];
#pragma unroll
  for (unsigned i = 0; i < kAtOnce; ++i) {
    at[i] = start(i);
    highest[i] = key - (first + i < own ? 0 : 1);
  }
  for (unsigned left = size; left > 0; left /= 2) {
    KeyOf<Word> probes[kAtOnce];
#pragma unroll
    for (unsigned i = 0; i < kAtOnce; ++i) probes[i] = tiles.keys[at[i] + (left - 1) / 2];
#pragma unroll
    for (unsigned i = 0; i < kAtOnce; ++i) at[i] += probes[i] <= highest[i] ? (left + 1) / 2 : 0;
  }
  unsigned count = 0;
#pragma unroll
  for (unsigned i = 0; i < kAtOnce; ++i)
    count += first + i < (key == 0 ? own : others) ? at[i] - start(i) : 0;
  return count;
}

// Unless it may use many registers, ptxas waits for each probe before it makes the next.
template <class Word>
__global__ void __launch_bounds__(kThreads, 4)
    MergeTiles(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
               const SortedTiles<Word> tiles) {
  GridDependencySync();
  const unsigned from = blockIdx.x * kThreads + threadIdx.x;
  const auto [number, place_in_tile] = tiles.size.Divide(from);
  const auto [row, tile] = tiles.of_row.Divide(number);
  const unsigned begin = tile * tiles.size.divisor();
  if (row >= rows.count || begin + place_in_tile >= rows.length) return;
  const Word key = tiles.keys[from];
  const unsigned index = begin + tiles.slots[from];
  const unsigned others = tiles.of_row.divisor() - 1;
  unsigned place = place_in_tile;
  unsigned done = 0;
  for (; done + 4 < others; done += 8) place += CountBefore<8>(tiles, row, tile, key, done);
  for (; done < others; done += 2) place += CountBefore<2>(tiles, row, tile, key, done);
  rows.Put(data, rows.StartsOf(row), place,
           order.IsExact(key) ? order.Bits(key) : tiles.elements[from], index);
}

}  // namespace

Method SortMergedRows(const SortProblem& ranking, core::Workspace& workspace) {
  const Rows rows(ranking);
  const std::int64_t tile_count = math::CeilDiv(rows.length, kMergedTile);
  const auto size = static_cast<unsigned>(math::CeilDiv(rows.length, tile_count));
  const std::int64_t blocks = rows.count * tile_count;
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    // Few tiles are done sooner by more threads.
    const unsigned threads = blocks * kMaxBlockThreads <= kBusyThreads / 2
                                 ? kMaxBlockThreads
                                 : std::bit_ceil(math::CeilDiv(size, BlockSort<Word>::kMaxItems));
    const typename BlockSort<Word>::Shape shape{
        static_cast<unsigned>(std::countr_zero(threads / kLogicalWarp)),
        math::CeilDiv(size, threads) * threads};
    const auto keys = workspace.Reserve<Word>(blocks * size);
    const auto elements = workspace.Reserve<Word>(blocks * size);
    const auto slots = workspace.Reserve<std::uint16_t>(blocks * size);
    return
        [=, of_row = math::Divider<unsigned>(tile_count), by_size = math::Divider<unsigned>(size)](
            const core::Context& context, const Data& data) {
          const SortedTiles<Word> tiles{keys.In(context), elements.In(context), slots.In(context),
                                        of_row, by_size};
          Launch(context, SortTiles<Word>,
                 {blocks, threads, BlockSort<Word>::Bytes(threads, shape.pitch)}, rows, data, order,
                 tiles, shape);
          Launch(context, MergeTiles<Word>, WithPdl({math::CeilDiv(blocks * size, kThreads)}), rows,
                 data, order, tiles);
        };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
