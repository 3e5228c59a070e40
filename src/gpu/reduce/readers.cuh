#pragma once

// The two ways in which a thread takes a step of a reduction. Both issue all their loads first, and
// then accumulate one run (math/reducers.h) for each output.
//
//   RowReader      one output, and four 16-byte packs along the reduced axis, at any alignment
//   ColumnReader   four outputs, and 4 to 16 rows of them; also for rows too short for packs

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/pack.cuh"
#include "gpu/reduce/reducer.h"
#include "math/reducers.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The input of a call. Kernels are compiled by width, so the two half types share theirs.
struct ReducedInput {
  const void* data;
  std::uintptr_t lowest, end;  // The addresses that it spans.
  bool has_packs;
  bool is_bfloat16;
};

// Returns `parameter` itself, as `position` is never negative. The compiler cannot know that, and
// so loads the fields where they are used. Hoisted to the kernel's start, they would spill the
// scalar registers of AMD's GPUs.
template <class T>
__device__ const T& OnDemand(const T& parameter, std::int64_t position) {
  return (&parameter)[position < 0 ? 1 : 0];
}

// Where a thread begins in a chunk.
struct ChunkCursor {
  std::int64_t offset;  // From the first element of the output.
  std::int64_t index;
  int left;  // The elements from here to the end of the run, but at most a chunk. At least 1.
};

// The outputs of an owner: `count` of them, `spacing` apart from `column` on.
struct OwnedOutputs {
  // The outputs are adjacent if they are read as packs. Otherwise those of the owners are
  // interleaved, so that single loads coalesce.
  template <int kMax>
  __device__ static OwnedOutputs By(const OutputMap& map, std::uint32_t owner, bool adjoin) {
    const auto [segment, offset] = map.owners_per_segment.Divide(owner);
    if (kMax == 1 || adjoin) return {segment, std::int64_t{offset} * kMax, 1, kMax};
    OwnedOutputs owned{segment, offset, map.owners_per_segment.divisor(), 1};
#pragma unroll
    for (int k = 1; k < kMax; ++k) owned.count += owned.Column(k) < map.length ? 1 : 0;
    return owned;
  }

  __device__ std::int64_t Column(int k) const { return column + std::int64_t{spacing} * k; }

  // The offset of the first output in one operand, and the step to the next.
  __device__ std::int64_t Start(const OutputMap& map, std::size_t operand) const {
    return map.starts(segment)[operand] + column * map.strides[operand];
  }
  __device__ std::int64_t Step(const OutputMap& map, std::size_t operand) const {
    return spacing * map.strides[operand];
  }

  std::uint32_t segment;
  std::int64_t column;
  std::uint32_t spacing;
  int count;
};

template <class Value, class Word>
__device__ Value Decode(Word word, const ReducedInput& input) {
  if constexpr (sizeof(Value) == sizeof(Word)) {
    return math::FromBits<Value>(word);
  } else {
    return input.is_bfloat16 ? Halves::ToFloat(math::BFloat16{word})
                             : Halves::ToFloat(math::Float16{word});
  }
}

// The inverse of `Decode`, for a value that the dtype holds exactly.
template <class Word, class Value>
__device__ Word Encode(Value value, const ReducedInput& input) {
  if constexpr (sizeof(Value) == sizeof(Word)) {
    return static_cast<Word>(math::ToBits(value));
  } else {
    return input.is_bfloat16 ? static_cast<Word>(math::ToBits(value) >> 16)
                             : Halves::ToFloat16(value).bits;
  }
}

// Such a reducer is bound by arithmetic, and unrolling would only cost time to compile.
template <class R>
inline constexpr bool kIsComputeBound = std::is_same_v<R, math::Powers<typename R::Value>>;

// Four 16-bit sums, one for each byte of a word, in two registers.
struct ByteSums {
  __device__ void Add(std::uint32_t bytes) {
    even += bytes & 0x00ff00ff;
    odd += bytes >> 8 & 0x00ff00ff;
  }
  __device__ std::uint32_t operator[](int i) const {
    return (i % 2 == 0 ? +even : +odd) >> (i / 2 * 16) & 0xffff;
  }

