// The most frequent value of long rows, by hashing instead of sorting. Each row has a table of keys
// and counts in the workspace. A block counts in a small table in shared memory what fits there,
// and adds that at its end. Whoever adds to a key last sees its total, so no table is read again.
//
// A table with room for a vast row would be far beyond the cache. Such rows get a small one, and if
// that overflows they are sorted instead, by kernels that otherwise return at once.

#include "core/dispatch/small_call.h"
#include "gpu/select/mode_counts.cuh"
#include "gpu/select/radix_select.cuh"
#include "gpu/sort/staging.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kNearSlots = 4096;
constexpr Long kNearProbes = 4;
constexpr Long kSmallTableSlots = 2 * kNearSlots;
constexpr Long kSlotsPerProbe = 512;  // A constant number would be unrolled, and spill on AMD.
// The count of a key that finds no place. It wins every vote.
constexpr Long kOverflow = ~Long{0};

// Open addressing. Zero marks an empty slot, so the key 0 has the one after the last to itself.
template <class Key, class Slot>
struct Table {
  struct Place {
    Slot slot;
    bool is_new;
  };

  // Where `key` is or now goes. `slot_of` maps the words of `probes` to slots. After `limit` taken
  // slots, it gives up with one beyond all.
  template <class Word, class SlotOf>
  __device__ __forceinline__ Place Claim(Key key, math::Probes<Word> probes, Long limit,
                                         const SlotOf& slot_of) const {
    if (key == 0) return {size, false};
    for (Slot slot = slot_of(probes.First()); limit > 0; --limit, slot = slot_of(probes.Next())) {
      Key holder = peeks ? LoadRelaxed(&keys[slot]) : 0;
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
  // Returns the key's count so far. Only a small table can overflow.
  template <bool kIsSmall>
  __device__ __forceinline__ Long Add(std::int64_t row, Key key, unsigned count) const {
    const Long first = static_cast<Long>(row) * (size + 1);
    const auto [slot, is_new] = Table<Key, Long>{keys + first, size, kIsSmall}.Claim(
        key, math::Probes<Long>(key, seed), kIsSmall ? size / kSlotsPerProbe : ~Long{0},
        [this](Long probe) {
          return static_cast<Long>(static_cast<__uint128_t>(probe) * size >> 64);
        });
    if (kIsSmall && slot > size) return kOverflow;
    const unsigned more = count - (is_new ? 1 : 0);
    if (more == 0) return 1;
    const Long before = !kIsSmall && has_long_counts
                            ? atomicAdd(static_cast<Long*>(counts) + first + slot, Long{more})
                            : atomicAdd(static_cast<unsigned*>(counts) + first + slot, more);
    return before + more + (key != 0 ? 1 : 0);
  }

  Key* keys;
  void* counts;
  Long size;
  bool has_long_counts;
  unsigned seed;
};

template <class Word, bool kIsSmall>
__global__ void __launch_bounds__(kSearchThreads, 2)
    CountKeys(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const unsigned chunks, const FarTables<KeyOf<Word>> far,
              Vote<KeyOf<Word>, Long>* votes, std::uint64_t* overflow) {
  using Key = KeyOf<Word>;
  GridDependencySync();
  const Table<Key, unsigned> near{static_cast<Key*>(DynamicSharedMemory()), kNearSlots, true};
  auto* const counts = reinterpret_cast<unsigned*>(near.keys + kNearSlots + 1);
  for (unsigned slot = threadIdx.x; slot <= kNearSlots; slot += kSearchThreads)
    near.keys[slot] = counts[slot] = 0;
  __syncthreads();

  const Share share(rows, chunks);
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(share.row));
  auto vote = Vote<Key, Long>::None();
  const auto has_overflowed = [&] { return kIsSmall && vote.count == kOverflow; };
  const auto add = [&](Key key, unsigned count) {
    if (has_overflowed()) return;
    vote.Consider(
        {key, order.IsNan(key) ? 0 : far.template Add<kIsSmall>(share.row, key, count), 0});
  };
  ForEachBatch(row, order, share, 0, [&](const Batch<Word>& batch, const auto&) {
    if (has_overflowed()) return;
    unsigned strangers = 0;
    batch.ForEach([&](Key key, int i) {
      const auto slot_of = [](Key probe) {
        return static_cast<unsigned>(probe / (~Key{0} / kNearSlots + 1));
      };
      const unsigned slot =
          near.Claim(key, math::Probes<Key>(key, far.seed), kNearProbes, slot_of).slot;
      if (slot <= kNearSlots) {
        atomicAdd(&counts[slot], 1U);
      } else {
        strangers |= 1U << i;
      }
    });
    for (; strangers != 0; strangers &= strangers - 1)
      add(batch.KeyAt(__ffs(static_cast<int>(strangers)) - 1), 1);
  });
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot <= kNearSlots; slot += kSearchThreads) {
    if (counts[slot] != 0) add(near.keys[slot], counts[slot]);
  }
  vote = Elect<kSearchThreads>(vote, 1);
  if (threadIdx.x != 0) return;
  votes[share.block] = vote;
  if (has_overflowed()) StoreRelaxed(overflow, std::uint64_t{1});
}

