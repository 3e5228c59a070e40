// The most frequent value of long rows, by hashing instead of sorting. Each row has a table of keys
// and counts in the workspace. A block counts in a small table in shared memory what fits there,
// and adds that at its end. Whoever adds to a key last sees its total, so no table is read again.

#include "gpu/sort/search.h"
#include "gpu/sort/votes.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

constexpr unsigned kNearSlots = 4096;
constexpr Long kNearProbes = 4;

// Open addressing. Zero marks an empty slot, so the key 0 has the one after the last to itself.
template <class Key, class Slot>
struct Table {
  struct Place {
    Slot slot;
    bool is_new;
  };

  // Where `key` is or now goes. After `probes` taken slots, it gives up with one beyond all.
  __device__ __forceinline__ Place Claim(Key key, Slot slot, Long probes) const {
    if (key == 0) return {size, false};
    for (; probes > 0; --probes, slot = slot + 1 < size ? slot + 1 : 0) {
      Key holder = peeks ? LoadFresh(&keys[slot]) : 0;
      if (holder == 0) holder = atomicCAS(&keys[slot], Key{0}, key);
      if (holder == 0 || holder == key) return {slot, holder == 0};
    }
    return {size + 1, false};
  }

  Key* keys;
  Slot size;
  bool peeks;  // Pays where most keys are there already.
};

// The tables of all rows. A claimed slot stands for a count of 1, which saves most additions where
// keys are distinct.
template <class Key>
struct FarTables {
  // Returns the key's count so far.
  __device__ __forceinline__ Long Add(std::int64_t row, Key key, unsigned count) const {
    const Long first = static_cast<Long>(row) * (size + 1);
    const auto start = static_cast<Long>(static_cast<__uint128_t>(Hash(Long{key})) * size >> 64);
    const auto [slot, is_new] = Table<Key, Long>{keys + first, size, false}.Claim(key, start, size);
    const unsigned more = count - (is_new ? 1 : 0);
    if (more == 0) return 1;
    const Long before = has_long_counts
                            ? atomicAdd(static_cast<Long*>(counts) + first + slot, Long{more})
                            : atomicAdd(static_cast<unsigned*>(counts) + first + slot, more);
    return before + more + (key != 0 ? 1 : 0);
  }

  Key* keys;
  void* counts;
  Long size;
  bool has_long_counts;
};

template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    CountKeys(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const unsigned chunks, const FarTables<KeyOf<Word>> far,
              Vote<KeyOf<Word>, Long>* votes) {
  using Key = KeyOf<Word>;
  JoinChain();
  const Table<Key, unsigned> near{static_cast<Key*>(DynamicSharedMemory()), kNearSlots, true};
  auto* const counts = reinterpret_cast<unsigned*>(near.keys + kNearSlots + 1);
  for (unsigned slot = threadIdx.x; slot <= kNearSlots; slot += kSearchThreads)
    near.keys[slot] = counts[slot] = 0;
  __syncthreads();

  const Share share(rows, chunks);
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(share.row));
  auto vote = Vote<Key, Long>::None();
  ForEachBatch(row, order, share, 0, [&](const Batch<Word>& batch, const auto&) {
    unsigned strangers = 0;
    batch.ForEach([&](Key key, int i) {
      const auto start = static_cast<unsigned>(Hash(key) / (~Key{0} / kNearSlots + 1));
      const unsigned slot = near.Claim(key, start, kNearProbes).slot;
      if (slot <= kNearSlots) {
        atomicAdd(&counts[slot], 1U);
      } else {
        strangers |= 1U << i;
      }
    });
    for (; strangers != 0; strangers &= strangers - 1) {
      const Key key = batch.KeyAt(__ffs(static_cast<int>(strangers)) - 1);
      vote.Consider({key, order.IsNan(key) ? 0 : far.Add(share.row, key, 1), 0});
    }
  });
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot <= kNearSlots; slot += kSearchThreads) {
    const Key key = near.keys[slot];
    if (counts[slot] != 0)
      vote.Consider({key, order.IsNan(key) ? 0 : far.Add(share.row, key, counts[slot]), 0});
  }
  vote = Elect<kSearchThreads>(vote, 1);
  if (threadIdx.x == 0) votes[share.block] = vote;
}

template <class Key>
__global__ void __launch_bounds__(kThreads)
    ElectAmongChunks(const TRIOPS_GRID_CONSTANT Rows rows, const Vote<Key, Long>* votes,
                     const unsigned chunks, Finding<Key>* findings) {
  JoinChain();
  auto vote = Vote<Key, Long>::None();
  for (unsigned chunk = threadIdx.x; chunk < chunks; chunk += kThreads)
    vote.Consider(votes[rows.Block() * chunks + chunk]);
  vote = Elect<kThreads>(vote, 1);
  if (threadIdx.x == 0) findings[rows.Block()] = {{0, vote.key, vote.key, 0, 0}, 0, 0};
}

}  // namespace

Method ModeOfLongRows(const Ranking& ranking, core::Workspace& workspace) {
  const Rows rows(ranking);
  const bool has_long_counts = !core::Fits32Bits(rows.length);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    using Key = KeyOf<Word>;
    const Long size = std::min<Long>(static_cast<Long>(rows.length), kLastKey<Word>) / 2 * 3;
    const std::int64_t slots =
        math::CeilDiv(rows.count * static_cast<std::int64_t>(size + 1), 2) * 2;
    const std::int64_t bytes =
        slots * static_cast<std::int64_t>(sizeof(Key) + (has_long_counts ? 8 : 4));
    const auto memory = workspace.Reserve<char>(bytes);
    const Search<Word> search(ranking, workspace, false);
    const Grid grid{rows.count * search.chunks(), kSearchThreads,
                    (kNearSlots + 1) * (sizeof(Key) + sizeof(unsigned))};
    const auto votes = workspace.Reserve<Vote<Key, Long>>(grid.blocks);
    return [=](const core::Context& context, const Data& data) {
      Key* const keys = reinterpret_cast<Key*>(memory.In(context));
      ZeroBytes(context, keys, static_cast<std::size_t>(bytes));
      LaunchOverRows(context, CountKeys<Word>, grid, rows, data, order, search.chunks(),
                     {keys, keys + slots, size, has_long_counts}, votes.In(context));
      LaunchOverRows(context, ElectAmongChunks<Key>, Early({rows.count}), rows, votes.In(context),
                     search.chunks(), search.findings(context));
      search.Find(context, data);
    };
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
