// The inner loops of the reductions, which the compiler vectorises. Each adds a block of adjacent
// elements to as many accumulators. Columns have one for each output. A row of floats has 32
// interleaved ones, which a tree then joins. So the order of the additions depends neither on the
// width of the vectors nor on the alignment.

#include "cpu/reduce/loops.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "cpu/primitives/independent.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/prefetch_l1.h"
#include "cpu/reduce/tuning.h"
#include "cpu/runtime/isa.h"
#include "math/reducers.h"

#define HWY_TARGET_INCLUDE "cpu/reduce/loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

#include "cpu/reduce/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// Many accumulators, as a structure of arrays.
template <class Run, std::size_t kCount>
class Runs {
 public:
  HWY_INLINE Run Get(std::int64_t i) const {
    Run run;
    for (std::size_t f = 0; f < run.size(); ++f) run[f] = fields_[f][i];
    return run;
  }
  HWY_INLINE void Set(std::int64_t i, const Run& run) {
    for (std::size_t f = 0; f < run.size(); ++f) fields_[f][i] = run[f];
  }

 private:
  alignas(kCacheLine) typename Run::value_type fields_[std::tuple_size_v<Run>][kCount];
};

template <class R, class T>
class LoopsOf final : public ReduceLoops {
  using Value = typename R::Value;
  using Run = typename R::Run;
  using Total = typename R::Total;
  using Result = decltype(std::declval<R>().Finish({}));
  using Word = math::WordOf<T>;  // The wrappers of the half types do not vectorise.

  static constexpr bool kIsExact = std::is_integral_v<Value>;
  static constexpr bool kIsFloatSum = std::is_same_v<R, math::Sums<Value>>;
  static_assert(sizeof(Total) <= kMaxTotalBytes);

 public:
  explicit LoopsOf(const R& reducer)
      : ReduceLoops(sizeof(Total),
                    math::kDataTypeOf<std::conditional_t<math::Bounding<R>, Word, Result>>,
                    kIsExact),
        reducer_(reducer) {}

  void Clear(void* totals, std::int64_t count) const override {
    std::fill_n(static_cast<Total*>(totals), count, reducer_.Identity());
  }

  HWY_FLATTEN void AddRows(const ReducedRows& rows, void* totals) const override {
    const R reducer = reducer_;
    for (std::int64_t r = 0; r < rows.count; ++r) {
      const Word* const row = static_cast<const Word*>(rows.data) + r * rows.pitch;
      Total& total = static_cast<Total*>(totals)[r];
      std::int64_t first = 0;
      if constexpr (kIsFloatSum) {
        constexpr std::int64_t kTask = kRunsPerTask * kFloatRowRun;
        for (; first + kTask <= rows.length; first += kTask)
          total = SumTask(total, reinterpret_cast<const T*>(row + first));
      }
      for (; first < rows.length; first += row_run) {
        const auto count = static_cast<int>(std::min(row_run, rows.length - first));
        const auto index_of = [&](int offset) {
          return rows.index + (first + offset) * rows.index_stride;
        };
        if constexpr (math::Selecting<R>) {
          UpdateExtreme(reducer, total, row + first, count, index_of);
        } else {
          const Run run = ReduceRow(reducer, row + first, count);
          Total fresh = reducer.End(run, count, index_of);
          if constexpr (math::Rescaling<R>) {
            if (!reducer.IsInRange(run)) fresh = ReduceRescaled(row + first, 1, count);
          }
          total = reducer.Merge(total, fresh);
        }
      }
    }
  }