// The thread that has the last element of a run gallops back to its first, if the run is longer
// than its best so far. A later one has a higher key, and loses a tie.
template <class Word>
__global__ void __launch_bounds__(kSearchThreads)
    MeasureRuns(const TRIOPS_GRID_CONSTANT Rows rows, const Word* sorted, const OrderOf<Word> order,
                const unsigned chunks, const std::uint64_t* proceed,
                Vote<KeyOf<Word>, Long>* votes) {
  if (IsStopped(proceed)) return;
  const Share share(rows, chunks);
  const Word* const row = sorted + share.row * rows.length;
  const auto length = static_cast<unsigned>(rows.length);
  auto vote = Vote<KeyOf<Word>, Long>::None();
  const auto measure = [&](unsigned last) {
    if (last >= length) return;
    const KeyOf<Word> key = order.Key(row[last]);
    const auto has_key = [&](unsigned i) { return i < length && order.Key(row[i]) == key; };
    if (has_key(last + 1)) return;
    unsigned first = last;
    unsigned step = 1;
    for (; has_key(first - step); step *= 2) first -= step;
    while ((step /= 2) > 0) first -= has_key(first - step) ? step : 0;
    vote.Consider({key, order.IsNan(key) ? 0 : last - first + 1, 0});
  };
  constexpr unsigned kUnroll = 8;
  for (unsigned start = share.chunk * kUnroll * kSearchThreads + threadIdx.x; start < length;
       start += chunks * kUnroll * kSearchThreads) {
    unsigned longer = 0;
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const unsigned last = std::min(start + u * kSearchThreads, length - 1);
      const unsigned before = last - std::min(last, static_cast<unsigned>(vote.count));
      longer |= order.Key(row[last]) == order.Key(row[before]) ? 1U << u : 0;
    }
    for (; longer != 0; longer &= longer - 1)
      measure(start + (__ffs(static_cast<int>(longer)) - 1) * kSearchThreads);
  }
  vote = Elect<kSearchThreads>(vote, 1);
  if (threadIdx.x == 0) votes[share.block] = vote;
}

template <class Key>
__global__ void __launch_bounds__(kThreads)
    ElectAmongChunks(const TRIOPS_GRID_CONSTANT Rows rows, const Vote<Key, Long>* votes,
                     const unsigned chunks, Finding<Key>* findings) {
  GridDependencySync();
  auto vote = Vote<Key, Long>::None();
  for (unsigned chunk = threadIdx.x; chunk < chunks; chunk += kThreads)
    vote.Consider(votes[rows.Block() * chunks + chunk]);
  vote = Elect<kThreads>(vote, 1);
  if (threadIdx.x == 0) findings[rows.Block()] = {{0, vote.key, vote.key, 0, 0}, 0, 0};
}

// Replaces the `votes` of the blocks, if the context lets it proceed.
template <class Word>
Method VoteBySorting(const SortProblem& ranking, core::Workspace& workspace, OrderOf<Word> order,
                     unsigned chunks, core::Workspace::Part<Vote<KeyOf<Word>, Long>> votes) {
  const Rows rows(ranking);
  const auto values = workspace.Reserve<Word>(rows.count * rows.length);
  const auto indices = workspace.Reserve<std::int32_t>(rows.count * rows.length);
  const Method sort = WithUnitSteps(
      {Densified(Densified(ranking.rows, SortProblem::kValues), SortProblem::kIndices),
       ranking.dtype, DataType::kInt32, ranking.descending},
      workspace, [&](const SortProblem& dense) { return SortLongRows(dense, workspace); });
  return [=](const core::Context& context, const Data& data) {
    sort(context, {data.input, values.In(context), indices.In(context)});
    LaunchOverRows(context, MeasureRuns<Word>, {rows.count * chunks, kSearchThreads}, rows,
                   values.In(context), order, chunks, context.proceed, votes.In(context));
  };
}

}  // namespace

Method ModeOfLongRows(const SortProblem& ranking, core::Workspace& workspace) {
  const Rows rows(ranking);
  const bool has_long_counts = !core::Fits32Bits(rows.length);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    using Key = KeyOf<Word>;
    const bool may_sort =
        sizeof(Word) >= 4 && !core::IsSmallCall(rows.length / 4) && HasNarrowCounts(rows.length);
    const Long size = may_sort
                          ? kSmallTableSlots
                          : std::min<Long>(static_cast<Long>(rows.length), kLastKey<Word>) / 2 * 3;
    const std::int64_t slots =
        math::CeilDiv(rows.count * static_cast<std::int64_t>(size + 1), 2) * 2;
    const std::int64_t bytes =
        slots * static_cast<std::int64_t>(sizeof(Key) + (has_long_counts ? 8 : 4));
    const auto memory = workspace.Reserve<char>(bytes);
    const auto overflow = workspace.Reserve<std::uint64_t>(1);  // It is cleared with the tables.
    const Search<Word> search(ranking, workspace, false);
    const Grid grid{rows.count * search.chunks(), kSearchThreads,
                    (kNearSlots + 1) * (sizeof(Key) + sizeof(unsigned))};
    const auto votes = workspace.Reserve<Vote<Key, Long>>(grid.blocks);
    Method fall_back;
    auto* count_keys = CountKeys<Word, false>;
    if constexpr (sizeof(Word) >= 4) {
      if (may_sort) {
        count_keys = CountKeys<Word, true>;
        fall_back = VoteBySorting<Word>(ranking, workspace, order, search.chunks(), votes);
      }
    }
    return [=](const core::Context& context, const Data& data) {
      Key* const keys = reinterpret_cast<Key*>(memory.In(context));
      ZeroBytes(context, keys,
                static_cast<std::size_t>(reinterpret_cast<char*>(overflow.In(context) + 1) -
                                         memory.In(context)));
      LaunchOverRows(context, count_keys, grid, rows, data, order, search.chunks(),
                     {keys, keys + slots, size, has_long_counts, core::HashSeed()},
                     votes.In(context), overflow.In(context));
      if (fall_back) {
        core::Context if_overflowed = context;
        if_overflowed.proceed = overflow.In(context);
        fall_back(if_overflowed, data);
      }
      LaunchOverRows(context, ElectAmongChunks<Key>, WithPdl({rows.count}), rows, votes.In(context),
                     search.chunks(), search.findings(context));
      search.Find(context, data);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