  std::uint32_t even = 0;
  std::uint32_t odd = 0;
};

// Some reducers are quicker with all the narrow elements of a word at once.
template <class R>
concept TakesBytes = requires(R reducer) { reducer.TermsOf(0); };
template <class R>
concept TakesPairs =
    requires(R reducer, typename R::Run run) { reducer.AddPair(run, 0, run, 1, 0); };

template <class R, class Word>
class RowReader {
 public:
  using Element = Word;
  static constexpr int kOutputs = 1;
  static constexpr int kSize = kPackBytes / sizeof(Word);
  static constexpr int kPacks = kIsComputeBound<R> ? 1 : 4;
  static constexpr int kLength = kPacks * kSize;
  static constexpr int kAdjacent = kSize;
  static constexpr unsigned kMaxThreads = kMaxRowThreads;
  static constexpr unsigned kMinBlocks = 2;

  __device__ RowReader(const Word* first, std::int64_t /*step*/, int /*count*/) : row_(first) {}

  __device__ void Step(const ReduceConfig& config, const ReducedInput& input, const R& reducer,
                       const ChunkCursor& cursor, typename R::Total (&totals)[1]) const {
    using Value = typename R::Value;
    const ReduceConfig& own = OnDemand(config, cursor.index);
    const int gap = own.lanes * kSize;
    Loaded packs[kPacks] = {};
    int used = kPacks;
    int count = kLength;
    const ReducedInput& source = OnDemand(input, cursor.index);
    if (source.has_packs && cursor.left >= (kPacks - 1) * gap + kSize) {
      const auto* const from = reinterpret_cast<const Loaded*>(row_ + cursor.offset);
#pragma unroll
      for (int p = 0; p < kPacks; ++p) Read(packs[p], from + p * own.lanes);
    } else {
      used = ((cursor.left - 1) / kSize >> own.lane_bits) + 1;
      const int tail = std::min(cursor.left - (used - 1) * gap, int{kSize});
      count = (used - 1) * kSize + tail;
      Load(packs, row_ + cursor.offset, own.stride, gap, cursor.left, source);
      if (tail < kSize) {
        const Value filler = reducer.Filler(Decode<Value>(packs[0][0], source));
        Pad(packs, used - 1, tail, Encode<Word>(filler, source));
      }
    }

    // All loads are issued. Accumulate the packs as one run.
    typename R::Run run = reducer.Begin(Decode<Value>(packs[0][0], input));
    ByteSums sums;
#pragma unroll
    for (int p = 0; p < kPacks; ++p) {
      if (p > 0 && p >= used) continue;
#pragma unroll
      for (int i = 0, offset = p * kSize; i < kSize; ++i, ++offset) {
        if constexpr (TakesBytes<R>) {
          if (i % 4 == 0) sums.Add(reducer.TermsOf(packs[p].words[i / 4]));
        } else if constexpr (TakesPairs<R>) {
          if (i % 2 == 0) reducer.AddPair(run, offset, run, offset + 1, packs[p].words[i / 2]);
        } else {
          reducer.Add(run, Decode<Value>(packs[p][i], input), offset);
        }
      }
    }
    if constexpr (TakesBytes<R>) run[0] = sums[0] + sums[1] + sums[2] + sums[3];
    const auto index_of = [&](unsigned offset) {
      return cursor.index + (offset / kSize * gap + offset % kSize) * own.index_stride;
    };
    typename R::Total total = reducer.End(run, count, index_of);
    if constexpr (math::Rescaling<R>) {
      if (!reducer.IsInRange(run)) {
        const auto element = [&](int i) {
          return Decode<Value>(row_[cursor.offset + (i / kSize * gap + i % kSize) * own.stride],
                               input);
        };
        total =
            AreZeros(packs) ? reducer.Zeros(count) : math::ReduceRescaled(reducer, count, element);
      }
    }
    totals[0] = reducer.Merge(totals[0], total);
  }

