// The most frequent value, by hashing instead of sorting. A block counts a tile of keys in shared
// memory. For a long row it then adds its distinct keys to a table in the workspace. The order of
// the atomics decides which element stands for a key, but no count, and so nothing in the result.

#include <bit>

#include "gpu/sort/search.h"
#include "gpu/sort/tile.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

// Fibonacci hashing. The upper half is folded in first, as floats differ mostly there.
__device__ inline Long Hash(Long key) { return (key ^ key >> 32) * 0x9e3779b97f4a7c15; }
__device__ inline unsigned Hash(unsigned key) { return (key ^ key >> 16) * 0x9e3779b9; }

template <class Key, class Count>
struct Vote {
  __device__ static Vote None() { return {~Key{0}, 0, ~0U}; }

  __device__ void Consider(const Vote& other) {
    const bool is_first = (other.key < key) | ((other.key == key) & (other.column < column));
    if ((other.count > count) | ((other.count == count) & is_first)) *this = other;
  }

  Key key;
  Count count;
  unsigned column;
};

// The best of the votes of the threads `row`, `row + rows`, ..., for the threads below `rows`.
template <class Vote>
__device__ Vote Elect(Vote vote, unsigned rows) {
  __shared__ Vote votes[kThreads];
  for (unsigned half = kThreads / 2; half >= rows; half /= 2) {
    if (threadIdx.x - half < half) votes[threadIdx.x] = vote;
    __syncthreads();
    if (threadIdx.x < half) vote.Consider(votes[threadIdx.x + half]);
  }
  return vote;
}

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
  __device__ __forceinline__ void Count(const OrderOf<Word>& order) const {
    __syncthreads();
    ForEach([&](unsigned position, unsigned) {
      if (order.IsNan(keys_[position])) return;
      const unsigned leader = Leader(position);
      atomicAdd(&counts_[leader], 1U);
      if (leader != position) counts_[position] = kFollows | leader;
    });
    __syncthreads();
  }

  __device__ bool Leads(unsigned position) const { return counts_[position] < kFollows; }

  // That of a NaN is 0.
  __device__ unsigned CountOf(unsigned position) const {
    return counts_[Leads(position) ? position : counts_[position] - kFollows];
  }

 private:
  static constexpr unsigned kFollows = 1U << 31;

  static constexpr unsigned SizeOf(unsigned rows, unsigned length) {
    return math::CeilDiv(rows * (length | 1), 4) * 4;
  }

  // A slot holds one more than the position of the first element that came to it.
  __device__ unsigned Leader(unsigned position) const {
    const Key key = keys_[position];
    const unsigned size = 2 * length_;
    const auto hash = static_cast<unsigned>(Hash(key) >> (8 * sizeof(Key) - 16));
    unsigned* const slots = slots_ + (threadIdx.x & (rows_ - 1));
    for (unsigned slot = hash * size >> 16;; slot = slot + 1 < size ? slot + 1 : 0) {
      unsigned holder = rows_ < kTeam ? LoadFresh(&slots[slot * rows_]) : 0;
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
             const OrderOf<Word> order) {
  using Key = KeyOf<Word>;
  const Tile<Word, kThreads> tile(rows, data, shape);
  const Poll<Word> poll(shape.rows, static_cast<unsigned>(rows.length));
  tile.template Load<4>([&](unsigned row, unsigned column, Word bits) {
    poll.key(poll.Position(row, column)) = order.Key(bits);
  });
  poll.Count(order);
  auto vote = Vote<Key, unsigned>::None();
  poll.ForEach([&](unsigned position, unsigned column) {
    vote.Consider({poll.key(position), poll.CountOf(position), column});
  });
  vote = Elect(vote, shape.rows);
  if (tile.Has(threadIdx.x))
    tile.Put(threadIdx.x, 0, tile.Input(threadIdx.x, vote.column), vote.column);
}

// The hash tables of long rows. Zero marks an empty slot, so the key 0 has the last to itself.
template <class Key>
struct Tables {
  // Adds the counts of those `votes` that have one, and gives each its key's count so far. Whoever
  // adds last sees the total. All first tries are made before any answer is awaited.
  template <int kCount>
  __device__ __forceinline__ void Add(std::int64_t row, Vote<Key, Long> (&votes)[kCount]) const {
    const Long base = static_cast<Long>(row) * (size + 1);
    Long slots[kCount];
    Key holders[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Key key = votes[i].key;
      slots[i] = key != 0
                     ? static_cast<Long>(static_cast<__uint128_t>(Hash(Long{key})) * size >> 64)
                     : size;
      holders[i] = votes[i].count != 0 ? atomicCAS(&keys[base + slots[i]], Key{0}, key) : 0;
    }
    for (bool is_open = true; is_open;) {
      is_open = false;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (holders[i] == 0 || holders[i] == votes[i].key) continue;
        slots[i] = slots[i] + 1 < size ? slots[i] + 1 : 0;
        holders[i] = atomicCAS(&keys[base + slots[i]], Key{0}, votes[i].key);
        is_open = true;
      }
    }
    const auto add = [&]<class Count>(Count* totals) {
      Count before[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        before[i] = votes[i].count != 0
                        ? atomicAdd(&totals[base + slots[i]], static_cast<Count>(votes[i].count))
                        : 0;
#pragma unroll
      for (int i = 0; i < kCount; ++i) votes[i].count += before[i];
    };
    if (has_long_counts) return add(static_cast<Long*>(counts));
    add(static_cast<unsigned*>(counts));
  }

  Key* keys;
  void* counts;
  Long size;
  bool has_long_counts;
};

template <class Word>
__global__ void __launch_bounds__(kThreads, 4)
    PollTiles(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const std::int64_t tiles, const Tables<KeyOf<Word>> tables,
              Vote<KeyOf<Word>, Long>* votes) {
  using Key = KeyOf<Word>;
  const std::int64_t index = rows.Block() / tiles;
  const std::int64_t begin = rows.Block() % tiles * kModeTile;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const auto length = static_cast<unsigned>(std::min(std::int64_t{kModeTile}, row.length - begin));
  constexpr unsigned kItems = kModeTile / kThreads;
  Vote<Key, Long> mine[kItems];
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i)
    mine[i] = {order.Key(row[begin + std::min(threadIdx.x + i * kThreads, length - 1)]), 0, 0};
  const Poll<Word> poll(1, length);
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    if (threadIdx.x + i * kThreads < length) poll.key(threadIdx.x + i * kThreads) = mine[i].key;
  }
  poll.Count(order);
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    const unsigned position = threadIdx.x + i * kThreads;
    if (position < length && poll.Leads(position)) mine[i].count = poll.CountOf(position);
  }
  tables.Add(index, mine);
  auto vote = mine[0];
