#include "cpu/scatter/folder.h"

#include <algorithm>
#include <type_traits>

#include "cpu/independent.h"
#include "cpu/isa.h"
#include "cpu/map/map.h"
#include "cpu/memory.h"
#include "math/merge.h"

#define HWY_TARGET_INCLUDE "cpu/scatter/folder.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `out` may be either of the others.
template <class T>
[[gnu::noinline]] HWY_FLATTEN void Fold(const math::Merger<T>& merger, T* out, const T* earlier,
                                        const T* later, std::int64_t count) {
  merger.Visit([=](auto fold) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) out[i] = fold(earlier[i], later[i]);
  });
}

// The half types are those of `float`, and are converted in the cache.
template <class Total>
class FolderOf final : public Folder {
 public:
  FolderOf(const base::ScatterLayout& layout, const Scalar& alpha)
      : merger_(layout.dtype, layout.merge, layout.include_self, alpha),
        summer_(layout.dtype, layout.merge, layout.include_self, alpha),
        size_(static_cast<std::int64_t>(ElementSize(layout.dtype))),
        replaces_(layout.merge == Merge::kReplace),
        only_folds_(!merger_.counts() && (replaces_ || layout.dtype != DataType::kBool) &&
                    alpha.Visit([](auto x) { return x == 1; })),
        counts_(!only_folds_ || !merger_.reads_self()) {
    if (size_ == std::int64_t{sizeof(Total)}) return;
    widen_ = {DataType::kFloat32, layout.dtype};
    narrow_ = {layout.dtype, DataType::kFloat32};
  }

  void FoldRows(void* erased, const Rows& rows) const override {
    // A row is fetched in steps, each while that of an earlier row is folded.
    constexpr std::int64_t kStep = 1024 / sizeof(Total);
    const auto [source, positions, count, known, pitch, width] = rows;
    const char* const bytes = static_cast<const char*>(source);
    const std::int64_t size = size_;
    const std::int64_t ahead = width * size > 1024 ? 1 : width * size > 256 ? 4 : 12;
    Total* const totals = static_cast<Total*>(erased);
    alignas(kCacheLine) Total room[kStep];
    for (std::int64_t i = 0; i < count; ++i) {
      const char* const row = bytes + positions[i] * pitch * size;
      const char* const next = bytes + positions[std::min(i + ahead, known - 1)] * pitch * size;
      for (std::int64_t first = 0; first < width; first += kStep) {
        const std::int64_t step = std::min(kStep, width - first);
        Prefetch(next, first * size, step * size);
        const Total* const terms = Widen(row + first * size, step, i == 0 ? totals + first : room);
        if (i > 0) {
          Fold(merger_, totals + first, totals + first, terms, step);
        } else if (!narrow_) {
          std::copy_n(terms, step, totals + first);
        }
      }
      Prefetch(next, width * size - 1);
    }
  }

  void FoldTotals(void* erased, const void* later, std::int64_t width) const override {
    Total* const totals = static_cast<Total*>(erased);
    Fold(merger_, totals, totals, static_cast<const Total*>(later), width);
  }

  void FinishRow(void* out, const void* self, const void* totals, std::int64_t width,
                 std::int64_t count) const override {
    Finish(out, self, static_cast<const Total*>(totals), width, nullptr, count);
  }

  void Clear(const Table& table, std::int64_t slots) const override {
    std::fill_n(SumsOf(table), slots, summer_.Identity());
    if (counts_) std::fill_n(table.counts, slots, 0);
  }

  void FoldSlots(const Table& table, const Batch& batch) const override {
    alignas(kCacheLine) Total room[kBatch];
    alignas(kCacheLine) Sum sums[kBatch];
    const Sum* const values = Converted(Widen(batch.values, batch.count, room), batch.count, sums);
    (counts_ ? FoldIntoTable<true, Sum> : FoldIntoTable<false, Sum>)(summer_, table, batch, values);
  }

