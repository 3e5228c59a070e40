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

template <class Key>
struct Vote {
  __device__ static Vote None() { return {0, ~Key{0}, ~0U}; }

  __device__ void Consider(const Vote& other) {
    if (other.count != count ? other.count > count
        : other.key != key   ? other.key < key
                             : other.column < column)
      *this = other;
  }

  Long count;
  Key key;
  unsigned column;
};

// The best of the votes of the threads `row`, `row + rows`, ..., for the threads below `rows`.
template <class Key>
__device__ Vote<Key> Elect(Vote<Key> vote, unsigned rows) {
  __shared__ Vote<Key> votes[kThreads];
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

  static constexpr unsigned PitchOf(unsigned length) { return length | 1; }
  static constexpr std::size_t Bytes(unsigned rows, unsigned length) {
    return std::size_t{rows} * PitchOf(length) * (sizeof(Key) + 3 * sizeof(unsigned));
  }

  __device__ Poll(unsigned rows, unsigned length)
      : rows_(rows),
        length_(length),
        pitch_(PitchOf(length)),
        keys_(static_cast<Key*>(DynamicSharedMemory())),
        counts_(reinterpret_cast<unsigned*>(keys_ + rows * pitch_)),
        slots_(counts_ + rows * pitch_) {
    for (unsigned i = threadIdx.x; i < 3 * rows * pitch_; i += kThreads) counts_[i] = 0;
  }

  __device__ Key& key(unsigned row, unsigned column) const { return keys_[row * pitch_ + column]; }

  // Counts the first `filled` rows, and calls `visit(key, column, count, is_leader)` for this
  // thread's elements. One element of each key leads. A NaN has a count of 0.
  template <class Visit>
  __device__ __forceinline__ void Run(unsigned filled, const OrderOf<Word>& order,
                                      const Visit& visit) const {
    const unsigned row = threadIdx.x & (rows_ - 1);
    const unsigned first = row < filled ? threadIdx.x / rows_ : length_;
    const unsigned stride = kThreads / rows_;
    const Key* const keys = keys_ + row * pitch_;
    unsigned* const counts = counts_ + row * pitch_;
    __syncthreads();
    for (unsigned column = first; column < length_; column += stride) {
      if (order.IsNan(keys[column])) continue;
      const unsigned leader = Leader(row, keys, column);
      atomicAdd(&counts[leader], 1U);
      if (leader != column) counts[column] = kFollows | leader;
    }
    __syncthreads();
    for (unsigned column = first; column < length_; column += stride) {
      const unsigned entry = counts[column];
      visit(keys[column], column, entry < kFollows ? entry : counts[entry - kFollows],
            entry < kFollows);
    }
  }

 private:
  static constexpr unsigned kFollows = 1U << 31;

  // A slot holds one more than the column of the first element that came to it.
  __device__ unsigned Leader(unsigned row, const Key* keys, unsigned column) const {
    const unsigned size = 2 * length_;
    const auto hash = static_cast<unsigned>(Hash(keys[column]) >> (8 * sizeof(Key) - 16));
    for (unsigned slot = hash * size >> 16;; slot = slot + 1 < size ? slot + 1 : 0) {
      unsigned* const place = &slots_[slot * rows_ + row];
      unsigned holder = LoadFresh(place);
      if (holder == 0) holder = atomicCAS(place, 0U, column + 1);
      if (holder == 0) return column;
      if (keys[holder - 1] == keys[column]) return holder - 1;
    }
  }

  unsigned rows_, length_, pitch_;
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
  tile.Load(
      [&](unsigned row, unsigned column, Word bits) { poll.key(row, column) = order.Key(bits); });
  auto vote = Vote<Key>::None();
  poll.Run(tile.count(), order, [&](Key key, unsigned column, unsigned count, bool) {
    vote.Consider({count, key, column});
  });
  vote = Elect(vote, shape.rows);
  if (threadIdx.x < tile.count())
    tile.Put(threadIdx.x, 0, tile.Input(threadIdx.x, vote.column), vote.column);
}

// The hash tables of long rows. Zero marks an empty slot, so the key 0 has the last to itself.
template <class Key>
struct Tables {
  // Returns the key's count with these. Whoever adds last sees the total.
  __device__ Long Add(std::int64_t row, Key key, unsigned count) const {
    const Long base = static_cast<Long>(row) * (size + 1);
    Long slot = size;
    if (key != 0) {
      slot = static_cast<Long>(static_cast<__uint128_t>(Hash(Long{key})) * size >> 64);
      for (;; slot = slot + 1 < size ? slot + 1 : 0) {
        const Key holder = atomicCAS(&keys[base + slot], Key{0}, key);
        if (holder == 0 || holder == key) break;
      }
    }
    if (has_long_counts)
      return atomicAdd(static_cast<Long*>(counts) + base + slot, Long{count}) + count;
    return atomicAdd(static_cast<unsigned*>(counts) + base + slot, count) + count;
  }

  Key* keys;
  void* counts;
  Long size;
  bool has_long_counts;
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    PollTiles(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const std::int64_t tiles, const Tables<KeyOf<Word>> tables,
              Vote<KeyOf<Word>>* votes) {
  using Key = KeyOf<Word>;
  const std::int64_t index = rows.Block() / tiles;
  const std::int64_t begin = rows.Block() % tiles * kModeTile;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const auto length = static_cast<unsigned>(std::min(std::int64_t{kModeTile}, row.length - begin));
  Word bits[kModeTile / kThreads];
#pragma unroll
  for (unsigned i = 0; i < kModeTile / kThreads; ++i)
    bits[i] = row[begin + std::min(threadIdx.x + i * kThreads, length - 1)];
  const Poll<Word> poll(1, length);
#pragma unroll
  for (unsigned i = 0; i < kModeTile / kThreads; ++i) {
    if (threadIdx.x + i * kThreads < length)
      poll.key(0, threadIdx.x + i * kThreads) = order.Key(bits[i]);
  }
  auto vote = Vote<Key>::None();
  poll.Run(1, order, [&](Key key, unsigned, unsigned count, bool is_leader) {
    if (is_leader) vote.Consider({count > 0 ? tables.Add(index, key, count) : 0, key, 0});
  });
  vote = Elect(vote, 1);
  if (threadIdx.x == 0) votes[rows.Block()] = vote;
}

template <class Key>
__global__ void __launch_bounds__(kThreads)
    ElectAmongTiles(const Vote<Key>* votes, const std::int64_t tiles, Finding<Key>* findings) {
  auto vote = Vote<Key>::None();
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
    const auto votes = workspace.Reserve<Vote<Key>>(rows.count * tiles);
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
