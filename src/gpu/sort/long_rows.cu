// Rows of any length, by Onesweep (Adinets and Merrill, 2022): one read counts all digits, and then
// one kernel for each digit ranks a tile, learns from the tiles before it where its elements go,
// and writes them there. Digits in which no keys differ are skipped. The first pass makes the
// indices and the last widens them; in between, the outputs are one of the two buffers.

#include <optional>

#include "gpu/sort/digits.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

#ifndef SWEEP_THREADS
#define SWEEP_THREADS 512
#define SWEEP_ITEMS 15
#define SWEEP_BLOCKS 2
#endif
#ifndef SWEEP_LOOK
#define SWEEP_LOOK 4
#endif
constexpr unsigned kSweepThreads = SWEEP_THREADS;
constexpr unsigned kSweepTeams = kSweepThreads / kTeam;
constexpr unsigned kLookBack = SWEEP_LOOK;  // The tiles that are asked at once.

template <class Word, class Count>
constexpr unsigned kItems =
    std::min<unsigned>(SWEEP_ITEMS, SWEEP_ITEMS * 8 / (sizeof(Word) + sizeof(Count)));

// In place, an even number of passes is needed, which for bytes takes a second digit.
template <class Word>
constexpr unsigned kDigits = std::max<unsigned>(sizeof(Word), 2);

template <class Count>
using Atomic = std::conditional_t<sizeof(Count) == 8, Long, unsigned>;

// All that is cleared before a sort.
template <class Count>
struct Ledger {
  unsigned* varying;      // The digits in which keys differ.
  unsigned* tickets;      // For each digit, the tiles that were handed out.
  Atomic<Count>* totals;  // [row][digit][value]
  Count* reports;         // [tile][value]
};

template <class Word, class Count>
__global__ void __launch_bounds__(kThreads)
    CountDigits(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
                const Ledger<Count> ledger, const unsigned chunks) {
  __shared__ unsigned counts[sizeof(Word)][kRadix];
  for (auto& of_digit : counts) of_digit[threadIdx.x] = 0;
  __syncthreads();
  const std::int64_t index = blockIdx.x / chunks;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const KeyOf<Word> front = order.Key(row[0]);
  KeyOf<Word> differences = 0;
  constexpr std::int64_t kStep = kThreads * Batch<Word>::kPacks;
  for (std::int64_t pack = blockIdx.x % chunks * kStep + threadIdx.x; pack < row.packs();
       pack += chunks * kStep) {
    Batch<Word>(row, order, PacksFrom(pack, kThreads)).ForEach([&](KeyOf<Word> key, int) {
      differences |= key ^ front;
#pragma unroll
      for (unsigned d = 0; d < sizeof(Word); ++d) atomicAdd(&counts[d][key >> 8 * d & 0xff], 1U);
    });
  }
  NoteVarying(differences, ledger.varying);
  __syncthreads();
  for (unsigned d = 0; d < sizeof(Word); ++d) {
    const Atomic<Count> count = counts[d][threadIdx.x];
    if (count != 0)
      atomicAdd(&ledger.totals[(index * kDigits<Word> + d) * kRadix + threadIdx.x], count);
  }
}

// What a tile tells the later ones of one value of the digit: first its own count, and then where
// that value ends. The two top bits count the stages on from pass to pass, so nothing is cleared.
template <class Count>
class Reports {
 public:
  __device__ Reports(Count* mine, unsigned turn)
      : mine_(mine), own_((2 * turn + 1) % 4), end_((2 * turn + 2) % 4) {}

  __device__ void TellOwn(Count count) const { StoreFresh(mine_, count | own_ << kBits); }
  __device__ void TellEnd(Count end) const { StoreFresh(mine_, end | end_ << kBits); }

  // Where the value ends in the tile before. The first tile of a row tells only its end.
  __device__ Count LookBack(unsigned tiles_before) const {
    Count sum = 0;
    for (unsigned back = 1;;) {
      Count reports[kLookBack];
#pragma unroll
      for (unsigned i = 0; i < kLookBack; ++i)
        reports[i] = LoadFresh(mine_ - std::size_t{std::min(back + i, tiles_before)} * kRadix);
#pragma unroll
      for (const Count report : reports) {
        const Count stage = report >> kBits;
        if (stage != own_ && stage != end_) break;
        sum += report - (stage << kBits);
        if (stage == end_) return sum;
        ++back;
      }
    }
  }

  static constexpr int kBits = 8 * sizeof(Count) - 2;

 private:
  Count* mine_;
  Count own_, end_;
};

// Dense rows in the workspace. Those of `second` are null where the outputs serve.
template <class Word, class Count>
struct Buffers {
  struct Pair {
    Word* keys;
    Count* indices;
  } first, second;
};

struct Tiling {
  unsigned tiles;  // In a row.
  unsigned items;  // For each thread.
};

