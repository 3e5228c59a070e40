// Rows of up to 256 elements: a block takes many, pads each to a power of two, and sorts it with a
// bitonic network over a few lanes of eight entries. The time does not depend on the data.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/sort/network.cuh"
#include "gpu/sort/tile.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kItems = 8;
constexpr unsigned kSlots = kThreads * kItems;
static_assert(kLongestShortRow == kLogicalWarp * kItems);

// Gaps keep the threads' runs of entries in different banks.
constexpr unsigned Spaced(unsigned slot) { return slot + slot / 32; }

// Merges the sorted entries of each `lanes` neighbours.
template <class Word>
__device__ __forceinline__ void MergeLanes(Octet<Word>& mine, unsigned lanes) {
  for (unsigned half = 1; half < lanes; half *= 2) {
    mine.Keep((threadIdx.x & half) != 0, mine.FromLane(2 * half - 1).Reversed());
    for (unsigned distance = half / 2; distance > 0; distance /= 2)
      mine.Keep((threadIdx.x & distance) != 0, mine.FromLane(distance));
    mine.SortBitonic();
  }
}

// The first place in a sorted row that has the key of `goal`.
template <class Order, class KeyAt>
__device__ unsigned PlaceOf(Goal goal, unsigned length, const Order& order, const KeyAt& key_at) {
  const bool takes_nan = goal.nans == Nans::kWin && order.IsNan(key_at(length - 1));
  unsigned place = takes_nan ? length - 1 : static_cast<unsigned>(goal.rank);
  const auto key = key_at(place);
  for (unsigned back = 1U << (31 - __clz(static_cast<int>(length))); back > 0; back /= 2) {
    if (back <= place && key_at(place - back) == key) place -= back;
  }
  return place;
}

// With a negative rank, it writes the sorted rows themselves.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    SortShort(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const TileShape shape,
              const OrderOf<Word> order, const unsigned lanes, const Goal goal) {
  __shared__ Word elements[Spaced(kSlots)];
  __shared__ std::uint8_t sources[kSlots];
  const auto length = static_cast<unsigned>(rows.length);
  const unsigned pitch = lanes * kItems;
  const Tile<Word, kThreads> tile(rows, data, shape);
  tile.Load([&](unsigned row, unsigned column, Word bits) {
    elements[Spaced(row * pitch + column)] = bits;
  });
  __syncthreads();

  const unsigned first = threadIdx.x * kItems;
  Octet<Word> mine;
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    const unsigned column = (first & (pitch - 1)) + i;
    const KeyOf<Word> key = order.Key(elements[Spaced(first) + i]);
    mine.entries[i] = Entry<Word>::Of(column < length ? key : kLastKey<Word>, column);
  }
  mine.Sort();
  MergeLanes(mine, lanes);
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i)
    sources[first + i] = static_cast<std::uint8_t>(mine.entries[i].index());
  __syncthreads();

  const auto element = [&](unsigned row, unsigned place) {
    return elements[Spaced(row * pitch + sources[row * pitch + place])];
  };
  const auto put = [&](unsigned row, unsigned column, unsigned place) {
    tile.Put(row, column, element(row, place), sources[row * pitch + place]);
  };
  if (goal.rank < 0) {
    tile.ForEachOutput([&](unsigned row, unsigned column) { put(row, column, column); });
  } else if (const unsigned row = threadIdx.x; tile.Has(row)) {
    put(row, 0, PlaceOf(goal, length, order, [&](unsigned place) {
          return order.Key(element(row, place));
        }));
  }
}

Method Plan(const SortProblem& ranking, std::int64_t count, Goal goal) {
  const unsigned lanes =
      std::bit_ceil(math::CeilDiv(static_cast<unsigned>(ranking.rows.length), kItems));
  const Rows rows(ranking);
  const TileShape shape(ranking, kThreads / lanes, count);
  const Grid grid{math::CeilDiv(rows.count, shape.rows)};
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, SortShort<Word>, grid, rows, data, shape, order, lanes, goal);
    };
  });
}

}  // namespace

Method SortShortRows(const SortProblem& ranking, std::int64_t count) {
  return Plan(ranking, count, {-1, Nans::kRankLast});
}

Method KthOfShortRows(const SortProblem& ranking, Goal goal) { return Plan(ranking, 1, goal); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
