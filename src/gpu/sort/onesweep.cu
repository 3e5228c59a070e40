// Onesweep (Adinets and Merrill, 2022): an LSD radix sort with 8-bit digits, for rows too long for
// the other sorts. Each row is cut into tiles, and each block takes one tile.
// 1. `OnesweepHistogram` reads the input once and counts every digit of every row.
// 2. `OnesweepPass`, once for each digit, ranks a tile in shared memory, finds each bin's offset by
//    decoupled look-back over the earlier tiles, and scatters the tile there.
//
// A pass returns at once if all keys agree in its digit. The first pass generates the indices and
// the last widens them; in between, the outputs serve as one of the two ping-pong buffers. If each
// row's 8-byte integers share their high word, as most ids do, only low words move between passes.
// On an H200, that saves 2% of the time.

#include <utility>

#include "gpu/sort/block_radix_sort.cuh"
#include "gpu/sort/onesweep_look_back.cuh"
#include "gpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kPassThreads = 512;
constexpr unsigned kPassWarps = kPassThreads / kLogicalWarp;

// Items per thread. Larger tiles write longer runs, and 512 threads of 120 bytes each fill 60 KiB
// of shared memory.
template <class Word, class Count>
constexpr unsigned kItems = std::min<unsigned>(15, 120 / (sizeof(Word) + sizeof(Count)));

// A sort in place needs an even number of passes, so one-byte keys get a second, constant digit.
template <class Word>
constexpr unsigned kDigits = std::max<unsigned>(sizeof(Word), 2);

template <class Count>
using Atomic = std::conditional_t<sizeof(Count) == 8, UInt64, unsigned>;

// The sort's bookkeeping in the workspace. All but `high_words` is zeroed before each sort.
template <class Count>
struct Counters {
  unsigned* varying;          // A bit for each digit in which some keys differ.
  unsigned* next_tile;        // [digit]: how many tiles blocks have taken.
  Count* high_words;          // [row]: of its first element. Null unless keys are 8-byte integers.
  Atomic<Count>* histograms;  // [row][digit][bin]
  Count* status;              // [tile][bin]: see `BinLookBack`.
};

// Each row has `chunks` blocks, which count in shared memory and then add to the row's histograms.
template <class Word, class Count>
__global__ void __launch_bounds__(kThreads)
    OnesweepHistogram(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                      const OrderOf<Word> order, const Counters<Count> counters,
                      const unsigned chunks, const std::uint64_t* proceed) {
  __shared__ unsigned counts[sizeof(Word)][kRadix];
  GridDependencySync();
  if (IsStopped(proceed)) {
    // Mark only a digit beyond the key's last as varying, so that every pass returns at once.
    if (blockIdx.x == 0 && threadIdx.x == 0) *counters.varying = 1U << kDigits<Word>;
    return;
  }
  for (auto& of_digit : counts) of_digit[threadIdx.x] = 0;
  __syncthreads();
  const std::int64_t index = blockIdx.x / chunks;
  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const KeyOf<Word> first_key = order.Key(row[0]);
  if (counters.high_words != nullptr && threadIdx.x == 0)
    counters.high_words[index] = static_cast<Count>(UInt64{row[0]} >> 32);
  KeyOf<Word> differences = 0;
  constexpr std::int64_t kPacksPerBlock = kThreads * KeyBatch<Word>::kPacks;
  for (std::int64_t pack = blockIdx.x % chunks * kPacksPerBlock + threadIdx.x; pack < row.packs();
       pack += chunks * kPacksPerBlock) {
    KeyBatch<Word>(row, order, PacksFrom(pack, kThreads)).ForEach([&](KeyOf<Word> key, int) {
      differences |= key ^ first_key;
#pragma unroll
      for (unsigned d = 0; d < sizeof(Word); ++d) atomicAdd(&counts[d][key >> 8 * d & 0xff], 1U);
    });
  }
  MarkVaryingDigits(differences, counters.varying);
  __syncthreads();
  for (unsigned d = 0; d < sizeof(Word); ++d) {
    const Atomic<Count> count = counts[d][threadIdx.x];
    if (count != 0)
      atomicAdd(&counters.histograms[(index * kDigits<Word> + d) * kRadix + threadIdx.x], count);
  }
}