// The digits that get a pass.
__device__ inline unsigned PassesFor(unsigned varying, bool is_in_place) {
  const unsigned passes = varying != 0 ? varying : 1;
  return is_in_place && __popc(passes) % 2 != 0 ? passes | (passes + 1) : passes;
}

// Turns the teams' counts into the slots where each team's elements of a value begin. Returns the
// tile's count of this thread's value, and sets `start` to its first slot.
template <class Count>
__device__ __forceinline__ unsigned CountsToSlots(DigitCounts* counts,
                                                  const Reports<Count>& reports, bool tells,
                                                  unsigned& start) {
  unsigned count = 0;
  if (threadIdx.x < kRadix) {
#pragma unroll
    for (unsigned team = 0; team < kSweepTeams; ++team) count += counts[team].of[threadIdx.x];
    if (tells) reports.TellOwn(count);
  }
  start = TeamsPrefixSum(count).before;
  if (threadIdx.x < kRadix) {
    unsigned slot = start;
#pragma unroll
    for (unsigned team = 0; team < kSweepTeams; ++team) {
      const unsigned of_team = counts[team].of[threadIdx.x];
      counts[team].of[threadIdx.x] = static_cast<std::uint16_t>(slot);
      slot += of_team;
    }
  }
  return count;
}

template <class Word, class Count>
__global__ void __launch_bounds__(kSweepThreads, SWEEP_BLOCKS)
    Sweep(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
          const Ledger<Count> ledger, const Buffers<Word, Count> buffers, const Tiling tiling,
          const unsigned digit) {
  constexpr unsigned kMost = kItems<Word, Count>;
  __shared__ unsigned ticket;
  __shared__ Count shifts[kRadix];  // From a slot to its place in the row.
  Count* const indices = static_cast<Count*>(DynamicSharedMemory());
  Word* const keys = reinterpret_cast<Word*>(indices + kMost * kSweepThreads);
  DigitCounts* const counts = reinterpret_cast<DigitCounts*>(indices);  // Done with before those.

  const unsigned passes = PassesFor(*ledger.varying, data.input == data.values);
  if ((passes >> digit & 1) == 0) return;
  if (threadIdx.x == 0) ticket = atomicAdd(&ledger.tickets[digit], 1U);
  DigitCounts& mine = counts[TeamIndex()];
  mine.Clear();
  __syncthreads();

  const unsigned turn = __popc(passes & ((1U << digit) - 1));
  const unsigned turns_left = __popc(passes >> digit) - 1;
  const unsigned row = ticket / tiling.tiles;
  const unsigned tile = ticket % tiling.tiles;
  const Count begin = Count{tile} * tiling.items * kSweepThreads;
  const auto size = static_cast<unsigned>(
      std::min<Count>(tiling.items * kSweepThreads, static_cast<Count>(rows.length) - begin));
  const Rows::Starts at = rows.StartsOf(row);
  char* const out_indices =
      static_cast<char*>(data.indices) + at[Ranking::kIndices] * (rows.has_long_indices ? 8 : 4);
  const auto buffer = [&](unsigned left) -> typename Buffers<Word, Count>::Pair {
    const auto pair = left % 2 != 0 ? buffers.first : buffers.second;
    return {pair.keys != nullptr ? pair.keys + row * rows.length
                                 : static_cast<Word*>(data.values) + at[Ranking::kValues],
            pair.indices != nullptr ? pair.indices + row * rows.length
                                    : reinterpret_cast<Count*>(out_indices)};
  };
  const auto digit_of = [&](Word bits) {
    return static_cast<unsigned>(order.Key(bits) >> 8 * digit) % kRadix;
  };

  // Padding has the last digit. It is in the last tile, whose counts nobody asks for.
  const unsigned first = TeamIndex() * kTeam * tiling.items + TeamLane();
  const unsigned present =
      first < size ? std::min(tiling.items, math::CeilDiv(size - first, kTeam)) : 0;
  const Word* const from = (turn == 0 ? static_cast<const Word*>(data.input) + at[Ranking::kInput]
                                      : buffer(turns_left + 1).keys) +
                           begin;
  Word bits[kMost];
  unsigned slots[kMost];
#pragma unroll
  for (unsigned i = 0; i < kMost; ++i) bits[i] = i < present ? from[first + i * kTeam] : Word{0};
#pragma unroll
  for (unsigned i = 0; i < kMost; ++i) {
    const unsigned value = digit_of(bits[i]) | (i < present ? 0 : kRadix - 1);
    slots[i] = i < tiling.items ? mine.Rank(value) * kRadix + value : 0;
  }
  __syncthreads();

  const bool has_value = threadIdx.x < kRadix;
  const Reports<Count> reports(ledger.reports + std::size_t{ticket} * kRadix + threadIdx.x % kRadix,
                               turn);
  unsigned start = 0;
  const unsigned count = CountsToSlots(counts, reports, tile > 0, start);
  __syncthreads();
  Count place = 0;
  if (tile == 0) {
    const Atomic<Count>* const totals =
        ledger.totals + (std::size_t{row} * kDigits<Word> + digit) * kRadix;
    place = TeamsPrefixSum<Count>(has_value ? totals[threadIdx.x] : 0).before;
  }

  Count sources[kMost];
  const Count* const from_indices = buffer(turns_left + 1).indices;
#pragma unroll
  for (unsigned i = 0; i < kMost; ++i) {
    if (i >= present) continue;
    slots[i] = mine.of[slots[i] % kRadix] + slots[i] / kRadix;
    keys[slots[i]] = bits[i];
    sources[i] = begin + first + i * kTeam;
    if (turn != 0) sources[i] = from_indices[sources[i]];
  }
  if (has_value) {
    if (tile > 0) place = reports.LookBack(tile);
    reports.TellEnd(tile + 1 < tiling.tiles ? place + count : 0);
    shifts[threadIdx.x] = place - start;
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < kMost; ++i) {
    if (i < present) indices[slots[i]] = sources[i];
  }
  __syncthreads();

  const auto write = [&]<class Index>(Word* to, Index* to_indices) {
#pragma unroll 5
    for (unsigned slot = threadIdx.x; slot < size; slot += kSweepThreads) {
      const Word element = keys[slot];
      const Count target = shifts[digit_of(element)] + slot;
      if (to != nullptr) to[target] = element;
      to_indices[target] = static_cast<Index>(indices[slot]);
    }
  };
  const auto to = buffer(turns_left);
  Word* const to_keys = turns_left > 0 || data.values != nullptr ? to.keys : nullptr;
  void* const to_indices = turns_left > 0 ? static_cast<void*>(to.indices) : out_indices;
  if (turns_left > 0 ? sizeof(Count) == 8 : rows.has_long_indices) {
    write(to_keys, static_cast<std::uint64_t*>(to_indices));
  } else {
    write(to_keys, static_cast<std::uint32_t*>(to_indices));
  }
}

