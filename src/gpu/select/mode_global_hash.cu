// `mode` by hash tables in global memory, one for each row, for rows too long for shared memory.
// 1. `ModeGlobalHash`: a block counts its chunk in a privatized table in shared memory, sends keys
//    that do not fit straight to the row's table, and flushes its own table at the end. The last
//    addition to a key returns its total, so each block tracks its best and no table is scanned.
// 2. `ModeArgMax` reduces the blocks' results, and `FindFirstInKeyRange` finds that key's index.
//
// A full table for a huge row would be far larger than L2. Such rows get a small table, and a
// fallback that sorts the row and finds its longest run. The fallback's kernels are always
// launched, and return at once unless a table has overflowed, so the host never waits.

#include "core/dispatch/small_call.h"
#include "gpu/select/algorithms.h"
#include "gpu/select/key_count.cuh"
#include "gpu/select/radix_select.cuh"
#include "gpu/select/tuning.h"
#include "gpu/sort/staging.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kSmemSlots = 4096;
constexpr UInt64 kMaxSmemProbes = 4;
constexpr UInt64 kSmallTableSlots = 2 * kSmemSlots;
// A small table overflows after `size / kSlotsPerProbe` probes. The limit is a run-time value,
// because with a constant the probe loop would be unrolled, and spill on AMD.
constexpr UInt64 kSlotsPerProbe = 512;
// The count of a key that finds no slot. It is above every real count, so it survives reductions.
constexpr UInt64 kOverflow = ~UInt64{0};

// Open addressing. Zero marks an empty slot, so the key 0 has the extra slot `size` to itself.
template <class Key, class Slot>
struct HashTable {
  struct Lookup {
    Slot slot;
    bool is_new;
  };

  // Returns the slot of `key`, which it inserts if needed. `slot_of` maps a probe to a slot. After
  // `limit` probes that meet other keys, it gives up and returns `size + 1`.
  template <class Word, class SlotOf>
  __device__ __forceinline__ Lookup FindOrInsert(Key key, math::Probes<Word> probes, UInt64 limit,
                                                 const SlotOf& slot_of) const {
    if (key == 0) return {size, false};
    for (Slot slot = slot_of(probes.First()); limit > 0; --limit, slot = slot_of(probes.Next())) {
      Key occupant = loads_before_cas ? LoadRelaxed(&keys[slot]) : 0;
      if (occupant == 0) occupant = atomicCAS(&keys[slot], Key{0}, key);
      if (occupant == 0 || occupant == key) return {slot, occupant == 0};
    }
    return {size + 1, false};
  }

  Key* keys;
  Slot size;
  // A plain load first pays where most keys are in the table already. On an H200, rows of four
  // distinct keys take up to 16% longer without it.
  bool loads_before_cas;
};

// The tables of all rows. Inserting a key counts as its first occurrence, and `counts` holds the
// rest. That saves an atomic for each key that occurs once.
template <class Key>
struct GlobalHashTables {
  // Adds `count` to a key, and returns its count so far. Only a small table can overflow.
  template <bool kIsSmall>
  __device__ __forceinline__ UInt64 Add(std::int64_t row, Key key, unsigned count) const {
    const UInt64 first = static_cast<UInt64>(row) * (size + 1);
    // The high word of `probe * size` maps a probe to a slot without a division.
    const auto [slot, is_new] = HashTable<Key, UInt64>{keys + first, size, kIsSmall}.FindOrInsert(
        key, math::Probes<UInt64>(key, seed), kIsSmall ? size / kSlotsPerProbe : ~UInt64{0},
        [this](UInt64 probe) {
          return static_cast<UInt64>(static_cast<__uint128_t>(probe) * size >> 64);
        });
    if (kIsSmall && slot > size) return kOverflow;
    const unsigned more = count - (is_new ? 1 : 0);
    if (more == 0) return 1;
    const UInt64 before = !kIsSmall && has_64bit_counts
                              ? atomicAdd(static_cast<UInt64*>(counts) + first + slot, UInt64{more})
                              : atomicAdd(static_cast<unsigned*>(counts) + first + slot, more);
    return before + more + (key != 0 ? 1 : 0);
  }

  Key* keys;
  void* counts;
  UInt64 size;
  bool has_64bit_counts;
  unsigned seed;
};

