// Bitonic sort in registers, for rows of up to 256 elements. It also serves `topk`, `kthvalue` and
// `median` of such rows. Each row is padded to a power of two and belongs to 1 to 32 neighbouring
// lanes with eight items each, so a block takes 8 to 256 rows. The block loads its rows into shared
// memory, sorts (key, index) pairs with shuffles, and gathers the outputs by the sorted indices.
// The time does not depend on the data.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/sort/row_tile.cuh"
#include "gpu/sort/sorting_network.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kItems = 8;
constexpr unsigned kTileSize = kThreads * kItems;
static_assert(kMaxBitonicLength == kLogicalWarp * kItems);

// One unused slot after every 32 keeps the threads' runs of eight out of each other's banks.
constexpr unsigned Padded(unsigned slot) { return slot + slot / 32; }

// Merges the sorted items of each group of `lanes` neighbouring threads.
template <class Word>
__device__ __forceinline__ void MergeLanes(ThreadItems<Word>& items, unsigned lanes) {
  for (unsigned half = 1; half < lanes; half *= 2) {
    items.KeepMinOrMax((threadIdx.x & half) != 0, items.ShuffledXor(2 * half - 1).Reversed());
    for (unsigned distance = half / 2; distance > 0; distance /= 2)
      items.KeepMinOrMax((threadIdx.x & distance) != 0, items.ShuffledXor(distance));
    items.SortBitonic();
  }
}

// The first position in a sorted row that has the key that `query` asks for, by binary search.
template <class Order, class KeyAt>
__device__ unsigned FirstPositionOf(RankQuery query, unsigned length, const Order& order,
                                    const KeyAt& key_at) {
  const bool takes_nan = query.nans == NanPolicy::kPropagate && order.IsNan(key_at(length - 1));
  unsigned position = takes_nan ? length - 1 : static_cast<unsigned>(query.rank);
  const unsigned longest_step = 1U << (31 - __clz(static_cast<int>(length)));
  if (query.nans == NanPolicy::kIgnore) {
    // The median is at the last position p for which position 2p holds a number.
    position = 0;
    for (unsigned ahead = longest_step; ahead > 0; ahead /= 2) {
      const unsigned twice = 2 * (position + ahead);
      if (twice < length && !order.IsNan(key_at(twice))) position += ahead;
    }
  }
  const auto key = key_at(position);
  for (unsigned back = longest_step; back > 0; back /= 2) {
    if (back <= position && key_at(position - back) == key) position -= back;
  }
  return position;
}

// Writes the element at `query.rank` of each row, or the sorted rows if that rank is negative.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    BitonicSortOrTopk(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                      const RowTileShape shape, const OrderOf<Word> order, const unsigned lanes,
                      const RankQuery query) {
  __shared__ Word elements[Padded(kTileSize)];
  __shared__ std::uint8_t sources[kTileSize];  // The input column at each sorted position.
  const auto length = static_cast<unsigned>(rows.length);
  const unsigned pitch = lanes * kItems;
  const RowTile<Word, kThreads> tile(rows, data, shape);
  tile.Load([&](unsigned row, unsigned column, Word bits) {
    elements[Padded(row * pitch + column)] = bits;
  });
  __syncthreads();

  const unsigned first = threadIdx.x * kItems;
  ThreadItems<Word> items;
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    const unsigned column = (first & (pitch - 1)) + i;
    const KeyOf<Word> key = order.Key(elements[Padded(first) + i]);
    items.entries[i] = KeyIndex<Word>::Of(column < length ? key : kMaxKey<Word>, column);
  }
  items.Sort();
  MergeLanes(items, lanes);
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i)
    sources[first + i] = static_cast<std::uint8_t>(items.entries[i].index());
  __syncthreads();

  const auto element = [&](unsigned row, unsigned position) {
    return elements[Padded(row * pitch + sources[row * pitch + position])];
  };
  const auto store = [&](unsigned row, unsigned column, unsigned position) {
    tile.Store(row, column, element(row, position), sources[row * pitch + position]);
  };
  if (query.rank < 0) {
    tile.ForEachOutput([&](unsigned row, unsigned column) { store(row, column, column); });
  } else if (const unsigned row = threadIdx.x; tile.IsValid(row)) {
    store(row, 0, FirstPositionOf(query, length, order, [&](unsigned position) {
            return order.Key(element(row, position));
          }));
  }
}

SortMethod Plan(const SortProblem& problem, std::int64_t count, RankQuery query) {
  const unsigned lanes =
      std::bit_ceil(math::CeilDiv(static_cast<unsigned>(problem.rows.length), kItems));
  const DeviceRows rows(problem);
  const RowTileShape shape(problem, kThreads / lanes, count);
  const Grid grid{math::CeilDiv(rows.count, shape.rows)};
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, BitonicSortOrTopk<Word>, grid, rows, data, shape, order, lanes,
                     query);
    };
  });
}

}  // namespace

SortMethod PlanBitonicSort(const SortProblem& problem, std::int64_t count) {
  return Plan(problem, count, {-1, NanPolicy::kRankLast});
}

SortMethod PlanBitonicKth(const SortProblem& problem, RankQuery query) {
  return Plan(problem, 1, query);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