// The ping-pong buffers in the workspace. A null member of `second` means that the output serves.
template <class Word, class Count>
struct Buffers {
  struct Pair {
    Word* keys;
    Count* indices;
  } first, second;
};

// All tiles of a row but the last have `size` elements, a multiple of one warp's items.
struct Tiling {
  math::Divider<unsigned> per_row;
  unsigned size;
  unsigned items;  // Per thread.
};

// Returns a bit for each digit that gets a pass: at least one, and in place an even number.
__device__ inline unsigned PassesFor(unsigned varying, bool is_in_place) {
  const unsigned passes = varying != 0 ? varying : 1;
  return is_in_place && __popc(passes) % 2 != 0 ? passes | (passes + 1) : passes;
}

// Where one pass reads and writes one row, such that the last pass ends in the outputs.
// `from_indices` is null in the first pass, and `to_keys` in the last one of an argsort.
template <class Word, class Count>
struct PassBuffers {
  __device__ PassBuffers(const DeviceRows& rows, const Data& data, const Counters<Count>& counters,
                         const Buffers<Word, Count>& buffers, unsigned row, bool is_first,
                         unsigned passes_left) {
    const DeviceRows::Starts at = rows.StartsOf(row);
    Word* const values = data.values != nullptr
                             ? static_cast<Word*>(data.values) + at[SortProblem::kValues]
                             : nullptr;
    void* const indices = static_cast<char*>(data.indices) +
                          at[SortProblem::kIndices] * (rows.has_int64_indices ? 8 : 4);
    const std::int64_t start = row * rows.length;
    const Pair first{buffers.first.keys + start, buffers.first.indices + start};
    const Pair second{buffers.second.keys != nullptr ? buffers.second.keys + start : values,
                      buffers.second.indices != nullptr ? buffers.second.indices + start
                                                        : static_cast<Count*>(indices)};
    const Pair from = passes_left % 2 == 0 ? first : second;
    const Pair to = passes_left % 2 == 0 ? second : first;
    from_keys =
        is_first ? static_cast<const Word*>(data.input) + at[SortProblem::kInput] : from.keys;
    from_indices = is_first ? nullptr : from.indices;
    to_keys = passes_left == 0 ? values : to.keys;
    to_indices = passes_left == 0 ? indices : to.indices;
    writes_int64_indices = passes_left == 0 ? rows.has_int64_indices : sizeof(Count) == 8;
    // Digits 4 to 7 are the high word.
    if (sizeof(Word) == 8 && counters.high_words != nullptr && *counters.varying >> 4 == 0) {
      high_word = static_cast<unsigned>(counters.high_words[row]);
      reads_low_words = !is_first;
      writes_low_words = passes_left > 0;
    }
  }

  using Pair = typename Buffers<Word, Count>::Pair;

  const Word* from_keys;
  const Count* from_indices;
  Word* to_keys;
  void* to_indices;
  bool writes_int64_indices;
  bool reads_low_words = false, writes_low_words = false;
  unsigned high_word = 0;
};

// The slots of one bin in the ranked tile.
struct BinSpan {
  unsigned start, count;
};

// The pass of one digit over one tile.
template <class Word, class Count, bool kHasIndices>
struct TilePass {
  static constexpr unsigned kMaxItems = kItems<Word, Count>;

  __device__ unsigned DigitOf(Word bits) const {
    return static_cast<unsigned>(order.Key(bits) >> 8 * digit) % kRadix;
  }

  // Loads `first`, `first + 32`, ... of the tile. Past its end, it loads the last element again.
  template <class T>
  __device__ __forceinline__ void LoadWarpStriped(const T* row, unsigned first,
                                                  T (&mine)[kMaxItems]) const {
    if (first + (kMaxItems - 1) * kLogicalWarp < size) {
      const T* const from = row + begin + first;
#pragma unroll
      for (unsigned i = 0; i < kMaxItems; ++i) mine[i] = from[i * kLogicalWarp];
    } else {
#pragma unroll
      for (unsigned i = 0; i < kMaxItems; ++i)
        mine[i] = row[begin + std::min(first + i * kLogicalWarp, size - 1)];
    }
  }

