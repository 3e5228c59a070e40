// `mode` by hash tables in shared memory, for rows of up to 2048 elements. A block takes a power of
// two of rows, and neighbouring threads work on different rows, so that their atomics seldom
// collide. It loads the keys, counts them in one open-addressing table for each row, and reduces to
// each row's most frequent key. The order of the atomics decides which element represents a key,
// but no count, so the result is deterministic.

#include <algorithm>
#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/select/algorithms.h"
#include "gpu/select/key_count.cuh"
#include "gpu/select/tuning.h"
#include "gpu/sort/row_tile.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The keys of a block's rows, a count for each element, and for each row a table with twice as many
// slots as elements. The tables are interleaved: slot s of row r is `slots_[s * rows + r]`.
template <class Word>
class SmemHashTables {
 public:
  using Key = KeyOf<Word>;

  static constexpr std::size_t Bytes(unsigned rows, unsigned length) {
    return SizeOf(rows, length) * (sizeof(Key) + 3 * sizeof(unsigned));
  }

  __device__ SmemHashTables(unsigned rows, unsigned length)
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

  // Counts the keys. The first element to insert a key represents it and holds its count; the
  // others store a link to that element. It begins and ends with a barrier.
  __device__ __forceinline__ void Count(const OrderOf<Word>& order, unsigned seed) const {
    __syncthreads();
    ForEach([&](unsigned position, unsigned) {
      if (order.IsNan(keys_[position])) return;
      const unsigned representative = FindOrInsert(position, seed);
      atomicAdd(&counts_[representative], 1U);
      if (representative != position) counts_[position] = kIsLink | representative;
    });
    __syncthreads();
  }

  // How often this element's key occurs in its row. A NaN equals nothing, and counts 0.
  __device__ unsigned CountOf(unsigned position) const {
    return counts_[counts_[position] < kIsLink ? position : counts_[position] - kIsLink];
  }

 private:
  static constexpr unsigned kIsLink = 1U << 31;

  static constexpr unsigned SizeOf(unsigned rows, unsigned length) {
    return math::CeilDiv(rows * (length | 1), 4) * 4;
  }

  // Returns the position of the element that represents this one's key. A slot holds that position
  // plus one, or 0 while it is empty.
  __device__ unsigned FindOrInsert(unsigned position, unsigned seed) const {
    const Key key = keys_[position];
    const unsigned size = 2 * length_;
    const auto slot_of = [size](Key probe) {
      return static_cast<unsigned>(probe >> (8 * sizeof(Key) - 16)) * size >> 16;
    };
    math::Probes<Key> probes(key, seed);
    unsigned* const slots = slots_ + (threadIdx.x & (rows_ - 1));
    for (unsigned slot = slot_of(probes.First());; slot = slot_of(probes.Next())) {
      // Where lanes of a warp share a row, a plain load first avoids contended atomics. On an H200,
      // rows of two distinct keys take 12% longer without it.
      unsigned occupant = rows_ < kLogicalWarp ? LoadRelaxed(&slots[slot * rows_]) : 0;
      if (occupant == 0) occupant = atomicCAS(&slots[slot * rows_], 0U, position + 1);
      if (occupant == 0) return position;
      if (keys_[occupant - 1] == key) return occupant - 1;
    }
  }

  unsigned rows_, length_;
  Key* keys_;
  unsigned* counts_;
  unsigned* slots_;
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    ModeSmemHash(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                 const RowTileShape shape, const OrderOf<Word> order, const unsigned seed) {
  using Key = KeyOf<Word>;
  const RowTile<Word, kThreads> tile(rows, data, shape);
  const SmemHashTables<Word> tables(shape.rows, static_cast<unsigned>(rows.length));
  tile.template Load<4>([&](unsigned row, unsigned column, Word bits) {
    tables.key(tables.Position(row, column)) = order.Key(bits);
  });
  tables.Count(order, seed);
  auto best = KeyCount<Key, unsigned>::None();
  tables.ForEach([&](unsigned position, unsigned column) {
    best.KeepBetter({tables.key(position), tables.CountOf(position), column});
  });
  best = BlockArgMax<kThreads>(best, shape.rows);
  if (tile.IsValid(threadIdx.x))
    tile.Store(threadIdx.x, 0, tile.Input(threadIdx.x, best.column), best.column);
}

}  // namespace

SortMethod PlanModeSmemHash(const SortProblem& problem) {
  const DeviceRows rows(problem);
  const auto length = static_cast<unsigned>(rows.length);
  // Few rows are spread over more blocks, down to one element for each thread.
  const std::int64_t target_blocks = math::CeilDiv(select_tuning::TargetThreads(), kThreads);
  const auto wanted = std::max<std::int64_t>(rows.count / target_blocks, kThreads / length);
  const std::int64_t max_rows = std::min<std::int64_t>(kMaxModeSmemKeys / length, kThreads);
  const RowTileShape shape(
      problem, std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 1, max_rows))),
      1);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    const Grid grid{math::CeilDiv(rows.count, shape.rows), kThreads,
                    SmemHashTables<Word>::Bytes(shape.rows, length)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, ModeSmemHash<Word>, grid, rows, data, shape, order, core::HashSeed());
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
