// Rows of any length, by Onesweep (Adinets and Merrill, 2022): one read counts all digits, and then
// one kernel for each digit ranks a tile, learns from the tiles before it where its elements go,
// and writes them there. Digits in which no keys differ are skipped. The first pass makes the
// indices and the last widens them; in between, the outputs are one of the two buffers.
// Integers of 8 bytes that share their upper half, as most ids do, travel without it.

#include <utility>

#include "gpu/sort/digits.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kSweepThreads = 512;
constexpr unsigned kSweepTeams = kSweepThreads / kLogicalWarp;
constexpr unsigned kLookBack = 2;  // The tiles that are asked at once.

// For each thread. Large tiles write long runs, and these fill a block's shared memory.
template <class Word, class Count>
constexpr unsigned kItems = std::min<unsigned>(15, 120 / (sizeof(Word) + sizeof(Count)));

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
  Count* uppers;          // [row]: the upper half of the first element, if it is such an integer.
  Atomic<Count>* totals;  // [row][digit][value]
  Count* reports;         // [tile][value]
};

template <class Word, class Count>
__global__ void __launch_bounds__(kThreads)
    CountDigits(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
                const Ledger<Count> ledger, const unsigned chunks, const std::uint64_t* proceed) {
  __shared__ unsigned counts[sizeof(Word)][kRadix];
  GridDependencySync();
  if (IsStopped(proceed)) {
    // Only a digit that has no pass varies.
    if (blockIdx.x == 0 && threadIdx.x == 0) *ledger.varying = 1U << kDigits<Word>;
    return;
  }
  for (auto& of_digit : counts) of_digit[threadIdx.x] = 0;
  __syncthreads();
  const std::int64_t index = blockIdx.x / chunks;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const KeyOf<Word> front = order.Key(row[0]);
  if (ledger.uppers != nullptr && threadIdx.x == 0)
    ledger.uppers[index] = static_cast<Count>(Long{row[0]} >> 32);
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

  __device__ void TellOwn(Count count) const { StoreRelaxed(mine_, count | own_ << kBits); }
  __device__ void TellEnd(Count end) const { StoreRelaxed(mine_, end | end_ << kBits); }

  // Where the value ends in the tile before. The first tile of a row tells only its end.
  __device__ Count LookBack(unsigned tiles_before) const {
    Count sum = 0;
    for (unsigned back = 1;;) {
      Count reports[kLookBack];
#pragma unroll
      for (unsigned i = 0; i < kLookBack; ++i)
        reports[i] = LoadRelaxed(mine_ - std::size_t{std::min(back + i, tiles_before)} * kRadix);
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

// But for the last, the tiles of a row have one size: a whole number of teams' shares.
struct Tiling {
  math::Divider<unsigned> of_row;
  unsigned size;
  unsigned items;  // Of a thread.
};

// The digits that get a pass.
__device__ inline unsigned PassesFor(unsigned varying, bool is_in_place) {
  const unsigned passes = varying != 0 ? varying : 1;
  return is_in_place && __popc(passes) % 2 != 0 ? passes | (passes + 1) : passes;
}

// One row's memory in one pass. Null indices are not there yet, and null keys are not wanted.
template <class Word, class Count>
struct Route {
  __device__ Route(const Rows& rows, const Data& data, const Ledger<Count>& ledger,
                   const Buffers<Word, Count>& buffers, unsigned row, bool is_first,
                   unsigned turns_left) {
    const Rows::Starts at = rows.StartsOf(row);
    Word* const values = data.values != nullptr
                             ? static_cast<Word*>(data.values) + at[SortProblem::kValues]
                             : nullptr;
    void* const indices = static_cast<char*>(data.indices) +
                          at[SortProblem::kIndices] * (rows.has_long_indices ? 8 : 4);
    const std::int64_t start = row * rows.length;
    const Pair first{buffers.first.keys + start, buffers.first.indices + start};
    const Pair second{buffers.second.keys != nullptr ? buffers.second.keys + start : values,
                      buffers.second.indices != nullptr ? buffers.second.indices + start
                                                        : static_cast<Count*>(indices)};
    const Pair from = turns_left % 2 == 0 ? first : second;
    const Pair to = turns_left % 2 == 0 ? second : first;
    from_keys =
        is_first ? static_cast<const Word*>(data.input) + at[SortProblem::kInput] : from.keys;
    from_indices = is_first ? nullptr : from.indices;
    to_keys = turns_left == 0 ? values : to.keys;
    to_indices = turns_left == 0 ? indices : to.indices;
    writes_long_indices = turns_left == 0 ? rows.has_long_indices : sizeof(Count) == 8;
    if (sizeof(Word) == 8 && ledger.uppers != nullptr && *ledger.varying >> 4 == 0) {
      upper = static_cast<unsigned>(ledger.uppers[row]);
      reads_halves = !is_first;
      writes_halves = turns_left > 0;
    }
  }

  using Pair = typename Buffers<Word, Count>::Pair;

  const Word* from_keys;
  const Count* from_indices;
  Word* to_keys;
  void* to_indices;
  bool writes_long_indices;
  bool reads_halves = false, writes_halves = false;
  unsigned upper = 0;
};

struct Span {
  unsigned start, count;
};

// The pass of one digit over one tile.
template <class Word, class Count>
struct TilePass {
  static constexpr unsigned kMine = kItems<Word, Count>;

  __device__ unsigned DigitOf(Word bits) const {
    return static_cast<unsigned>(order.Key(bits) >> 8 * digit) % kRadix;
  }

  // Past the end of the tile, its last element again.
  template <class T>
  __device__ __forceinline__ void LoadShare(const T* row, unsigned first, T (&mine)[kMine]) const {
    if (first + (kMine - 1) * kLogicalWarp < size) {
      const T* const from = row + begin + first;
#pragma unroll
      for (unsigned i = 0; i < kMine; ++i) mine[i] = from[i * kLogicalWarp];
    } else {
#pragma unroll
      for (unsigned i = 0; i < kMine; ++i)
        mine[i] = row[begin + std::min(first + i * kLogicalWarp, size - 1)];
    }
  }

  // Leaves the tile in shared memory, in the order of the digit. A thread below `kRadix` stands for
  // that value of the digit: it calls `tell(count)` as soon as it can, and gets the value's slots.
  template <class Tell>
  __device__ __forceinline__ Span Arrange(const Route<Word, Count>& route, const Tell& tell) const {
    DigitCounts* const counts = reinterpret_cast<DigitCounts*>(indices);  // Done with before those.
    DigitCounts& mine = counts[WarpId()];
    mine.Clear();
    const unsigned first = WarpId() * kLogicalWarp * items + LaneId();
    const unsigned my_items = first - LaneId() < size ? items : 0;
    Word bits[kMine] = {};
    unsigned slots[kMine];
    if (my_items > 0 && route.reads_halves) {
      unsigned halves[kMine];
      LoadShare(reinterpret_cast<const unsigned*>(route.from_keys), first, halves);
#pragma unroll
      for (unsigned i = 0; i < kMine; ++i)
        bits[i] = static_cast<Word>(Long{route.upper} << 32 | halves[i]);
    } else if (my_items > 0) {
      LoadShare(route.from_keys, first, bits);
    }
#pragma unroll
    for (unsigned i = 0; i < kMine; ++i) {
      // Padding has the last value. It is in the last tile, whose counts nobody asks for.
      const unsigned value = DigitOf(bits[i]) | (first + i * kLogicalWarp < size ? 0 : kRadix - 1);
      // Without a branch here ptxas interleaves two rankings, and runs out of predicates.
      slots[i] = i < my_items ? mine.Rank(value) * kRadix + value : 0;
    }
    const bool has_value = threadIdx.x < kRadix;
    __syncthreads();
    unsigned count = 0;
    if (has_value) {
#pragma unroll
      for (unsigned team = 0; team < kSweepTeams; ++team) count += counts[team].of[threadIdx.x];
      tell(count);
    }
    const unsigned start = BlockPrefixSum(count).before;
    if (has_value) {
      unsigned slot = start;
#pragma unroll
      for (unsigned team = 0; team < kSweepTeams; ++team) {
        std::uint16_t& of_team = counts[team].of[threadIdx.x];
        slot += std::exchange(of_team, static_cast<std::uint16_t>(slot));
      }
    }
    __syncthreads();

    Count sources[kMine];
#pragma unroll
    for (unsigned i = 0; i < kMine; ++i) slots[i] = mine.of[slots[i] % kRadix] + slots[i] / kRadix;
    Scatter(bits, slots, my_items, keys);
#pragma unroll
    for (unsigned i = 0; i < kMine; ++i) sources[i] = begin + first + i * kLogicalWarp;
    if (my_items > 0 && route.from_indices != nullptr)
      LoadShare(route.from_indices, first, sources);
    __syncthreads();
    Scatter(sources, slots, my_items, indices);
    return {start, count};
  }

  template <class T>
  __device__ __forceinline__ static void Scatter(const T (&mine)[kMine],
                                                 const unsigned (&slots)[kMine], unsigned count,
                                                 T* to) {
#pragma unroll
    for (unsigned i = 0; i < kMine; ++i) {
      if (i < count) to[slots[i]] = mine[i];
    }
  }

  // `shifts` lead from the slots of each value to its places in the row.
  template <class Index>
  __device__ __forceinline__ void Write(const Count* shifts, const Route<Word, Count>& route,
                                        Index* to_indices) const {
#pragma unroll 5
    for (unsigned slot = threadIdx.x; slot < size; slot += kSweepThreads) {
      const Word bits = keys[slot];
      const Count place = shifts[DigitOf(bits)] + slot;
      if (route.writes_halves) {
        reinterpret_cast<unsigned*>(route.to_keys)[place] = static_cast<unsigned>(bits);
      } else if (route.to_keys != nullptr) {
        route.to_keys[place] = bits;
      }
      to_indices[place] = static_cast<Index>(indices[slot]);
    }
  }

  OrderOf<Word> order;
  unsigned digit;
  Count begin;
  unsigned size;
  unsigned items;
  Word* keys;
  Count* indices;
};

// Blocks draw tiles in their order, so that all that a tile waits for is running.
template <class Word, class Count>
__global__ void __launch_bounds__(kSweepThreads, 2)
    Sweep(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
          const Ledger<Count> ledger, const Buffers<Word, Count> buffers, const Tiling tiling,
          const unsigned digit) {
  __shared__ unsigned drawn;
  __shared__ Count shifts[kRadix];
  Count* const indices = static_cast<Count*>(DynamicSharedMemory());
  Word* const keys = reinterpret_cast<Word*>(indices + kItems<Word, Count> * kSweepThreads);

  GridDependencySync();
  const unsigned passes = PassesFor(*ledger.varying, data.input == data.values);
  if ((passes >> digit & 1) == 0) return;
  const unsigned turn = __popc(passes & ((1U << digit) - 1));
  if (threadIdx.x == 0) drawn = atomicAdd(&ledger.tickets[digit], 1U);
  __syncthreads();

  const unsigned ticket = drawn;
  const unsigned row = tiling.of_row.Divide(ticket).quotient;
  const unsigned tile = tiling.of_row.Divide(ticket).remainder;
  const Route<Word, Count> route(rows, data, ledger, buffers, row, turn == 0,
                                 __popc(passes >> digit) - 1U);
  const Count begin = Count{tile} * tiling.size;
  const auto size =
      static_cast<unsigned>(std::min<Count>(tiling.size, static_cast<Count>(rows.length) - begin));
  const TilePass<Word, Count> pass{order, digit, begin, size, tiling.items, keys, indices};
  const Reports<Count> reports(ledger.reports + std::size_t{ticket} * kRadix + threadIdx.x % kRadix,
                               turn);
  const Span span = pass.Arrange(route, [&](unsigned count) {
    if (tile > 0) reports.TellOwn(count);
  });

  const bool has_value = threadIdx.x < kRadix;
  Count place = 0;
  if (tile == 0) {
    const std::size_t first = (std::size_t{row} * kDigits<Word> + digit) * kRadix;
    place = BlockPrefixSum<Count>(has_value ? ledger.totals[first + threadIdx.x] : 0).before;
  }
  if (has_value) {
    if (tile > 0) place = reports.LookBack(tile);
    reports.TellEnd(tile + 1 < tiling.of_row.divisor() ? place + span.count : 0);
    shifts[threadIdx.x] = place - span.start;
  }
  __syncthreads();
  if (route.writes_long_indices) {
    pass.Write(shifts, route, static_cast<std::uint64_t*>(route.to_indices));
  } else {
    pass.Write(shifts, route, static_cast<std::uint32_t*>(route.to_indices));
  }
}

template <class Word, class Count>
Method Plan(const SortProblem& ranking, core::Workspace& workspace, OrderOf<Word> order) {
  constexpr std::int64_t kTile = kItems<Word, Count> * kSweepThreads;
  const Rows rows(ranking);
  // A small sort is done sooner in smaller tiles.
  const std::int64_t items = std::clamp<std::int64_t>(
      math::CeilDiv(rows.count * rows.length, kBusyThreads / 4), 5, kItems<Word, Count>);
  const std::int64_t share = items * kLogicalWarp;
  const std::int64_t size =
      math::CeilDiv(rows.length, math::CeilDiv(rows.length, share * kSweepTeams) * share) * share;
  const std::int64_t tiles = math::CeilDiv(rows.length, size);
  const Tiling tiling{math::Divider<unsigned>(tiles), static_cast<unsigned>(size),
                      static_cast<unsigned>(items)};
  const Grid sweep =
      WithPdl({rows.count * tiles, kSweepThreads, kTile * (sizeof(Word) + sizeof(Count))});
  const auto chunks =
      static_cast<unsigned>(std::min(tiles, math::CeilDiv(kBusyThreads / kThreads, rows.count)));

  constexpr std::int64_t kHead = 32;  // Room for `varying` and `tickets`.
  const std::int64_t totals = rows.count * kDigits<Word> * kRadix;
  const std::int64_t cleared = kHead + totals + rows.count * tiles * kRadix;
  const auto ledger_part = workspace.Reserve<Count>(cleared);
  const bool has_uppers = sizeof(Word) == 8 && IsInteger(ranking.dtype);
  const auto uppers = workspace.Reserve<Count>(has_uppers ? rows.count : 0);
  const std::int64_t elements = rows.count * rows.length;
  const bool lacks_values = ranking.rows.steps[SortProblem::kValues] == 0;
  const bool lacks_room = ElementSize(ranking.index_type) < sizeof(Count);
  const auto keys = workspace.Reserve<Word>(elements * (lacks_values ? 2 : 1));
  const auto indices = workspace.Reserve<Count>(elements * (lacks_room ? 2 : 1));

  return [=](const core::Context& context, const Data& data) {
    Count* const memory = ledger_part.In(context);
    auto* const head = reinterpret_cast<unsigned*>(memory);
    const Ledger<Count> ledger{head, head + 1, has_uppers ? uppers.In(context) : nullptr,
                               reinterpret_cast<Atomic<Count>*>(memory + kHead),
                               memory + kHead + totals};
    const Buffers<Word, Count> buffers{{keys.In(context), indices.In(context)},
                                       {lacks_values ? keys.In(context) + elements : nullptr,
                                        lacks_room ? indices.In(context) + elements : nullptr}};
    ZeroBytes(context, memory, static_cast<std::size_t>(cleared) * sizeof(Count));
    Launch(context, CountDigits<Word, Count>, {rows.count * chunks}, rows, data, order, ledger,
           chunks, context.proceed);
    const unsigned digits = data.input == data.values ? kDigits<Word> : sizeof(Word);
    for (unsigned digit = 0; digit < digits; ++digit)
      Launch(context, Sweep<Word, Count>, sweep, rows, data, order, ledger, buffers, tiling, digit);
  };
}

}  // namespace

Method SortLongRows(const SortProblem& ranking, core::Workspace& workspace) {
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    return HasNarrowCounts(ranking.rows.length)
               ? Plan<Word, std::uint32_t>(ranking, workspace, order)
               : Plan<Word, std::uint64_t>(ranking, workspace, order);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