template <class Word, bool kIsSmall>
__global__ void __launch_bounds__(kSelectThreads, 2)
    ModeGlobalHash(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                   const OrderOf<Word> order, const unsigned chunks,
                   const GlobalHashTables<KeyOf<Word>> global_tables,
                   KeyCount<KeyOf<Word>, UInt64>* block_bests, std::uint64_t* overflow) {
  using Key = KeyOf<Word>;
  GridDependencySync();
  const HashTable<Key, unsigned> smem_table{static_cast<Key*>(DynamicSharedMemory()), kSmemSlots,
                                            true};
  auto* const counts = reinterpret_cast<unsigned*>(smem_table.keys + kSmemSlots + 1);
  for (unsigned slot = threadIdx.x; slot <= kSmemSlots; slot += kSelectThreads)
    smem_table.keys[slot] = counts[slot] = 0;
  __syncthreads();

  const RowChunk chunk(rows, chunks);
  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(chunk.row));
  auto best = KeyCount<Key, UInt64>::None();
  const auto has_overflowed = [&] { return kIsSmall && best.count == kOverflow; };
  const auto add = [&](Key key, unsigned count) {
    if (has_overflowed()) return;
    best.KeepBetter(
        {key, order.IsNan(key) ? 0 : global_tables.template Add<kIsSmall>(chunk.row, key, count),
         0});
  };
  ForEachBatch(row, order, chunk, 0, [&](const KeyBatch<Word>& batch, const auto&) {
    if (has_overflowed()) return;
    // A bit for each key that finds no slot in shared memory.
    unsigned spilled = 0;
    batch.ForEach([&](Key key, int i) {
      const auto slot_of = [](Key probe) {
        return static_cast<unsigned>(probe / (~Key{0} / kSmemSlots + 1));
      };
      const math::Probes<Key> probes(key, global_tables.seed);
      const unsigned slot = smem_table.FindOrInsert(key, probes, kMaxSmemProbes, slot_of).slot;
      if (slot <= kSmemSlots) {
        atomicAdd(&counts[slot], 1U);
      } else {
        spilled |= 1U << i;
      }
    });
    for (; spilled != 0; spilled &= spilled - 1)
      add(batch.KeyAt(__ffs(static_cast<int>(spilled)) - 1), 1);
  });
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot <= kSmemSlots; slot += kSelectThreads) {
    if (counts[slot] != 0) add(smem_table.keys[slot], counts[slot]);
  }
  best = BlockArgMax<kSelectThreads>(best, 1);
  if (threadIdx.x != 0) return;
  block_bests[chunk.block] = best;
  if (has_overflowed()) StoreRelaxed(overflow, std::uint64_t{1});
}

// Finds the longest run in each block's part of the sorted rows. The thread with a run's last
// element finds the first by a galloping search, but only if one comparison shows that the run is
// longer than its best so far. A later run of the same length has a higher key, and would lose.
template <class Word>
__global__ void __launch_bounds__(kSelectThreads)
    ModeLongestRun(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Word* sorted,
                   const OrderOf<Word> order, const unsigned chunks, const std::uint64_t* proceed,
                   KeyCount<KeyOf<Word>, UInt64>* block_bests) {
  if (IsStopped(proceed)) return;
  const RowChunk chunk(rows, chunks);
  const Word* const row = sorted + chunk.row * rows.length;
  const auto length = static_cast<unsigned>(rows.length);
  auto best = KeyCount<KeyOf<Word>, UInt64>::None();
  const auto measure = [&](unsigned last) {
    if (last >= length) return;
    const KeyOf<Word> key = order.Key(row[last]);
    const auto has_key = [&](unsigned i) { return i < length && order.Key(row[i]) == key; };
    if (has_key(last + 1)) return;
    unsigned first = last;
    unsigned step = 1;
    for (; has_key(first - step); step *= 2) first -= step;
    while ((step /= 2) > 0) first -= has_key(first - step) ? step : 0;
    best.KeepBetter({key, order.IsNan(key) ? 0 : last - first + 1, 0});
  };
  constexpr unsigned kUnroll = 8;
  for (unsigned start = chunk.index * kUnroll * kSelectThreads + threadIdx.x; start < length;
       start += chunks * kUnroll * kSelectThreads) {
    unsigned longer = 0;
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const unsigned last = std::min(start + u * kSelectThreads, length - 1);
      const unsigned before = last - std::min(last, static_cast<unsigned>(best.count));
      longer |= order.Key(row[last]) == order.Key(row[before]) ? 1U << u : 0;
    }
    for (; longer != 0; longer &= longer - 1)
      measure(start + (__ffs(static_cast<int>(longer)) - 1) * kSelectThreads);
  }
  best = BlockArgMax<kSelectThreads>(best, 1);
  if (threadIdx.x == 0) block_bests[chunk.block] = best;
}

