// The most frequent value of short rows, by hashing instead of sorting: a block counts a tile of
// rows in shared memory. The order of the atomics decides which element stands for a key, but no
// count, and so nothing in the result.

#include <algorithm>
#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/select/mode_counts.cuh"
#include "gpu/sort/tile.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The keys of a power of two of rows in shared memory. Neighbouring threads work on different
// rows, so that they seldom meet in a slot.
template <class Word>
class Poll {
 public:
  using Key = KeyOf<Word>;

  static constexpr std::size_t Bytes(unsigned rows, unsigned length) {
    return SizeOf(rows, length) * (sizeof(Key) + 3 * sizeof(unsigned));
  }

  __device__ Poll(unsigned rows, unsigned length)
      : rows_(rows),
        length_(length),
        keys_(static_cast<Key*>(DynamicSharedMemory())),
        counts_(reinterpret_cast<unsigned*>(keys_ + SizeOf(rows, length))),
        slots_(counts_ + SizeOf(rows, length)) {
    for (unsigned i = threadIdx.x; i < 3 * SizeOf(rows, length) / 4; i += kThreads)
      reinterpret_cast<uint4*>(counts_)[i] = uint4{0, 0, 0, 0};
  }

  // Rows lie an odd number of elements apart, and so in different banks.
  __device__ unsigned Position(unsigned row, unsigned column) const {
    return row * (length_ | 1) + column;
  }
  __device__ Key& key(unsigned position) const { return keys_[position]; }

  // Calls `visit(position, column)` for this thread's elements, which are all of one row.
  template <class Visit>
  __device__ __forceinline__ void ForEach(const Visit& visit) const {
    const unsigned log_rows = __popc(rows_ - 1);
    for (unsigned column = threadIdx.x >> log_rows; column < length_;
         column += kThreads >> log_rows)
      visit(Position(threadIdx.x & (rows_ - 1), column), column);
  }

  // It begins and ends with a barrier. One element of each key leads, and keeps the count.
  __device__ __forceinline__ void Count(const OrderOf<Word>& order, unsigned seed) const {
    __syncthreads();
    ForEach([&](unsigned position, unsigned) {
      if (order.IsNan(keys_[position])) return;
      const unsigned leader = Leader(position, seed);
      atomicAdd(&counts_[leader], 1U);
      if (leader != position) counts_[position] = kFollows | leader;
    });
    __syncthreads();
  }

  // That of a NaN is 0.
  __device__ unsigned CountOf(unsigned position) const {
    return counts_[counts_[position] < kFollows ? position : counts_[position] - kFollows];
  }

 private:
  static constexpr unsigned kFollows = 1U << 31;

  static constexpr unsigned SizeOf(unsigned rows, unsigned length) {
    return math::CeilDiv(rows * (length | 1), 4) * 4;
  }

  // A slot holds one more than the position of the first element that came to it.
  __device__ unsigned Leader(unsigned position, unsigned seed) const {
    const Key key = keys_[position];
    const unsigned size = 2 * length_;
    const auto slot_of = [size](Key probe) {
      return static_cast<unsigned>(probe >> (8 * sizeof(Key) - 16)) * size >> 16;
    };
    math::Probes<Key> probes(key, seed);
    unsigned* const slots = slots_ + (threadIdx.x & (rows_ - 1));
    for (unsigned slot = slot_of(probes.First());; slot = slot_of(probes.Next())) {
      unsigned holder = rows_ < kLogicalWarp ? LoadRelaxed(&slots[slot * rows_]) : 0;
      if (holder == 0) holder = atomicCAS(&slots[slot * rows_], 0U, position + 1);
      if (holder == 0) return position;
      if (keys_[holder - 1] == key) return holder - 1;
    }
  }

  unsigned rows_, length_;
  Key* keys_;
  unsigned* counts_;
  unsigned* slots_;
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    PollRows(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const TileShape shape,
             const OrderOf<Word> order, const unsigned seed) {
  using Key = KeyOf<Word>;
  const Tile<Word, kThreads> tile(rows, data, shape);
  const Poll<Word> poll(shape.rows, static_cast<unsigned>(rows.length));
  tile.template Load<4>([&](unsigned row, unsigned column, Word bits) {
    poll.key(poll.Position(row, column)) = order.Key(bits);
  });
  poll.Count(order, seed);
  auto vote = Vote<Key, unsigned>::None();
  poll.ForEach([&](unsigned position, unsigned column) {
    vote.Consider({poll.key(position), poll.CountOf(position), column});
  });
  vote = Elect<kThreads>(vote, shape.rows);
  if (tile.Has(threadIdx.x))
    tile.Put(threadIdx.x, 0, tile.Input(threadIdx.x, vote.column), vote.column);
}

}  // namespace

Method ModeOfTileRows(const SortProblem& ranking) {
  const Rows rows(ranking);
  const auto length = static_cast<unsigned>(rows.length);
  // Few rows are spread over more blocks, down to an element for each thread.
  constexpr std::int64_t kBusyBlocks = 512;
  const auto wanted = std::max<std::int64_t>(rows.count / kBusyBlocks, kThreads / length);
  const std::int64_t most = std::min<std::int64_t>(kModeTile / length, kThreads);
  const TileShape shape(
      ranking, std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 1, most))), 1);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    const Grid grid{math::CeilDiv(rows.count, shape.rows), kThreads,
                    Poll<Word>::Bytes(shape.rows, length)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, PollRows<Word>, grid, rows, data, shape, order, core::HashSeed());
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
