// Hierarchical top-k by group maxima, for k up to 2048. The best k elements of a row lie in the k
// groups with the best maxima, so the row is read in full only once, and no order of the data is
// slow. "Best" and "maximum" mean the smallest key (see rows.cuh).
// 1. `TopkGroupMaxRows` or `TopkGroupMaxColumns` streams the input, and writes the best key of each
//    group of neighbouring elements. Further levels reduce groups of those while they are many.
// 2. `TopkSelect`, with one block for each row, descends the levels. In each, a radix select picks
//    about k entries among the groups that the level above picked.
// 3. The same block sorts the picked input elements, and writes the first k.
//
// Short rows and small calls have no levels, and `TopkSelect` reads the input itself.

#include <array>
#include <bit>
#include <cmath>

#include "gpu/select/algorithms.h"
#include "gpu/select/key_range.cuh"
#include "gpu/select/tuning.h"
#include "gpu/sort/block_radix_sort.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace select_tuning;

constexpr unsigned kMaxBlockThreads = 512;
constexpr int kMaxLevels = 6;

// One level: the best key of each group of the level below. Rows are padded to whole packs.
template <class Word>
struct Level {
  __device__ RowView<Word> RowAt(std::int64_t row) const { return {keys + row * pitch, length, 1}; }

  Word* keys;
  std::int64_t pitch, length;
  unsigned log_packs;  // A group is 2^`log_packs` packs of the level below.
};

// Reduces `below`, or the input if `below.keys` is null, to `level`. A block takes one chunk of a
// row. Each thread reduces whole packs, and the lanes of a group then combine theirs by shuffles.
template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    TopkGroupMaxRows(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                     const OrderOf<Word> order, const Level<Word> below, const Level<Word> level,
                     const math::Divider<std::uint64_t> chunks) {
  GridDependencySync();
  const auto [index, chunk] = chunks.Divide(static_cast<std::uint64_t>(rows.Block()));
  const auto at = static_cast<std::int64_t>(index);
  const RowView<Word> row =
      below.keys != nullptr ? below.RowAt(at) : rows.Input<Word>(data, rows.StartsOf(at));
  const auto pack_at = PacksFrom(
      static_cast<std::int64_t>(chunk) * kStreamingThreads * KeyBatch<Word>::kPacks + threadIdx.x,
      kStreamingThreads);
  const KeyBatch<Word> batch(row, order, pack_at);
  const unsigned lanes = 1U << level.log_packs;
  KeyOf<Word> best[KeyBatch<Word>::kPacks];
#pragma unroll
  for (auto& of_pack : best) of_pack = kMaxKey<Word>;
  batch.ForEach([&](KeyOf<Word> key, int i) {
    best[i / batch.kPack] = std::min(best[i / batch.kPack], key);
  });
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
#pragma unroll
    for (auto& of_pack : best) of_pack = std::min(of_pack, ShuffleXor(of_pack, distance));
  }
  if ((threadIdx.x & (lanes - 1)) != 0) return;
  const std::int64_t first = pack_at(0) >> level.log_packs;
#pragma unroll
  for (int u = 0; u < batch.kPacks; ++u) {
    const std::int64_t group = first + (u * kStreamingThreads >> level.log_packs);
    if (group < level.length) level.keys[at * level.pitch + group] = static_cast<Word>(best[u]);
  }
}

// The first level for columns. A thread reduces one group, and neighbouring threads take the same
// group of neighbouring columns, which coalesces their loads.
template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    TopkGroupMaxColumns(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                        const OrderOf<Word> order, const Level<Word> level,
                        const math::Divider<std::uint64_t> count) {
  GridDependencySync();
  const auto [rest, index] =
      count.Divide(static_cast<std::uint64_t>(rows.Block() * kStreamingThreads + threadIdx.x));
  const auto group = static_cast<std::int64_t>(rest);
  const auto at = static_cast<std::int64_t>(index);
  if (group >= level.length) return;
  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(at));
  const std::int64_t end = std::min(row.FirstIndexOf((group + 1) << level.log_packs), row.length);
  KeyOf<Word> best = kMaxKey<Word>;