#pragma unroll
  for (unsigned i = 1; i < kItems; ++i) vote.Consider(mine[i]);
  vote = Elect(vote, 1);
  if (threadIdx.x == 0) votes[rows.Block()] = vote;
}

template <class Key>
__global__ void __launch_bounds__(kThreads)
    ElectAmongTiles(const Vote<Key, Long>* votes, const std::int64_t tiles,
                    Finding<Key>* findings) {
  auto vote = Vote<Key, Long>::None();
  for (std::int64_t tile = threadIdx.x; tile < tiles; tile += kThreads)
    vote.Consider(votes[blockIdx.x * tiles + tile]);
  vote = Elect(vote, 1);
  if (threadIdx.x == 0) findings[blockIdx.x] = {{0, vote.key, vote.key, 0, 0}, 0, 0};
}

}  // namespace

Method ModeOfTileRows(const Ranking& ranking) {
  const Rows rows(ranking);
  const auto length = static_cast<unsigned>(rows.length);
  const TileShape shape(ranking, std::bit_floor(std::min<unsigned>(kModeTile / length, kThreads)),
                        1);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    const Grid grid{math::CeilDiv(rows.count, shape.rows), kThreads,
                    Poll<Word>::Bytes(shape.rows, length)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, PollRows<Word>, grid, rows, data, shape, order);
    };
  });
}

Method ModeOfLongRows(const Ranking& ranking, core::Workspace& workspace) {
  const Rows rows(ranking);
  const std::int64_t tiles = math::CeilDiv(rows.length, kModeTile);
  const bool has_long_counts = !core::Fits32Bits(rows.length);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    using Key = KeyOf<Word>;
    const Long size = std::min<Long>(static_cast<Long>(rows.length), kLastKey<Word>) / 2 * 3;
    const std::int64_t slots =
        math::CeilDiv(rows.count * static_cast<std::int64_t>(size + 1), 2) * 2;
    const std::int64_t bytes =
        slots * static_cast<std::int64_t>(sizeof(Key) + (has_long_counts ? 8 : 4));
    const auto memory = workspace.Reserve<char>(bytes);
    const auto votes = workspace.Reserve<Vote<Key, Long>>(rows.count * tiles);
    const Search<Word> search(ranking, workspace);
    return [=](const core::Context& context, const Data& data) {
      Key* const keys = reinterpret_cast<Key*>(memory.In(context));
      ZeroBytes(context, keys, static_cast<std::size_t>(bytes));
      LaunchOverRows(context, PollTiles<Word>,
                     {rows.count * tiles, kThreads, Poll<Word>::Bytes(1, kModeTile)}, rows, data,
                     order, tiles, {keys, keys + slots, size, has_long_counts}, votes.In(context));
      Launch(context, ElectAmongTiles<Key>, {rows.count}, votes.In(context), tiles,
             search.findings(context));
      search.Find(context, data);
    };
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