  HWY_FLATTEN void ReduceColumns(const ReducedRows& rows, std::int64_t next,
                                 void* totals) const override {
    constexpr std::int64_t kStrip = kColumnStripBytes / sizeof(Word);
    const R reducer = reducer_;
    const auto* const data = static_cast<const Word*>(rows.data);
    const auto [_, pitch, count, length, index, index_stride] = rows;
    Runs<Run, kMaxTotals> runs;
    for (std::int64_t c = 0; c < length; ++c) runs.Set(c, reducer.Begin(Read(data[c])));
    // A sum takes several rows in each pass over its accumulators, as storing those is its limit.
    constexpr int kRows = kIsFloatSum && !std::is_same_v<T, math::Float16> ? kSummedRows : 1;
    const std::int64_t ahead =
        std::min(kPrefetchBytes / (length * std::int64_t{sizeof(Word)}) + kRows, count);
    const auto coming = [=, pitch = pitch, count = count](int r) {
      return r + ahead < count ? (r + ahead) * pitch : next + (r + ahead - count) * pitch;
    };
    const bool prefetches = kRows > 1 && IsIntel();  // See `SumTask`.
    int r = 0;
    for (; kRows > 1 && r + kRows <= count; r += kRows) {
      for (std::int64_t first = 0; first < length; first += kStrip) {
        const std::int64_t end = std::min(first + kStrip, length);
        for (int k = r; prefetches && k < r + kRows; ++k)
          PrefetchToL1(data, coming(k) + first, end - first);
        for (std::int64_t c = first; c < end; ++c) {
          Run run = runs.Get(c);
#pragma GCC unroll 4
          for (int k = 0; k < kRows; ++k) reducer.Add(run, Read(data[(r + k) * pitch + c]), r + k);
          runs.Set(c, run);
        }
      }
    }
    for (; r < count; ++r) {
      const Word* const row = data + r * pitch;
      for (std::int64_t first = 0; first < length; first += kStrip) {
        const std::int64_t end = std::min(first + kStrip, length);
        PrefetchToL1(data, coming(r) + first, end - first);
        Value buffer[kStrip];
        const auto value = Reader(row + first, end - first, buffer);
#pragma GCC unroll 4
        for (std::int64_t c = first; c < end; ++c) {
          Run run = runs.Get(c);
          reducer.Add(run, value(c - first), r);
          runs.Set(c, run);
        }
      }
    }
    const auto index_of = [first = index, step = index_stride](int offset) {
      return first + offset * step;
    };
    TRIOPS_INDEPENDENT
    for (std::int64_t c = 0; c < length; ++c)
      static_cast<Total*>(totals)[c] = reducer.End(runs.Get(c), static_cast<int>(count), index_of);
    if constexpr (math::Rescaling<R>) {
      int num_out_of_range = 0;
      for (std::int64_t c = 0; c < length; ++c)
        num_out_of_range += reducer.IsInRange(runs.Get(c)) ? 0 : 1;
      if (num_out_of_range > 0) RescaleColumns(rows, runs, static_cast<Total*>(totals));
    }
  }