 private:
  using Loaded = Pack<Word, kSize>;

  // Whether all the elements are +0.0 or -0.0.
  __device__ static bool AreZeros(const Loaded (&packs)[kPacks]) {
    std::uint32_t bits[2] = {};
#pragma unroll
    for (int w = 0; w < 4 * kPacks; ++w) bits[w % 2] |= packs[w / 4].words[w % 4];
    if constexpr (sizeof(Word) == 8) return (bits[0] | bits[1] << 1) == 0;
    return ((bits[0] | bits[1]) & (sizeof(Word) == 4 ? 0x7fffffff : 0x7fff7fff)) == 0;
  }

  // Assigns word by word, since assigning whole packs on several paths keeps them out of registers.
  __device__ static void Read(Loaded& pack, const Loaded* from) {
    const uint4 whole = *reinterpret_cast<const uint4*>(from);
    pack.words[0] = whole.x;
    pack.words[1] = whole.y;
    pack.words[2] = whole.z;
    pack.words[3] = whole.w;
  }

  // Loads the packs that begin `gap` elements apart, and before element `left`; the rest of the
  // last one is arbitrary. A misaligned pack is cut from two aligned ones, if those lie within the
  // input. Strided elements, and those at the ends of the input, are loaded one by one.
  __device__ static void Load(Loaded (&packs)[kPacks], const Word* from, std::int64_t stride,
                              int gap, int left, const ReducedInput& input) {
    const auto address = reinterpret_cast<std::uintptr_t>(from);
    const auto skipped = static_cast<unsigned>(address % kPackBytes);
    const bool is_inside = address - skipped >= input.lowest &&
                           address + (left * unsigned{sizeof(Word)} + 2 * kPackBytes) <= input.end;
    const bool is_whole = input.has_packs && left % kSize == 0;
    if (is_whole || (stride == 1 && is_inside)) {
      const auto* const aligned =
          reinterpret_cast<const Loaded*>(reinterpret_cast<const char*>(from) - skipped);
      const int apart = gap / kSize;
#pragma unroll
      for (int p = 0; p < kPacks; ++p) {
        if (p * gap < left) Read(packs[p], aligned + p * apart);
      }
      if (input.has_packs) return;
      Loaded beyond[kPacks] = {};
#pragma unroll
      for (int p = 0; p < kPacks; ++p) {
        if (p * gap < left && skipped != 0) Read(beyond[p], aligned + p * apart + 1);
      }
#pragma unroll
      for (int p = 0; p < kPacks; ++p) Shift(packs[p], beyond[p], skipped);
      return;
    }
    // Each iteration shifts the packs down and appends new ones, so that their indices are
    // constant. Unrolled, this loop would need more registers than the rest of the kernel.
    constexpr int kAtOnce = std::clamp(8 / kSize, 1, int{kPacks});
#pragma unroll 1
    for (int first = 0; first < kPacks * gap; first += kAtOnce * gap) {
      Word elements[kAtOnce][kSize] = {};
#pragma unroll
      for (int p = 0; p < kAtOnce; ++p) {
        if (first + p * gap >= left) continue;
        // Beyond the end, it reads the last element again.
#pragma unroll
        for (int i = 0; i < kSize; ++i)
          elements[p][i] = from[std::min(first + p * gap + i, left - 1) * stride];
      }
#pragma unroll
      for (int w = 0; w < (kPacks - kAtOnce) * 4; ++w)
        packs[w / 4].words[w % 4] = packs[w / 4 + kAtOnce].words[w % 4];
#pragma unroll
      for (int p = 0; p < kAtOnce; ++p)
        packs[kPacks - kAtOnce + p] = Loaded::From([&](int i) { return elements[p][i]; });
    }
  }

