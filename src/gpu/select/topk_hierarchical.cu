// Hierarchical top-k by group maxima, for k up to 2048. The best k elements of a row lie in the k
// groups with the best maxima, so the row is read in full only once, and no order of the data is
// slow. "Best" and "maximum" mean the smallest key (see rows.cuh).
// 1. `TopkGroupMaxRows` or `TopkGroupMaxColumns` streams the input, and writes the best key of each
//    group of neighbouring elements. Further levels reduce groups of those while they are many.
// 2. `TopkSelect`, with one block for each row, descends the levels. In each, a radix select picks
//    about k entries among the groups that the level above picked.
// 3. The same block sorts the picked input elements (topk_sort.cuh), and writes the first k.
//
// Short rows and small calls have no levels, and `TopkSelect` reads the input itself.

#include <array>
#include <bit>
#include <cmath>

#include "gpu/primitives/matrix.cuh"
#include "gpu/select/algorithms.h"
#include "gpu/select/key_range.cuh"
#include "gpu/select/topk_sort.cuh"
#include "gpu/select/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace select_tuning;

constexpr unsigned kMaxBlockThreads = 1024;
constexpr int kMaxLevels = 6;
// A bound on the `__shared__` variables of `TopkSelect`.
constexpr std::size_t kMaxStaticBytes = 1024;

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

  // The pack of the row for a candidate's number, if there are `groups`.
  __device__ std::int64_t PackInGroups(unsigned pack) const {
    return std::int64_t{groups[pack >> log_packs]} << log_packs | (pack & ((1U << log_packs) - 1));
  }

  __device__ std::int64_t IndexAt(unsigned position) const {
    const unsigned pack = position / kPack;
    return row.FirstIndexOf(groups != nullptr ? PackInGroups(pack) : pack) + position % kPack;
  }

  // Loads the candidates `first`, `first + stride`, ... A pack past the last lies beyond the row.
  __device__ __forceinline__ KeyBatch<Word> Load(unsigned first, unsigned stride) const {
    if (first >= packs) return {{nullptr, 0, 0}, OrderOf<Word>(), PacksFrom(0)};
    std::int64_t in_row[KeyBatch<Word>::kPacks];
#pragma unroll
    for (int u = 0; u < KeyBatch<Word>::kPacks; ++u) in_row[u] = first + u * stride;
    if (groups != nullptr) {
#pragma unroll
      for (std::int64_t& pack : in_row) {
        const auto number = static_cast<unsigned>(pack);
        pack = PackInGroups(std::min(number, packs - 1));
        if (number >= packs) pack = row.packs();
      }
    }
    KeyBatch<Word> batch(row, OrderOf<Word>(), [&](int u) { return in_row[u]; });
    // The levels hold keys already.
    if (is_input) {
#pragma unroll
      for (KeyOf<Word>& key : batch.keys) key = order.Key(key);
    }
    return batch;
  }

  // Calls `visit(key, i)` for this thread's share of the keys, which a warp loads coalesced.
  template <class Visit>
  __device__ __forceinline__ void ForEach(const Visit& visit) const {
    constexpr unsigned kPacks = KeyBatch<Word>::kPacks;
    for (unsigned pack = WarpId() * kLogicalWarp * kPacks + LaneId(); pack < packs;
         pack += kPacks * blockDim.x)
      Load(pack, kLogicalWarp).ForEach(visit);
  }

  RowView<Word> row;
  OrderOf<Word> order;
  bool is_input;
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

// Writes to `selected` the positions of the candidates whose keys are at most `range.high`, but of
// tied ones only as many as k needs. Returns their number, or stops early with a number above
// `plan.capacity`. Unless `keys` is null, it gets each key minus `row_min`, which has fewer digits
// to sort.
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
    const KeyBatch<Word> batch = candidates.Load(pack, 1);
    filter.Compact(batch, [&](unsigned slot, int i) {
      if (slot >= plan.capacity) return;
      selected[slot] = pack * candidates.kPack + i;
      if (keys != nullptr) keys[slot] = static_cast<Word>(batch.KeyAt(i) - range.row_min);
    });
  }
  return filter.kept();
}

