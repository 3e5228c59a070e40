// The best k of a row, for k up to 2048, in one read. The best k elements lie in the k groups whose
// own best are best. So a streaming kernel writes the best key of each group of neighbours, and
// again of groups of those while they are many. One block for each row then descends the levels:
// in each it selects k entries among the groups that won above. No order of the data is slow.

#include <array>
#include <bit>
#include <cmath>

#include "gpu/select/key_range.cuh"
#include "gpu/sort/digits.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 512;
constexpr int kMaxLevels = 6;
// Up to here it is quicker to compare each winner with all others than to sort them.
constexpr unsigned kMaxCompared = 160;
// What a block reads about as soon as a kernel is launched.
constexpr std::int64_t kQuickRead = 16384;

// At least a whole sector.
constexpr std::int64_t SmallestGroup(std::size_t element_size) {
  return std::max<std::int64_t>(8, 2 * kPackBytes / static_cast<std::int64_t>(element_size));
}

// The best keys of the groups of the level below. Rows are whole packs.
template <class Word>
struct Level {
  __device__ Row<Word> RowAt(std::int64_t row) const { return {keys + row * pitch, length, 1}; }

  Word* keys;
  std::int64_t pitch, length;
  unsigned log_packs;  // Of a group.
};

// `below` has no keys for the input itself. A block writes the groups of one chunk of a row.
template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    PlayAlong(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const Level<Word> below, const Level<Word> level,
              const math::Divider<std::uint64_t> chunks) {
  GridDependencySync();
  const auto [index, chunk] = chunks.Divide(static_cast<std::uint64_t>(rows.Block()));
  const auto at = static_cast<std::int64_t>(index);
  const Row<Word> row =
      below.keys != nullptr ? below.RowAt(at) : rows.Input<Word>(data, rows.StartsOf(at));
  const auto pack_at = PacksFrom(
      static_cast<std::int64_t>(chunk) * kStreamingThreads * Batch<Word>::kPacks + threadIdx.x,
      kStreamingThreads);
  const Batch<Word> batch(row, order, pack_at);
  const unsigned lanes = 1U << level.log_packs;
  KeyOf<Word> best[Batch<Word>::kPacks];
#pragma unroll
  for (auto& of_pack : best) of_pack = kLastKey<Word>;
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

// The first level of a strided dimension: neighbouring threads take the same group of neighbouring
// rows.
template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    PlayAcross(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
               const Level<Word> level, const math::Divider<std::uint64_t> count) {
  GridDependencySync();
  const auto [rest, index] =
      count.Divide(static_cast<std::uint64_t>(rows.Block() * kStreamingThreads + threadIdx.x));
  const auto group = static_cast<std::int64_t>(rest);
  const auto at = static_cast<std::int64_t>(index);
  if (group >= level.length) return;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(at));
  const std::int64_t end = std::min(row.FirstOf((group + 1) << level.log_packs), row.length);
  KeyOf<Word> best = kLastKey<Word>;
#pragma unroll 8
  for (std::int64_t i = row.FirstOf(group << level.log_packs); i < end; ++i)
    best = std::min(best, order.Key(row[i]));
  level.keys[at * level.pitch + group] = static_cast<Word>(best);
}

// The packs of a level that are still in play: those of the `groups`, or all if that is null.
template <class Word>
struct Field {
  static constexpr int kPack = Row<Word>::kPack;

  __device__ std::int64_t PackAt(unsigned pack) const {
    if (pack >= packs) return row.packs();
    if (groups == nullptr) return pack;
    return (std::int64_t{groups[pack >> log_packs]} << log_packs) +
           (pack & ((1U << log_packs) - 1));
  }

  __device__ std::int64_t IndexAt(unsigned position) const {
    return row.FirstOf(PackAt(position / kPack)) + position % kPack;
  }

  __device__ __forceinline__ Batch<Word> Load(unsigned first) const {
    return {row, order, [&](int u) { return PackAt(first + u); }};
  }

  Row<Word> row;
  OrderOf<Word> order;
  const unsigned* groups;
  unsigned log_packs;
  unsigned packs;
};

template <class Word>
struct Tournament {
  std::array<Level<Word>, kMaxLevels> levels;
  int level_count;
  unsigned k;
  unsigned aim;   // The most winners that narrowing leaves. A few more than k save a pass.
  unsigned room;  // The most that a level may have.
  unsigned bin_bits;
  typename BlockSort<Word>::Shape sort;
};