#pragma unroll 8
  for (std::int64_t i = row.FirstIndexOf(group << level.log_packs); i < end; ++i)
    best = std::min(best, order.Key(row[i]));
  level.keys[at * level.pitch + group] = static_cast<Word>(best);
}

// The packs of one level that can still hold a result: those of `groups`, or all if that is null.
// They are numbered from 0 to `packs`, and a position counts elements in that numbering.
template <class Word>
struct Candidates {
  static constexpr int kPack = RowView<Word>::kPack;

  // The pack of the row for a candidate's number. Past the last candidate, it lies beyond the row.
  __device__ std::int64_t PackAt(unsigned pack) const {
    if (pack >= packs) return row.packs();
    if (groups == nullptr) return pack;
    return (std::int64_t{groups[pack >> log_packs]} << log_packs) +
           (pack & ((1U << log_packs) - 1));
  }

  __device__ std::int64_t IndexAt(unsigned position) const {
    return row.FirstIndexOf(PackAt(position / kPack)) + position % kPack;
  }

  __device__ __forceinline__ KeyBatch<Word> Load(unsigned first) const {
    return {row, order, [&](int u) { return PackAt(first + u); }};
  }

  RowView<Word> row;
  OrderOf<Word> order;
  const unsigned* groups;
  unsigned log_packs;
  unsigned packs;
};

template <class Word>
struct TopkPlan {
  std::array<Level<Word>, kMaxLevels> levels;
  int level_count;
  unsigned k;
  unsigned target_count;  // The radix select stops when it has left at most this many entries.
  unsigned capacity;      // The most entries that a level may keep.
  unsigned bin_bits;
  typename BlockRadixSort<Word>::Shape sort;
};

// Lists the positions of the candidates up to `range.high` in `selected`, but of ties only as many
// as k needs. Returns their number, or stops early with a number above `plan.capacity`. Unless
// `keys` is null, it gets each key minus `row_min`, which has fewer digits to sort.
template <class Word, class Key>
__device__ __forceinline__ unsigned FilterCandidates(const Candidates<Word>& candidates,
                                                     const KeyRange<Key, unsigned>& range,
                                                     const TopkPlan<Word>& plan, unsigned* selected,
                                                     Word* keys) {
  constexpr unsigned kPacks = KeyBatch<Word>::kPacks;
  CandidateFilter<Key, unsigned> filter{range.low, range.high, plan.k - range.num_below};
  for (unsigned first = 0; first < candidates.packs && filter.kept() <= plan.capacity;
       first += kPacks * blockDim.x) {
    const unsigned pack = first + threadIdx.x * kPacks;
    const KeyBatch<Word> batch = candidates.Load(pack);
    filter.Compact(batch, [&](unsigned slot, int i) {
      if (slot >= plan.capacity) return;
      selected[slot] = pack * candidates.kPack + i;
      if (keys != nullptr) keys[slot] = static_cast<Word>(batch.KeyAt(i) - range.row_min);
    });
  }
  return filter.kept();
}