// Shared memory holds the histogram, the sort's keys and slots, and two lists that the levels use
// in turn. The radix sort's counters lie just before its keys, and reuse the histogram's storage.
template <class Word>
constexpr std::size_t KeysOffset(unsigned threads) {
  return std::max(sizeof(Histogram<KeyOf<Word>, unsigned>),
                  BlockRadixSort<Word>::Bytes(threads, 0));
}

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads)
    TopkSelect(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
               const OrderOf<Word> order, const TRIOPS_GRID_CONSTANT TopkPlan<Word> plan) {
  using Key = KeyOf<Word>;
  auto& histogram = *static_cast<Histogram<Key, unsigned>*>(DynamicSharedMemory());
  char* const keys = static_cast<char*>(DynamicSharedMemory()) + KeysOffset<Word>(blockDim.x);
  const BlockRadixSort<Word> sort(keys - BlockRadixSort<Word>::Bytes(blockDim.x, 0), plan.sort);
  auto* const lists =
      reinterpret_cast<unsigned*>(keys + BlockRadixSort<Word>::Bytes(0, plan.sort.pitch));
  __shared__ DeviceRows::Starts at;
  if (threadIdx.x == 0) at = rows.StartsOf(rows.Block());
  histogram.Clear(plan.bin_bits);
  __syncthreads();
  GridDependencySync();

  KeyRange<Key, unsigned> range{0, 0, kMaxKey<Word>, 0, 0};
  unsigned count = 0;
  const RowView<Word> input = rows.Input<Word>(data, at);
  Candidates<Word> candidates{input, order, false, nullptr, 0, 0};
  for (int depth = plan.level_count;; --depth) {
    candidates.row = depth > 0 ? plan.levels[depth - 1].RowAt(rows.Block()) : input;
    candidates.is_input = depth == 0;
    // The level was sized for the worst alignment of the row. If the actual alignment leaves its
    // last group empty, dropping that group often saves a batch of loads.
    if (depth == 1) candidates.row.length = ((input.packs() - 1) >> plan.levels[0].log_packs) + 1;
    candidates.packs = candidates.groups != nullptr ? count << candidates.log_packs
                                                    : static_cast<unsigned>(candidates.row.packs());
    // At least k keys here are no worse than the upper bound of the level above, and often only a
    // few more. So first filter by that bound, and run the radix select only if the list overflows.
    range = {range.row_min, range.row_min, range.high, 0, ~0U};
    unsigned* const selected = lists + depth % 2 * plan.capacity;
    for (bool reuses_range = depth < plan.level_count;; reuses_range = false) {
      while (!reuses_range && !range.IsResolved(depth > 0 ? plan.target_count : plan.capacity)) {
        histogram.Accumulate(range, plan.bin_bits,
                             [&](const auto& visit) { candidates.ForEach(visit); });
        range =
            histogram.SelectBin(range, plan.bin_bits, {plan.k - 1, NanPolicy::kRankLast}, order);
      }
      count =
          FilterCandidates(candidates, range, plan, selected, depth == 0 ? sort.keys() : nullptr);
      if (count <= plan.capacity) break;
    }
    if (depth == 0) break;
    // The indices of the selected entries are the groups to search in the level below. At the top,
    // positions are indices already.
    if (depth < plan.level_count) {
      for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
        selected[slot] = static_cast<unsigned>(candidates.IndexAt(selected[slot]));
      __syncthreads();
    }
    candidates.groups = selected;
    candidates.log_packs = plan.levels[depth - 1].log_packs;
  }

  const TopkSort<Word> topk_sort{sort, histogram.counts, plan.bin_bits};
  topk_sort.Run(count, range.high - range.row_min, plan.k, [&](unsigned position, unsigned slot) {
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
    if (planned.level_count == 0) planned.capacity = UngroupedCapacity(planned.k, rows.length);
    std::array<core::Workspace::Part<Word>, kMaxLevels> parts;
    for (int i = 0; i < planned.level_count; ++i)
      parts[i] = workspace.Reserve<Word>(rows.count * planned.levels[i].pitch);

    const std::int64_t useful_threads = std::min(
        math::CeilDiv(max_candidates, KeyBatch<Word>::kSize),
        std::max<std::int64_t>(TargetThreads() / rows.count, max_candidates / kMaxKeysPerThread));
    unsigned threads = std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(
        std::max<std::int64_t>(useful_threads,
                               math::CeilDiv(planned.capacity, BlockRadixSort<Word>::kMaxItems)),
        2 * kLogicalWarp, kMaxBlockThreads)));
    const auto pitch = [&] { return math::CeilDiv(planned.capacity, threads) * threads; };
    const auto shared_bytes = [&] {
      return KeysOffset<Word>(threads) + BlockRadixSort<Word>::Bytes(0, pitch()) +
             (planned.level_count > 0 ? 2 : 1) * planned.capacity * sizeof(unsigned);
    };
    // Only the largest block with 8-byte keys can exceed a device's shared memory.
    if (shared_bytes() + kMaxStaticBytes > MaxSharedBytes()) threads /= 2;
    planned.bin_bits = BinBitsFor(threads);
    planned.sort = {static_cast<unsigned>(std::countr_zero(threads / kLogicalWarp)), pitch()};
    const Grid grid{rows.count, threads, shared_bytes(), planned.level_count > 0};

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