// Lists the positions of the keys up to the end of `bracket`, and of ties only the first. Returns
// how many they are, or gives up with more than there is room for. Unless it is null, `keys` gets
// their distances from the least, which have fewer digits to sort.
template <class Word, class Key>
__device__ __forceinline__ unsigned Sift(const Field<Word>& field,
                                         const Bracket<Key, unsigned>& bracket,
                                         const Tournament<Word>& plan, unsigned* winners,
                                         Word* keys) {
  constexpr unsigned kPacks = Batch<Word>::kPacks;
  Sieve<Key, unsigned> sieve{bracket.low, bracket.high, plan.k - bracket.below};
  for (unsigned first = 0; first < field.packs && sieve.kept() <= plan.room;
       first += kPacks * blockDim.x) {
    const unsigned pack = first + threadIdx.x * kPacks;
    const Batch<Word> batch = field.Load(pack);
    sieve.Pass(batch, [&](unsigned slot, int i) {
      if (slot >= plan.room) return;
      winners[slot] = pack * field.kPack + i;
      if (keys != nullptr) keys[slot] = static_cast<Word>(batch.KeyAt(i) - bracket.least);
    });
  }
  return sieve.kept();
}

// Writes the first k of `count` winners, whose keys are in `sort`.
template <class Word, class Put>
__device__ __forceinline__ void Award(const BlockSort<Word>& sort, unsigned count, unsigned k,
                                      const Put& put) {
  if (count > kMaxCompared) {
    sort.Run(count);
    for (unsigned place = threadIdx.x; place < k; place += blockDim.x)
      put(place, sort.sorted()[place]);
    return;
  }
  for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x) {
    const Word key = sort.keys()[slot];
    unsigned place = 0;
#pragma unroll 8
    for (unsigned other = 0; other < count; ++other) {
      const Word rival = sort.keys()[other];
      place += (other < slot ? rival <= key : rival < key) ? 1 : 0;
    }
    if (place < k) put(place, slot);
  }
}

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    Descend(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
            const TRIOPS_GRID_CONSTANT Tournament<Word> plan) {
  using Key = KeyOf<Word>;
  constexpr unsigned kPacks = Batch<Word>::kPacks;
  auto& census = *static_cast<Census<Key, unsigned>*>(DynamicSharedMemory());
  // The sort's counters come first, and take the end of the census when that is done with.
  static_assert(BlockSort<Word>::Bytes(kMaxBlockThreads, 0) <= sizeof(census));
  const BlockSort<Word> sort(
      reinterpret_cast<char*>(&census + 1) - BlockSort<Word>::Bytes(blockDim.x, 0), plan.sort);
  auto* const lists = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(&census + 1) +
                                                  BlockSort<Word>::Bytes(0, plan.sort.pitch));
  __shared__ Rows::Starts at;
  if (threadIdx.x == 0) at = rows.StartsOf(rows.Block());
  census.Clear(plan.bin_bits);
  __syncthreads();
  GridDependencySync();

  Bracket<Key, unsigned> bracket{0, 0, kLastKey<Word>, 0, 0};
  unsigned count = 0;
  const Row<Word> input = rows.Input<Word>(data, at);
  Field<Word> field{input, order, nullptr, 0, 0};
  for (int depth = plan.level_count;; --depth) {
    field.row = depth > 0 ? plan.levels[depth - 1].RowAt(rows.Block()) : input;
    field.order = depth > 0 ? OrderOf<Word>() : order;
    field.packs = field.groups != nullptr ? count << field.log_packs
                                          : static_cast<unsigned>(field.row.packs());
    // At least k keys are no worse than the bracket of the level above, and often few more.
    bracket = {bracket.least, bracket.least, bracket.high, 0, ~0U};
    unsigned* const winners = lists + depth % 2 * plan.room;
    for (bool guesses = depth < plan.level_count;; guesses = false) {
      while (!guesses && !bracket.IsTight(plan.aim)) {
        census.Take(bracket, plan.bin_bits, [&](const auto& visit) {
          for (unsigned pack = threadIdx.x * kPacks; pack < field.packs;
               pack += kPacks * blockDim.x)
            field.Load(pack).ForEach(visit);
        });
        bracket = census.Choose(bracket, plan.bin_bits, {plan.k - 1, Nans::kRankLast}, order);
      }
      count = Sift(field, bracket, plan, winners, depth == 0 ? sort.keys() : nullptr);
      if (count <= plan.room) break;
    }
    if (depth == 0) break;
    for (unsigned slot = threadIdx.x; slot < count; slot += blockDim.x)
      winners[slot] = static_cast<unsigned>(field.IndexAt(winners[slot]));
    __syncthreads();
    field.groups = winners;
    field.log_packs = plan.levels[depth - 1].log_packs;
  }

  Award(sort, count, plan.k, [&](unsigned place, unsigned slot) {
    const std::int64_t index = field.IndexAt(lists[slot]);
    const auto key = static_cast<Word>(sort.keys()[slot] + bracket.least);
    rows.Put(data, at, place, order.IsExact(key) ? order.Bits(key) : input[index], index);
  });
}