  HWY_FLATTEN void Merge(void* totals, const void* others, std::int64_t count) const override {
    const R reducer = reducer_;
    auto* const to = static_cast<Total*>(totals);
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i)
      to[i] = reducer.Merge(to[i], static_cast<const Total*>(others)[i]);
  }

  HWY_FLATTEN void Finish(const void* totals, void* results, std::int64_t count) const override {
    const R reducer = reducer_;
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i)
      static_cast<Result*>(results)[i] = reducer.Finish(static_cast<const Total*>(totals)[i]);
  }

 private:
  static HWY_INLINE Value Read(Word word) { return math::Widen(std::bit_cast<T>(word)); }

  [[gnu::noinline]] HWY_FLATTEN Total ReduceRescaled(const Word* first, std::int64_t stride,
                                                     int count) const {
    if (stride == 1)
      return math::ReduceRescaled(reducer_, count, [=](int i) { return Read(first[i]); });
    return math::ReduceRescaled(reducer_, count, [=](int i) { return Read(first[i * stride]); });
  }

  // Reduces again the columns that are out of range. Most of those hold only zeros, which a vector
  // pass finds first.
  [[gnu::noinline]] HWY_FLATTEN void RescaleColumns(const ReducedRows& rows,
                                                    const Runs<Run, kMaxTotals>& runs,
                                                    Total* totals) const {
    const R reducer = reducer_;
    const auto* const data = static_cast<const Word*>(rows.data);
    const auto count = static_cast<int>(rows.count);
    const std::int64_t length = rows.length;
    Word bits[kMaxTotals];
    std::fill_n(bits, length, 0);
    for (int r = 0; r < count; ++r) {
      for (std::int64_t c = 0; c < length; ++c) bits[c] |= data[r * rows.pitch + c];
    }
    for (std::int64_t c = 0; c < length; ++c) {
      if (reducer.IsInRange(runs.Get(c))) continue;
      const bool are_zeros = static_cast<Word>(bits[c] << 1) == 0;
      totals[c] = are_zeros ? reducer.Zeros(count) : ReduceRescaled(data + c, rows.pitch, count);
    }
  }

  // Returns a function from `i` to the value of `words[i]`. The compiler does not vectorise the
  // conversion of float16, so those are converted into `buffer` first.
  static HWY_INLINE auto Reader(const Word* words, std::int64_t count, Value* buffer) {
    if constexpr (std::is_same_v<T, math::Float16> && TRIOPS_HAS_SIMD) {
      const hn::ScalableTag<Value> d;
      const hn::Rebind<hwy::float16_t, decltype(d)> halves;
      constexpr std::int64_t kLanes = hn::MaxLanes(d);
      std::int64_t i = 0;
      for (; i + kLanes <= count; i += kLanes) {
        const auto* const from = reinterpret_cast<const hwy::float16_t*>(words + i);
        hn::StoreU(hn::PromoteTo(d, hn::LoadU(halves, from)), d, buffer + i);
      }
      for (; i < count; ++i) buffer[i] = Read(words[i]);
      return [buffer](std::int64_t at) { return buffer[at]; };
    } else {
      return [words](std::int64_t at) { return Read(words[at]); };
    }
  }

  // Calls `visit(first, end)` for the strips of a row, and prefetches ahead of them.
  template <class Visit>
  static HWY_INLINE void ForEachStrip(const Word* row, int count, const Visit& visit) {
    constexpr int kStrip = kRowStripBytes / sizeof(Word);
    for (int first = 0; first < count; first += kStrip) {
      const int end = std::min(first + kStrip, count);
      PrefetchToL1(row, first + kPrefetchBytes / std::int64_t{sizeof(Word)}, end - first);
      visit(first, end);
    }
  }

  // Finds the best key of each strip, and searches for its offset only if it may beat `total`.
  static HWY_INLINE void UpdateExtreme(const R& reducer, Total& total, const Word* row, int count,
                                       const auto& index_of) {
    using Key = typename R::Key;
    ForEachStrip(row, count, [&](int first, int end) {
      Key best = std::numeric_limits<Key>::lowest();
      for (int i = first; i < end; ++i) best = std::max(best, reducer.KeyOf(row[i]));
      if (best < total.key || (best == total.key && index_of(first) > total.index)) return;
      using Offset = std::conditional_t<sizeof(Key) == 1, std::int16_t, Key>;
      auto found = static_cast<Offset>(end);
      auto offset = static_cast<Offset>(first);
      for (int i = first; i < end; ++i, ++offset)
        found = std::min(found, reducer.KeyOf(row[i]) == best ? offset : static_cast<Offset>(end));
      total = reducer.Merge(total, {best, index_of(static_cast<int>(found))});
    });
  }

  static HWY_INLINE Run ReduceRow(const R& reducer, const Word* row, int count) {
    Value origin = Read(row[0]);
    Run run = reducer.Begin(origin);
    if constexpr (kIsExact) {
      ForEachStrip(row, count, [&](int first, int end) {
        for (int i = first; i < end; ++i) reducer.Add(run, row[i], 0);
      });
      return run;
    } else if (count < kInterleavedRuns || std::is_same_v<R, math::Powers<Value>>) {
      return ReduceSerially(reducer, row, count);
    } else if constexpr (kIsFloatSum) {
      return SumInterleaved<1, Value>(reinterpret_cast<const T*>(row), count, 0,
                                      /*prefetches=*/true);
    } else {
      if constexpr (std::is_same_v<R, math::Moments<Value>>) {
        // A run this long would lose digits to cancellation, so a first pass moves the origin to
        // its mean.
        origin +=
            std::get<1>(ReduceInterleaved(reducer, row, count, origin)) / static_cast<Value>(count);
      }
      return ReduceInterleaved(reducer, row, count, origin);
    }
  }

  static HWY_INLINE Run ReduceSerially(const R& reducer, const Word* row, int count) {
    const Run empty = reducer.Begin(Read(row[0]));
    Run all = empty;
    for (int first = 0; first < count; first += kInterleavedRuns) {
      Run run = empty;
      for (int i = first; i < std::min<int>(first + kInterleavedRuns, count); ++i)
        reducer.Add(run, Read(row[i]), 0);
      all = reducer.Join(all, run);
    }
    return all;
  }

  static HWY_INLINE Run ReduceInterleaved(const R& reducer, const Word* row, int count,
                                          Value origin) {
    Runs<Run, kInterleavedRuns> runs;
    const Value filler = reducer.Filler(origin);
    // The first block takes the remainder, padded with the filler, so that the others are whole.
    const int head = (count - 1) % kInterleavedRuns + 1;
#pragma GCC unroll 1
    for (int i = 0; i < kInterleavedRuns; ++i) {
      const Value x = Read(row[i]);
      Run run = reducer.Begin(origin);
      reducer.Add(run, i < head ? x : filler, 0);
      runs.Set(i, run);
    }
    for (const Word* block = row + head; block < row + count; block += kInterleavedRuns) {
      PrefetchToL1(block, kPrefetchBytes / std::int64_t{sizeof(Word)}, kInterleavedRuns);
      Value buffer[kInterleavedRuns];
      const auto value = Reader(block, kInterleavedRuns, buffer);
      // The count is in vectors. Unless the loop is fully unrolled, the accumulators stay in
      // memory.
#pragma GCC unroll 8
      for (int i = 0; i < kInterleavedRuns; ++i) {
        Run run = runs.Get(i);
        reducer.Add(run, value(i), 0);
        runs.Set(i, run);
      }
    }
    JoinHalves<kInterleavedRuns / 2>(reducer, runs);
    return runs.Get(0);
  }

  template <int kHalf>
  static HWY_INLINE void JoinHalves(const R& reducer, Runs<Run, kInterleavedRuns>& runs) {
#pragma GCC unroll 1
    for (int i = 0; i < kHalf; ++i) runs.Set(i, reducer.Join(runs.Get(i), runs.Get(i + kHalf)));
    if constexpr (kHalf > 1) JoinHalves<kHalf / 2>(reducer, runs);
  }

  R reducer_;
};

std::unique_ptr<ReduceLoops> MakeReduceLoops(const math::ReduceSpec& spec) {
  // Totals vectorise only if their fields are equally wide.
  return math::VisitReducer<std::uint8_t, std::int64_t>(
      spec, []<class R, class T>(const R& reducer, T) -> std::unique_ptr<ReduceLoops> {
        return std::make_unique<LoopsOf<R, T>>(reducer);
      });
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

ReduceLoops::ReduceLoops(std::size_t total_size, DataType result_type, bool is_exact)
    : total_size(total_size),
      result_type(result_type),
      row_run(is_exact ? kExactRowRun : kFloatRowRun),
      column_run(is_exact ? kExactColumnRun : kFloatColumnRun) {}

std::unique_ptr<ReduceLoops> ReduceLoops::For(const math::ReduceSpec& spec) {
  return TRIOPS_DISPATCH(MakeReduceLoops)(spec);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