template <class Word, class Count>
Method Plan(const Ranking& ranking, core::Workspace& workspace, OrderOf<Word> order) {
  constexpr std::int64_t kTile = kItems<Word, Count> * kSweepThreads;
  const Rows rows(ranking);
  const std::int64_t items =
      math::CeilDiv(rows.length, math::CeilDiv(rows.length, kTile) * kSweepThreads);
  const Tiling tiling{static_cast<unsigned>(math::CeilDiv(rows.length, items * kSweepThreads)),
                      static_cast<unsigned>(items)};
  const Grid sweep{rows.count * tiling.tiles, kSweepThreads,
                   kTile * (sizeof(Word) + sizeof(Count))};
  const auto chunks = static_cast<unsigned>(
      std::min<std::int64_t>(tiling.tiles, math::CeilDiv(kBusyThreads / kThreads, rows.count)));

  constexpr std::int64_t kHead = 32;  // Room for `varying` and `tickets`.
  const std::int64_t totals = rows.count * kDigits<Word> * kRadix;
  const std::int64_t cleared = kHead + totals + sweep.blocks * kRadix;
  const auto ledger_part = workspace.Reserve<Count>(cleared);
  const std::int64_t elements = rows.count * rows.length;
  const bool lacks_values = ranking.rows.steps[Ranking::kValues] == 0;
  const bool lacks_room = ElementSize(ranking.index_type) < sizeof(Count);
  const auto keys = workspace.Reserve<Word>(elements * (lacks_values ? 2 : 1));
  const auto indices = workspace.Reserve<Count>(elements * (lacks_room ? 2 : 1));

  return [=](const core::Context& context, const Data& data) {
    Count* const memory = ledger_part.In(context);
    auto* const head = reinterpret_cast<unsigned*>(memory);
    const Ledger<Count> ledger{head, head + 1, reinterpret_cast<Atomic<Count>*>(memory + kHead),
                               memory + kHead + totals};
    const Buffers<Word, Count> buffers{{keys.In(context), indices.In(context)},
                                       {lacks_values ? keys.In(context) + elements : nullptr,
                                        lacks_room ? indices.In(context) + elements : nullptr}};
    ZeroBytes(context, memory, static_cast<std::size_t>(cleared) * sizeof(Count));
    Launch(context, CountDigits<Word, Count>, {rows.count * chunks}, rows, data, order, ledger,
           chunks);
    const unsigned digits = data.input == data.values ? kDigits<Word> : sizeof(Word);
    for (unsigned digit = 0; digit < digits; ++digit)
      Launch(context, Sweep<Word, Count>, sweep, rows, data, order, ledger, buffers, tiling, digit);
  };
}

}  // namespace

Method SortLongRows(const Ranking& ranking, core::Workspace& workspace) {
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    return HasNarrowCounts(ranking.rows.length)
               ? Plan<Word, std::uint32_t>(ranking, workspace, order)
               : Plan<Word, std::uint64_t>(ranking, workspace, order);
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