// Adds levels that leave the last kernel about as much to read in each. Returns the most of that.
template <class Word>
std::int64_t AddLevels(Tournament<Word>& plan, const Rows& rows) {
  constexpr std::int64_t kPack = Row<Word>::kPack;
  constexpr std::int64_t kSmallestGroup = SmallestGroup(sizeof(Word));
  const std::int64_t k = plan.k;
  std::int64_t length = rows.length;
  std::int64_t widest = 0;
  const double ratio = static_cast<double>(length) / static_cast<double>(k);
  const std::int64_t largest = std::clamp(kQuickRead / k, 2 * kSmallestGroup, kLogicalWarp * kPack);
  const int levels = std::clamp(
      static_cast<int>(std::ceil(std::log(ratio) / std::log(largest) - 1.25)), 1, kMaxLevels);
  for (; plan.level_count < levels; ++plan.level_count) {
    const double group = std::pow(static_cast<double>(length) / static_cast<double>(k),
                                  1.0 / (levels - plan.level_count + 1));
    const auto log_packs = static_cast<unsigned>(std::lround(
        std::log2(std::clamp<double>(group, kSmallestGroup, kLogicalWarp * kPack) / kPack)));
    const std::int64_t groups =
        math::CeilDiv(Row<Word>::MostPacks(length), std::int64_t{1} << log_packs);
    if (groups <= k) break;
    length = groups;
    plan.levels[plan.level_count] = {nullptr, math::CeilDiv(length, kPack) * kPack, length,
                                     log_packs};
    widest = std::max(widest, plan.aim * kPack << log_packs);
  }
  // The fewer the groups, the more of them hold several winners.
  plan.room += static_cast<unsigned>(plan.aim * k * 2 / 3 / std::max(length, 3 * k) + k / 32 + 24);
  return std::max(widest, length);
}

}  // namespace

bool PlaysGroups(const SortProblem& ranking, std::int64_t k) {
  // Below it, a second kernel costs more than the passes that it saves.
  constexpr std::int64_t kShortestRow = 4096;
  const std::int64_t length = ranking.rows.length;
  return length >= std::max(3 * SmallestGroup(ElementSize(ranking.dtype)) * k, kShortestRow) &&
         length * ranking.rows.count() > kQuickRead;
}

Method TopByTournament(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k) {
  const Rows rows(ranking);
  const bool is_across = ranking.rows.IsAcrossRows(SortProblem::kInput);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    Tournament<Word> planned{};
    planned.k = static_cast<unsigned>(k);
    planned.room = planned.aim = planned.k + planned.k / 16 + 24;
    const std::int64_t widest = PlaysGroups(ranking, k) ? AddLevels(planned, rows) : rows.length;
    std::array<core::Workspace::Part<Word>, kMaxLevels> parts;
    for (int i = 0; i < planned.level_count; ++i)
      parts[i] = workspace.Reserve<Word>(rows.count * planned.levels[i].pitch);

    const std::int64_t useful =
        std::min(math::CeilDiv(widest, Batch<Word>::kSize),
                 std::max<std::int64_t>(kBusyThreads / 2 / rows.count, widest / 128));
    const unsigned threads = std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(
        std::max<std::int64_t>(useful, math::CeilDiv(planned.room, BlockSort<Word>::kMaxItems)),
        2 * kLogicalWarp, kMaxBlockThreads)));
    planned.bin_bits = BinBitsFor(threads);
    planned.sort = {static_cast<unsigned>(std::countr_zero(threads / kLogicalWarp)),
                    math::CeilDiv(planned.room, threads) * threads};
    const Grid grid{rows.count, threads,
                    sizeof(Census<KeyOf<Word>, unsigned>) +
                        BlockSort<Word>::Bytes(0, planned.sort.pitch) +
                        2 * planned.room * sizeof(unsigned),
                    planned.level_count > 0};

    return [=](const core::Context& context, const Data& data) {
      Tournament<Word> plan = planned;
      for (int i = 0; i < plan.level_count; ++i) {
        Level<Word>& level = plan.levels[i];
        level.keys = parts[i].In(context);
        if (i == 0 && is_across) {
          LaunchOverRows(
              context, PlayAcross<Word>,
              {math::CeilDiv(rows.count * level.length, kStreamingThreads), kStreamingThreads},
              rows, data, order, level, math::Divider<std::uint64_t>(rows.count));
          continue;
        }
        const std::int64_t chunks =
            math::CeilDiv(level.length << level.log_packs, kStreamingThreads * Batch<Word>::kPacks);
        LaunchOverRows(context, PlayAlong<Word>, {rows.count * chunks, kStreamingThreads, 0, i > 0},
                       rows, data, i == 0 ? order : OrderOf<Word>(),
                       i == 0 ? Level<Word>{} : plan.levels[i - 1], level,
                       math::Divider<std::uint64_t>(chunks));
      }
      LaunchOverRows(context, Descend<Word>, grid, rows, data, order, plan);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