  // Sets `low` to the 16 bytes that begin `skipped` bytes into `low` and `high`.
  __device__ static void Shift(Loaded& low, const Loaded& high, unsigned skipped) {
    const auto word = [&](int w) { return w < 4 ? +low.words[w % 4] : +high.words[w % 4]; };
    std::uint32_t words[6];
#pragma unroll
    for (int w = 0; w < 6; ++w) {
      const std::uint32_t near = word(w);
      const std::uint32_t far = word(w + 2);
      words[w] = (skipped & 8) != 0 ? +far : +near;
    }
#pragma unroll
    for (int w = 0; w < 5 && sizeof(Word) < 8; ++w) {
      const std::uint32_t near = words[w];
      const std::uint32_t far = words[w + 1];
      words[w] = (skipped & 4) != 0 ? +far : +near;
    }
    const unsigned bits = sizeof(Word) < 4 ? skipped % 4 * 8 : 0;
#pragma unroll
    for (int w = 0; w < 4; ++w)
      low.words[w] =
          static_cast<std::uint32_t>((std::uint64_t{words[w + 1]} << 32 | words[w]) >> bits);
  }

  // Writes `filler` over all but the first `valid` elements of pack `last` and of the unused ones
  // after it.
  __device__ static void Pad(Loaded (&packs)[kPacks], int last, int valid, Word filler) {
    const Loaded fillers = Loaded::From([filler](int /*i*/) { return filler; });
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      const int bits = std::max(valid * 8 * static_cast<int>(sizeof(Word)) - 32 * w, 0);
      const std::uint32_t replaced = bits < 32 ? ~0U << bits : 0;
#pragma unroll
      for (int p = 0; p < kPacks; ++p) {
        const std::uint32_t word = packs[p].words[w];
        packs[p].words[w] = p >= last ? (word & ~replaced) | (fillers.words[w] & replaced) : word;
      }
    }
  }

  const Word* row_;
};

// Calls `visit(r)` for 1 to `kMax` rows. A loop with a `break` would not unroll for every vendor.
template <int kMax, int kRow = 0, class Visit>
__device__ __forceinline__ void ForRows(int rows, const Visit& visit) {
  visit(kRow);
  if constexpr (kRow + 1 < kMax) {
    if (kRow + 1 < rows) ForRows<kMax, kRow + 1>(rows, visit);
  }
}

template <class R, class Word>
class ColumnReader {
 public:
  using Element = Word;
  static constexpr int kOutputs = kColumnsPerThread;
  static constexpr int kLength = kIsComputeBound<R>  ? 1
                                 : sizeof(Word) == 8 ? 4
                                 : sizeof(Word) == 4 ? 8
                                                     : 16;
  static constexpr int kAdjacent = 1;
  static constexpr unsigned kMaxThreads = kMaxColumnThreads;
  // Caps the registers, so that a multiprocessor holds as many blocks as if each took 40 or 24 KB
  // of its shared memory: four or six on an H100.
  static constexpr unsigned kMinBlocks =
      kResidentBlocks * kResidentBytes /
      (sizeof(Word) == 8 || std::is_same_v<R, math::Moments<float>> ? 40 << 10 : 24 << 10);

  __device__ ColumnReader(const Word* first, std::int64_t step, int count)
      : first_(first), step_(step * std::int64_t{sizeof(Word)}), count_(count) {}