// Calls `store(position, slot)` for the first k, in sorted order, of the `count` keys in `sort`.
// Few keys are ranked by counting the smaller ones, and more by a radix sort.
template <class Word, class Store>
__device__ __forceinline__ void WriteTopk(const BlockRadixSort<Word>& sort, unsigned count,
                                          unsigned k, const Store& store) {
  if (count > kMaxRankedByCounting) {
    sort.Run(count);
    for (unsigned position = threadIdx.x; position < k; position += blockDim.x)
      store(position, sort.sorted()[position]);
    return;
  }
  for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x) {
    const Word key = sort.keys()[slot];
    unsigned position = 0;
#pragma unroll 8
    for (unsigned other = 0; other < count; ++other) {
      const Word other_key = sort.keys()[other];
      position += (other < slot ? other_key <= key : other_key < key) ? 1 : 0;
    }
    if (position < k) store(position, slot);
  }
}

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    TopkSelect(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
               const OrderOf<Word> order, const TRIOPS_GRID_CONSTANT TopkPlan<Word> plan) {
  using Key = KeyOf<Word>;
  constexpr unsigned kPacks = KeyBatch<Word>::kPacks;
  auto& histogram = *static_cast<Histogram<Key, unsigned>*>(DynamicSharedMemory());
  // Shared memory holds the histogram, the sort's keys and slots, and two lists that the levels use
  // in turn. The sort's counters reuse the end of the histogram once selection has finished.
  static_assert(BlockRadixSort<Word>::Bytes(kMaxBlockThreads, 0) <= sizeof(histogram));
  const BlockRadixSort<Word> sort(
      reinterpret_cast<char*>(&histogram + 1) - BlockRadixSort<Word>::Bytes(blockDim.x, 0),
      plan.sort);
  auto* const lists = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(&histogram + 1) +
                                                  BlockRadixSort<Word>::Bytes(0, plan.sort.pitch));
  __shared__ DeviceRows::Starts at;
  if (threadIdx.x == 0) at = rows.StartsOf(rows.Block());
  histogram.Clear(plan.bin_bits);
  __syncthreads();
  GridDependencySync();

  KeyRange<Key, unsigned> range{0, 0, kMaxKey<Word>, 0, 0};
  unsigned count = 0;
  const RowView<Word> input = rows.Input<Word>(data, at);
  Candidates<Word> candidates{input, order, nullptr, 0, 0};
  for (int depth = plan.level_count;; --depth) {
    candidates.row = depth > 0 ? plan.levels[depth - 1].RowAt(rows.Block()) : input;
    candidates.order = depth > 0 ? OrderOf<Word>() : order;
    candidates.packs = candidates.groups != nullptr ? count << candidates.log_packs
                                                    : static_cast<unsigned>(candidates.row.packs());
    // At least k keys here are no worse than the upper bound of the level above, and often only a
    // few more. So first filter by that bound, and run the radix select only if the list overflows.
    range = {range.row_min, range.row_min, range.high, 0, ~0U};
    unsigned* const selected = lists + depth % 2 * plan.capacity;
    for (bool reuses_range = depth < plan.level_count;; reuses_range = false) {
      while (!reuses_range && !range.IsResolved(plan.target_count)) {
        histogram.Accumulate(range, plan.bin_bits, [&](const auto& visit) {
          for (unsigned pack = threadIdx.x * kPacks; pack < candidates.packs;
               pack += kPacks * blockDim.x)
            candidates.Load(pack).ForEach(visit);
        });
        range =
            histogram.SelectBin(range, plan.bin_bits, {plan.k - 1, NanPolicy::kRankLast}, order);
      }
      count =
          FilterCandidates(candidates, range, plan, selected, depth == 0 ? sort.keys() : nullptr);
      if (count <= plan.capacity) break;
    }
    // The indices of the selected entries are the groups to search in the level below.
    if (depth == 0) break;
    for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
      selected[slot] = static_cast<unsigned>(candidates.IndexAt(selected[slot]));
    __syncthreads();
    candidates.groups = selected;
    candidates.log_packs = plan.levels[depth - 1].log_packs;
  }

  WriteTopk(sort, count, plan.k, [&](unsigned position, unsigned slot) {
    const std::int64_t index = candidates.IndexAt(lists[slot]);
    const auto key = static_cast<Word>(sort.keys()[slot] + range.row_min);
    rows.Store(data, at, position, order.IsExact(key) ? order.Bits(key) : input[index], index);
  });
}

// Adds levels such that `TopkSelect` reads about as many keys in each, and returns the most that it
// reads in one. With L levels and groups of g, it reads length / g^L at the top and k * g below,
// which are equal for g = (length / k)^(1 / (L + 1)). A group is at most one pack for each lane of
// a warp.
template <class Word>
std::int64_t AddLevels(TopkPlan<Word>& plan, const DeviceRows& rows) {
  constexpr std::int64_t kPack = RowView<Word>::kPack;
  constexpr std::int64_t kMinGroupSize = MinGroupSize(sizeof(Word));
  const std::int64_t k = plan.k;
  std::int64_t length = rows.length;
  std::int64_t max_candidates = 0;
  const double ratio = static_cast<double>(length) / static_cast<double>(k);
  const std::int64_t max_group =
      std::clamp(kKeysPerLaunch / k, 2 * kMinGroupSize, kLogicalWarp * kPack);
  const int levels = std::clamp(
      static_cast<int>(std::ceil(std::log(ratio) / std::log(max_group) - (1 + kLevelSlack))), 1,
      kMaxLevels);
  for (; plan.level_count < levels; ++plan.level_count) {
    const double group = std::pow(static_cast<double>(length) / static_cast<double>(k),
                                  1.0 / (levels - plan.level_count + 1));
    const auto log_packs = static_cast<unsigned>(std::lround(
        std::log2(std::clamp<double>(group, kMinGroupSize, kLogicalWarp * kPack) / kPack)));
    const std::int64_t groups =
        math::CeilDiv(RowView<Word>::MaxPacks(length), std::int64_t{1} << log_packs);
    if (groups <= k) break;
    length = groups;
    plan.levels[plan.level_count] = {nullptr, math::CeilDiv(length, kPack) * kPack, length,
                                     log_packs};
    max_candidates = std::max(max_candidates, plan.target_count * kPack << log_packs);
  }
  plan.capacity += static_cast<unsigned>(ExtraCapacity(plan.k, length));
  return std::max(max_candidates, length);
}

}  // namespace