  // Ranks the tile by the digit, and leaves its keys and indices in that order in shared memory.
  // Thread t < `kRadix` owns bin t: it calls `publish(count)` as early as it can, and gets the
  // bin's slots as the result.
  template <class Publish>
  __device__ __forceinline__ BinSpan RankAndExchange(const PassBuffers<Word, Count>& io,
                                                     const Publish& publish) const {
    // Rank within each warp. The counts borrow the storage of `indices`, which is filled last.
    WarpDigitCounts* const counts = reinterpret_cast<WarpDigitCounts*>(indices);
    WarpDigitCounts& mine = counts[WarpId()];
    mine.Clear();
    const unsigned first = WarpId() * kLogicalWarp * items + LaneId();
    const unsigned my_items = first - LaneId() < size ? items : 0;
    Word bits[kMaxItems] = {};
    unsigned slots[kMaxItems];
    if (my_items > 0 && io.reads_low_words) {
      unsigned low_words[kMaxItems];
      LoadWarpStriped(reinterpret_cast<const unsigned*>(io.from_keys), first, low_words);
#pragma unroll
      for (unsigned i = 0; i < kMaxItems; ++i)
        bits[i] = static_cast<Word>(UInt64{io.high_word} << 32 | low_words[i]);
    } else if (my_items > 0) {
      LoadWarpStriped(io.from_keys, first, bits);
    }
#pragma unroll
    for (unsigned i = 0; i < kMaxItems; ++i) {
      // Padding goes to the last bin. Only a row's last tile has any, and no tile reads its counts.
      const unsigned bin = DigitOf(bits[i]) | (first + i * kLogicalWarp < size ? 0 : kRadix - 1);
      // Without a branch here ptxas interleaves two rankings, and runs out of predicates.
      slots[i] = i < my_items ? mine.Rank(bin) * kRadix + bin : 0;
    }
    const bool owns_bin = threadIdx.x < kRadix;
    __syncthreads();
    // Scan the counts over the bins, and within each bin over the warps.
    unsigned count = 0;
    if (owns_bin) {
#pragma unroll
      for (unsigned warp = 0; warp < kPassWarps; ++warp)
        count += counts[warp].by_digit[threadIdx.x];
      publish(count);
    }
    const unsigned start = BlockPrefixSum(count).before;
    if (owns_bin) {
      unsigned slot = start;
#pragma unroll
      for (unsigned warp = 0; warp < kPassWarps; ++warp) {
        std::uint16_t& of_warp = counts[warp].by_digit[threadIdx.x];
        slot += std::exchange(of_warp, static_cast<std::uint16_t>(slot));
      }
    }
    __syncthreads();

#pragma unroll
    for (unsigned i = 0; i < kMaxItems; ++i)
      slots[i] = mine.by_digit[slots[i] % kRadix] + slots[i] / kRadix;
    // Exchange the keys, and then the indices, through shared memory.
    Scatter(bits, slots, my_items, keys);
    if constexpr (kHasIndices) {
      Count sources[kMaxItems];
#pragma unroll
      for (unsigned i = 0; i < kMaxItems; ++i) sources[i] = begin + first + i * kLogicalWarp;
      if (my_items > 0 && io.from_indices != nullptr)
        LoadWarpStriped(io.from_indices, first, sources);
      __syncthreads();
      Scatter(sources, slots, my_items, indices);
    }
    return {start, count};
  }

  template <class T>
  __device__ __forceinline__ static void Scatter(const T (&mine)[kMaxItems],
                                                 const unsigned (&slots)[kMaxItems], unsigned count,
                                                 T* to) {
#pragma unroll
    for (unsigned i = 0; i < kMaxItems; ++i) {
      if (i < count) to[slots[i]] = mine[i];
    }
  }