// Sets each row's range to its most frequent key.
template <class Key>
__global__ void __launch_bounds__(kThreads)
    ModeArgMax(const TRIOPS_GRID_CONSTANT DeviceRows rows, const KeyCount<Key, UInt64>* block_bests,
               const unsigned chunks, SelectState<Key>* states) {
  GridDependencySync();
  auto best = KeyCount<Key, UInt64>::None();
  for (unsigned chunk = threadIdx.x; chunk < chunks; chunk += kThreads)
    best.KeepBetter(block_bests[rows.Block() * chunks + chunk]);
  best = BlockArgMax<kThreads>(best, 1);
  if (threadIdx.x == 0) states[rows.Block()] = {{0, best.key, best.key, 0, 0}, 0, 0};
}

// If `overflow` is set, sorts the rows and replaces `block_bests` by their longest runs.
template <class Word>
SortMethod PlanSortFallback(const SortProblem& problem, core::Workspace& workspace,
                            OrderOf<Word> order, unsigned chunks, ProceedFlag overflow,
                            core::Workspace::Part<KeyCount<KeyOf<Word>, UInt64>> block_bests) {
  const DeviceRows rows(problem);
  const auto values = workspace.Reserve<Word>(rows.count * rows.length);
  const auto indices = workspace.Reserve<std::int32_t>(rows.count * rows.length);
  const SortMethod sort = WithUnitSteps(
      {WithDenseRows(WithDenseRows(problem.rows, SortProblem::kValues), SortProblem::kIndices),
       problem.dtype, DataType::kInt32, problem.descending},
      workspace, [&](const SortProblem& dense) { return PlanOnesweep(dense, workspace, overflow); },
      overflow);
  return [=](const core::Context& context, const Data& data) {
    sort(context, {data.input, values.In(context), indices.In(context)});
    LaunchOverRows(context, ModeLongestRun<Word>, {rows.count * chunks, kSelectThreads}, rows,
                   values.In(context), order, chunks, overflow.In(context),
                   block_bests.In(context));
  };
}

}  // namespace

SortMethod PlanModeGlobalHash(const SortProblem& problem, core::Workspace& workspace) {
  const DeviceRows rows(problem);
  const bool has_64bit_counts = !core::Fits32Bits(rows.length);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    using Key = KeyOf<Word>;
    // Keys of one or two bytes are so few that a full table is always small.
    const bool may_sort =
        sizeof(Word) >= 4 &&
        !core::IsSmallCall(rows.length / select_tuning::kSmallCallsPerFullTable) &&
        OnesweepCountsFit32Bits(rows.length);
    // A full table has three slots for every two distinct keys that a row can have.
    const UInt64 size =
        may_sort ? kSmallTableSlots
                 : std::min<UInt64>(static_cast<UInt64>(rows.length), kMaxKey<Word>) / 2 * 3;
    const std::int64_t slots =
        math::CeilDiv(rows.count * static_cast<std::int64_t>(size + 1), 2) * 2;
    const std::int64_t bytes =
        slots * static_cast<std::int64_t>(sizeof(Key) + (has_64bit_counts ? 8 : 4));
    const auto memory = workspace.Reserve<char>(bytes);
    const auto overflow = workspace.Reserve<std::uint64_t>(1);  // It is cleared with the tables.
    const RadixSelect<Word> select(problem, workspace, false);
    const Grid grid{rows.count * select.chunks(), kSelectThreads,
                    (kSmemSlots + 1) * (sizeof(Key) + sizeof(unsigned))};
    const auto block_bests = workspace.Reserve<KeyCount<Key, UInt64>>(grid.blocks);
    SortMethod fallback;
    auto* count_keys = ModeGlobalHash<Word, false>;
    if constexpr (sizeof(Word) >= 4) {
      if (may_sort) {
        count_keys = ModeGlobalHash<Word, true>;
        fallback = PlanSortFallback<Word>(problem, workspace, order, select.chunks(), overflow,
                                          block_bests);
      }
    }
    return [=](const core::Context& context, const Data& data) {
      Key* const keys = reinterpret_cast<Key*>(memory.In(context));
      ZeroBytes(context, keys,
                static_cast<std::size_t>(reinterpret_cast<char*>(overflow.In(context) + 1) -
                                         memory.In(context)));
      LaunchOverRows(context, count_keys, grid, rows, data, order, select.chunks(),
                     {keys, keys + slots, size, has_64bit_counts, core::HashSeed()},
                     block_bests.In(context), overflow.In(context));
      if (fallback) fallback(context, data);
      LaunchOverRows(context, ModeArgMax<Key>, WithPdl({rows.count}), rows, block_bests.In(context),
                     select.chunks(), select.states(context));
      select.WriteFirstInRange(context, data);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