bool UsesGroupMax(const SortProblem& problem, std::int64_t k) {
  const std::int64_t length = problem.rows.length;
  return length >= std::max(kMinGroupsPerK * MinGroupSize(ElementSize(problem.dtype)) * k,
                            kMinGroupedLength) &&
         length * problem.rows.count() > kKeysPerLaunch;
}

SortMethod PlanTopkHierarchical(const SortProblem& problem, core::Workspace& workspace,
                                std::int64_t k) {
  const DeviceRows rows(problem);
  const bool is_columnar = problem.rows.IsColumnar(SortProblem::kInput);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    TopkPlan<Word> planned{};
    planned.k = static_cast<unsigned>(k);
    planned.capacity = planned.target_count = TargetCount(planned.k);
    const std::int64_t max_candidates =
        UsesGroupMax(problem, k) ? AddLevels(planned, rows) : rows.length;
    std::array<core::Workspace::Part<Word>, kMaxLevels> parts;
    for (int i = 0; i < planned.level_count; ++i)
      parts[i] = workspace.Reserve<Word>(rows.count * planned.levels[i].pitch);

    const std::int64_t useful_threads = std::min(
        math::CeilDiv(max_candidates, KeyBatch<Word>::kSize),
        std::max<std::int64_t>(TargetThreads() / rows.count, max_candidates / kMaxKeysPerThread));
    const unsigned threads = std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(
        std::max<std::int64_t>(useful_threads,
                               math::CeilDiv(planned.capacity, BlockRadixSort<Word>::kMaxItems)),
        2 * kLogicalWarp, kMaxBlockThreads)));
    planned.bin_bits = BinBitsFor(threads);
    planned.sort = {static_cast<unsigned>(std::countr_zero(threads / kLogicalWarp)),
                    math::CeilDiv(planned.capacity, threads) * threads};
    const Grid grid{rows.count, threads,
                    sizeof(Histogram<KeyOf<Word>, unsigned>) +
                        BlockRadixSort<Word>::Bytes(0, planned.sort.pitch) +
                        2 * planned.capacity * sizeof(unsigned),
                    planned.level_count > 0};

    return [=](const core::Context& context, const Data& data) {
      TopkPlan<Word> plan = planned;
      for (int i = 0; i < plan.level_count; ++i) {
        Level<Word>& level = plan.levels[i];
        level.keys = parts[i].In(context);
        if (i == 0 && is_columnar) {
          LaunchOverRows(
              context, TopkGroupMaxColumns<Word>,
              {math::CeilDiv(rows.count * level.length, kStreamingThreads), kStreamingThreads},
              rows, data, order, level, math::Divider<std::uint64_t>(rows.count));
          continue;
        }
        const std::int64_t chunks = math::CeilDiv(level.length << level.log_packs,
                                                  kStreamingThreads * KeyBatch<Word>::kPacks);
        LaunchOverRows(context, TopkGroupMaxRows<Word>,
                       {rows.count * chunks, kStreamingThreads, 0, i > 0}, rows, data,
                       i == 0 ? order : OrderOf<Word>(),
                       i == 0 ? Level<Word>{} : plan.levels[i - 1], level,
                       math::Divider<std::uint64_t>(chunks));
      }
      LaunchOverRows(context, TopkSelect<Word>, grid, rows, data, order, plan);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