  // Writes the ranked tile. Adding `bin_offsets[bin]` to a slot gives its offset in the row.
  template <class Index>
  __device__ __forceinline__ void Write(const Count* bin_offsets,
                                        const PassBuffers<Word, Count>& io,
                                        Index* to_indices) const {
#pragma unroll 5
    for (unsigned slot = threadIdx.x; slot < size; slot += kPassThreads) {
      const Word bits = keys[slot];
      const Count offset = bin_offsets[DigitOf(bits)] + slot;
      if (io.writes_low_words) {
        reinterpret_cast<unsigned*>(io.to_keys)[offset] = static_cast<unsigned>(bits);
      } else if (io.to_keys != nullptr) {
        io.to_keys[offset] = bits;
      }
      if constexpr (kHasIndices) to_indices[offset] = static_cast<Index>(indices[slot]);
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

// Blocks take tiles from an atomic counter, not by `blockIdx`, so every tile that a look-back waits
// for has already started, and it cannot deadlock.
template <class Word, class Count, bool kHasIndices>
__global__ void __launch_bounds__(kPassThreads, 2)
    OnesweepPass(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                 const OrderOf<Word> order, const Counters<Count> counters,
                 const Buffers<Word, Count> buffers, const Tiling tiling, const unsigned digit) {
  __shared__ unsigned next_tile_id;
  __shared__ Count bin_offsets[kRadix];
  Count* const indices = static_cast<Count*>(DynamicSharedMemory());
  Word* const keys = reinterpret_cast<Word*>(indices + kItems<Word, Count> * kPassThreads);

  GridDependencySync();
  const unsigned passes = PassesFor(*counters.varying, data.input == data.values);
  if ((passes >> digit & 1) == 0) return;
  const unsigned pass_index = __popc(passes & ((1U << digit) - 1));
  if (threadIdx.x == 0) next_tile_id = atomicAdd(&counters.next_tile[digit], 1U);
  __syncthreads();

  const unsigned tile_id = next_tile_id;
  const unsigned row = tiling.per_row.Divide(tile_id).quotient;
  const unsigned tile = tiling.per_row.Divide(tile_id).remainder;
  const PassBuffers<Word, Count> io(rows, data, counters, buffers, row, pass_index == 0,
                                    __popc(passes >> digit) - 1U);
  const Count begin = Count{tile} * tiling.size;
  const auto size =
      static_cast<unsigned>(std::min<Count>(tiling.size, static_cast<Count>(rows.length) - begin));
  const TilePass<Word, Count, kHasIndices> pass{order,        digit, begin,  size,
                                                tiling.items, keys,  indices};
  const BinLookBack<Count> status(
      counters.status + std::size_t{tile_id} * kRadix + threadIdx.x % kRadix, pass_index);
  const BinSpan span = pass.RankAndExchange(io, [&](unsigned count) {
    if (tile > 0) status.PublishCount(count);
  });

  const bool owns_bin = threadIdx.x < kRadix;
  // Find where this tile's part of each bin begins: from the histogram, or else by look-back.
  Count offset = 0;
  if (tile == 0) {
    const std::size_t first = (std::size_t{row} * kDigits<Word> + digit) * kRadix;
    offset = BlockPrefixSum<Count>(owns_bin ? counters.histograms[first + threadIdx.x] : 0).before;
  }
  if (owns_bin) {
    if (tile > 0) offset = status.LookBack(tile);
    // A row's last tile has counted its padding, and has no reader, so it publishes only the flag.
    status.PublishInclusive(tile + 1 < tiling.per_row.divisor() ? offset + span.count : 0);
    bin_offsets[threadIdx.x] = offset - span.start;
  }
  __syncthreads();
  if (kHasIndices && io.writes_int64_indices) {
    pass.Write(bin_offsets, io, static_cast<std::uint64_t*>(io.to_indices));
  } else {
    pass.Write(bin_offsets, io, static_cast<std::uint32_t*>(io.to_indices));
  }
}

template <class Word, class Count>
SortMethod Plan(const SortProblem& problem, core::Workspace& workspace, OrderOf<Word> order,
                std::optional<ProceedFlag> proceed) {
  constexpr std::int64_t kTile = kItems<Word, Count> * kPassThreads;
  const DeviceRows rows(problem);
  const std::int64_t items = std::clamp<std::int64_t>(
      math::CeilDiv(rows.count * rows.length, sort_tuning::OnesweepThreads()),
      sort_tuning::kMinOnesweepItems, kItems<Word, Count>);
  const std::int64_t warp_items = items * kLogicalWarp;
  // The fewest tiles that hold a row, made about equally large.
  const std::int64_t size =
      math::CeilDiv(rows.length, math::CeilDiv(rows.length, warp_items * kPassWarps) * warp_items) *
      warp_items;
  const std::int64_t tiles = math::CeilDiv(rows.length, size);
  const Tiling tiling{math::Divider<unsigned>(tiles), static_cast<unsigned>(size),
                      static_cast<unsigned>(items)};
  const Grid pass_grid =
      WithPdl({rows.count * tiles, kPassThreads, kTile * (sizeof(Word) + sizeof(Count))});
  const std::int64_t busy_blocks = DeviceInfo::Current().BusyThreads() / kThreads;
  const auto chunks =
      static_cast<unsigned>(std::min(tiles, math::CeilDiv(busy_blocks, rows.count)));

  constexpr std::int64_t kHead = 32;  // Room for `varying` and `next_tile`.
  const std::int64_t histograms = rows.count * kDigits<Word> * kRadix;
  const std::int64_t cleared = kHead + histograms + rows.count * tiles * kRadix;
  const auto counters_part = workspace.Reserve<Count>(cleared);
  const bool has_high_words = sizeof(Word) == 8 && IsInteger(problem.dtype);
  const auto high_words = workspace.Reserve<Count>(has_high_words ? rows.count : 0);
  const std::int64_t elements = rows.count * rows.length;
  const bool needs_second_keys = problem.rows.steps[SortProblem::kValues] == 0;
  const bool needs_second_indices = ElementSize(problem.index_type) < sizeof(Count);
  const auto keys = workspace.Reserve<Word>(elements * (needs_second_keys ? 2 : 1));
  const auto indices = workspace.Reserve<Count>(elements * (needs_second_indices ? 2 : 1));

  return [=](const core::Context& context, const Data& data) {
    Count* const memory = counters_part.In(context);
    auto* const head = reinterpret_cast<unsigned*>(memory);
    const Counters<Count> counters{
        head, head + 1, has_high_words ? high_words.In(context) : nullptr,
        reinterpret_cast<Atomic<Count>*>(memory + kHead), memory + kHead + histograms};
    const Buffers<Word, Count> buffers{
        {keys.In(context), indices.In(context)},
        {needs_second_keys ? keys.In(context) + elements : nullptr,
         needs_second_indices ? indices.In(context) + elements : nullptr}};
    ZeroBytes(context, memory, static_cast<std::size_t>(cleared) * sizeof(Count));
    Launch(context, OnesweepHistogram<Word, Count>, {rows.count * chunks}, rows, data, order,
           counters, chunks, proceed ? proceed->In(context) : nullptr);
    const unsigned digits = data.input == data.values ? kDigits<Word> : sizeof(Word);
    constexpr bool kAlwaysHasIndices = sizeof(Count) == 8;
    const auto pass = data.indices != nullptr ? OnesweepPass<Word, Count, true>
                                              : OnesweepPass<Word, Count, kAlwaysHasIndices>;
    for (unsigned digit = 0; digit < digits; ++digit)
      Launch(context, pass, pass_grid, rows, data, order, counters, buffers, tiling, digit);
  };
}

}  // namespace

SortMethod PlanOnesweep(const SortProblem& problem, core::Workspace& workspace,
                        std::optional<ProceedFlag> proceed) {
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    return OnesweepCountsFit32Bits(problem.rows.length)
               ? Plan<Word, std::uint32_t>(problem, workspace, order, proceed)
               : Plan<Word, std::uint64_t>(problem, workspace, order, proceed);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