  void FoldTable(const Table& table, const Table& later, std::int64_t slots) const override {
    Sum* HWY_RESTRICT const sums = SumsOf(table);
    const Sum* const later_sums = SumsOf(later);
    std::uint32_t* HWY_RESTRICT const counts = table.counts;
    const std::uint32_t* const more = later.counts;
    if (std::is_integral_v<Total> && replaces_) {  // Nothing is neutral to that.
      for (std::int64_t i = 0; i < slots; ++i) {
        const Sum last = later_sums[i];
        sums[i] = more[i] != 0 ? last : +sums[i];
      }
    } else {
      Fold(summer_, sums, sums, later_sums, slots);
    }
    if (!counts_) return;
    for (std::int64_t i = 0; i < slots; ++i) counts[i] += std::min(more[i], ~counts[i]);
  }

  void FinishSlots(void* out, std::uint32_t* HWY_RESTRICT marks, const void* self,
                   const Table& table, std::int64_t slots) const override {
    const Sum* const sums = SumsOf(table);
    if (counts_) {
      std::copy_n(table.counts, slots, marks);
    } else {
      const std::uint64_t neutral = math::ToBits(summer_.Identity());
      for (std::int64_t i = 0; i < slots; ++i) marks[i] = math::ToBits(sums[i]) != neutral ? 1 : 0;
    }
    alignas(kCacheLine) Total totals[kBatch];
    Finish(out, self, Converted(sums, slots, totals), slots, marks, 0);
  }

 private:
  using Sum = std::conditional_t<std::is_integral_v<Total>, Total, double>;

  static Sum* SumsOf(const Table& table) { return reinterpret_cast<Sum*>(table.sums); }

  template <class To, class From>
  static const To* Converted(const From* numbers, std::int64_t count, To* room) {
    if constexpr (std::is_same_v<To, From>) return numbers;
    std::copy_n(numbers, count, room);
    return room;
  }

  // The elements as totals: where they are, or else in `room`.
  const Total* Widen(const void* elements, std::int64_t count, Total* room) const {
    if constexpr (std::is_same_v<Total, float>) {
      if (widen_) {
        widen_(room, elements, count);
        return room;
      }
    }
    return static_cast<const Total*>(elements);
  }

  // Without `counts`, each element has had `count` terms.
  [[gnu::noinline]] HWY_FLATTEN void Finish(void* out, const void* elements, const Total* totals,
                                            std::int64_t size, const std::uint32_t* counts,
                                            std::int64_t count) const {
    alignas(kCacheLine) Total room[kBandBytes / sizeof(Total)];
    const Total* const self = Widen(elements, size, room);
    Total* const results = narrow_ ? room : static_cast<Total*>(out);
    const math::Merger<Total> merger = merger_;
    if (only_folds_ && merger.reads_self()) {
      Fold(merger_, results, self, totals, size);
    } else if (only_folds_) {
      std::copy_n(totals, size, results);
    } else if (counts != nullptr && merger.counts()) {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i)
        results[i] = merger.Finish(self[i], totals[i], std::max(counts[i], 1U));
    } else {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i) results[i] = merger.Finish(self[i], totals[i], count);
    }
    if (narrow_) narrow_(out, room, size);
  }

  math::Merger<Total> merger_;
  math::Merger<Sum> summer_;
  std::int64_t size_;
  Converter widen_, narrow_;  // Only for the half types.
  bool replaces_;
  bool only_folds_;  // Whether `Merger::Finish` does no more than that.
  // If not, a slot whose sum is still neutral counts as empty: it would change nothing.
  bool counts_;
};

template <class T>
void CallWithFolder(const base::ScatterLayout& layout, const Scalar& alpha,
                    const std::function<void(const Folder&)>& body) {
  body(FolderOf<T>(layout, alpha));
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::scatter {

void WithFolder(const base::ScatterLayout& layout, const Scalar& alpha,
                const std::function<void(const Folder&)>& body) {
  math::VisitMerged(layout.dtype, layout.merge, [&]<class T>(T) {
    // The baseline's vectors keep up with memory on integers, which need no conversion.
    if constexpr (std::is_integral_v<T>) {
      HWY_STATIC_DISPATCH(CallWithFolder<T>)(layout, alpha, body);
    } else {
      using Total = typename math::Merger<T>::Total;
      TRIOPS_DISPATCH(CallWithFolder<Total>)(layout, alpha, body);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
#endif