  __device__ void Step(const ReduceConfig& config, const ReducedInput& input, const R& reducer,
                       const ChunkCursor& cursor, typename R::Total (&totals)[kOutputs]) const {
    const int rows = ((cursor.left - 1) >> (config.lane_bits - config.column_bits)) + 1;
    const auto* const from = reinterpret_cast<const char*>(first_ + cursor.offset);
    const std::int64_t gap = config.stride * (config.lanes * int{sizeof(Word)});
    RunArray runs = {};
    if (input.has_packs) {
      ReducePacks(runs, from, gap, rows, input, reducer);
    } else {
      ReduceElements(runs, from, gap, rows, input, reducer);
    }
    // With several outputs the index stride is 1, so an index is a position.
    const auto index_of = [&](unsigned offset) { return cursor.index + offset * config.lanes; };
#pragma unroll
    for (int k = 0; k < kOutputs; ++k) {
      typename R::Total total = reducer.End(runs[k], rows, index_of);
      if constexpr (math::Rescaling<R>) {
        const auto element = [&](int r) {
          return Decode<Value>(*reinterpret_cast<const Word*>(from + k * step_ + r * gap), input);
        };
        if (k < count_ && !reducer.IsInRange(runs[k]))
          total = math::ReduceRescaled(reducer, rows, element);
      }
      if constexpr (math::Selecting<R>) {
        totals[k] = reducer.Append(totals[k], total);
      } else {
        totals[k] = reducer.Merge(totals[k], total);
      }
    }
  }

 private:
  using Value = typename R::Value;
  using Loaded = Pack<Word, kOutputs>;
  using RunArray = typename R::Run[kOutputs];

  __device__ static void ReducePacks(RunArray& runs, const char* from, std::int64_t gap, int rows,
                                     const ReducedInput& input, const R& reducer) {
    Loaded packs[kLength] = {};
    ForRows<kLength>(rows, [&](int r) {
      packs[r] = *reinterpret_cast<const Loaded*>(from);
      from += gap;
    });
#pragma unroll
    for (int k = 0; k < kOutputs; ++k) runs[k] = reducer.Begin(Decode<Value>(packs[0][k], input));
    ByteSums sums;
    ForRows<kLength>(rows, [&](int r) {
#pragma unroll
      for (int k = 0; k < kOutputs; ++k) {
        if constexpr (TakesBytes<R>) {
          if (k == 0) sums.Add(reducer.TermsOf(packs[r].words[0]));
        } else if constexpr (TakesPairs<R>) {
          if (k % 2 == 0) reducer.AddPair(runs[k], r, runs[k | 1], r, packs[r].words[k / 2]);
        } else {
          reducer.Add(runs[k], Decode<Value>(packs[r][k], input), r);
        }
      }
    });
    if constexpr (TakesBytes<R>) {
#pragma unroll
      for (int k = 0; k < kOutputs; ++k) runs[k][0] = sums[k];
    }
  }

  // Each element takes a register here, so the rows come in batches.
  __device__ void ReduceElements(RunArray& runs, const char* from, std::int64_t gap, int rows,
                                 const ReducedInput& input, const R& reducer) const {
    constexpr int kBatch = std::min(int{kLength}, 8);
    // Such a reducer has no registers left for predicates, so a thread reads its first column in
    // place of any that it lacks.
    constexpr bool kRereads = kIsComputeBound<R>;
    const char* columns[kOutputs];
#pragma unroll
    for (int k = 0; k < kOutputs; ++k)
      columns[k] = from + (kRereads && k >= count_ ? 0 : k) * step_;
#pragma unroll 1
    for (int first = 0; first < (kBatch < kLength ? rows : 1); first += kBatch) {
      std::common_type_t<Word, std::uint32_t> elements[kBatch][kOutputs] = {};
#pragma unroll
      for (int r = 0; r < kBatch; ++r) {
        if (r > 0 && r >= rows - first) continue;
#pragma unroll
        for (int k = 0; k < kOutputs; ++k) {
          if (kRereads || k == 0 || k < count_)
            elements[r][k] = *reinterpret_cast<const Word*>(columns[k]);
          columns[k] += gap;
        }
      }
#pragma unroll
      for (int k = 0; k < kOutputs; ++k) {
        if (first == 0) runs[k] = reducer.Begin(Decode<Value, Word>(elements[0][k], input));
      }
      ForRows<kBatch>(rows - first, [&](int r) {
#pragma unroll
        for (int k = 0; k < kOutputs; ++k)
          reducer.Add(runs[k], Decode<Value, Word>(elements[r][k], input), first + r);
      });
    }
  }

  const Word* first_;
  std::int64_t step_;  // In bytes.
  int count_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
