#include "cpu/scatter/folder.h"

#include <algorithm>
#include <type_traits>

#include "cpu/elementwise/map.h"
#include "cpu/primitives/independent.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/merge.h"

#define HWY_TARGET_INCLUDE "cpu/scatter/folder.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `out` may be either of the others. With `kReads`, `later` holds elements and not totals.
template <bool kReads = false, class Merger, class Total, class Later>
[[gnu::noinline]] HWY_FLATTEN void Fold(const Merger& given, Total* out, const Total* earlier,
                                        const Later* later, std::int64_t count) {
  const Merger merger = given;  // A copy, which no store can change.
  merger.Visit([&](auto fold) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (kReads) {
        out[i] = fold(earlier[i], merger.Read(later[i]));
      } else {
        out[i] = fold(earlier[i], later[i]);
      }
    }
  });
}

// The half types have the `Merger` of `float`, and are converted in the cache.
template <class Merger>
class FolderOf final : public Folder {
  using Element = typename Merger::Element;
  using Total = typename Merger::Total;
  // Tables sum floats in float64.
  static constexpr bool kWidensSums = std::is_same_v<Total, float>;
  using Summer = std::conditional_t<kWidensSums, math::Merger<double>, Merger>;
  using Sum = typename Summer::Total;

 public:
  FolderOf(const Merger& merger, const base::ScatterLayout& layout, const Scalar& alpha)
      : merger_(merger),
        summer_([&] {
          if constexpr (kWidensSums) {
            return Summer(layout.dtype, layout.merge, layout.include_self, alpha);
          } else {
            return merger;
          }
        }()),
        size_(static_cast<std::int64_t>(ElementSize(layout.dtype))),
        replaces_(layout.merge == Merge::kReplace),
        only_folds_(!Merger::kIsWide && (replaces_ || layout.dtype != DataType::kBool) &&
                    (Merger::kIsFloat || alpha.Visit([](auto x) { return x == 1; }))),
        counts_(!only_folds_ || !merger_.reads_self()) {
    if (size_ == std::int64_t{sizeof(Element)}) return;
    widen_ = {DataType::kFloat32, layout.dtype};
    narrow_ = {layout.dtype, DataType::kFloat32};
  }

  void FoldRows(void* erased, const Rows& rows) const override {
    // A row is fetched in steps, each while that of an earlier row is folded.
    constexpr std::int64_t kStep = 1024 / sizeof(Element);
    const auto [source, positions, count, known, pitch, width] = rows;
    const char* const bytes = static_cast<const char*>(source);
    const std::int64_t size = size_;
    const std::int64_t ahead = width * size > 1024 ? 1 : width * size > 256 ? 4 : 12;
    Total* const totals = static_cast<Total*>(erased);
    alignas(kCacheLine) Element room[kStep];
    for (std::int64_t i = 0; i < count; ++i) {
      const char* const row = bytes + positions[i] * pitch * size;
      const char* const next = bytes + positions[std::min(i + ahead, known - 1)] * pitch * size;
      for (std::int64_t first = 0; first < width; first += kStep) {
        const std::int64_t step = std::min(kStep, width - first);
        Prefetch(next, first * size, step * size);
        const Element* const terms = Widen(row + first * size, step, room);
        if (i > 0) {
          Fold<true>(merger_, totals + first, totals + first, terms, step);
        } else {
          Read(merger_, totals + first, terms, step);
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
    alignas(kCacheLine) Element room[kBatch];
    alignas(kCacheLine) Sum sums[kBatch];
    const Element* const elements = Widen(batch.values, batch.count, room);
    const Sum* values = sums;
    if constexpr (std::is_integral_v<Sum>) {
      values = elements;
    } else {
      Read(summer_, sums, elements, batch.count);
    }
    (counts_ ? FoldIntoTable<true, Summer> : FoldIntoTable<false, Summer>)(summer_, table, batch,
                                                                           values);
  }

  void FoldTable(const Table& table, const Table& later, std::int64_t slots) const override {
    Sum* HWY_RESTRICT const sums = SumsOf(table);
    const Sum* const later_sums = SumsOf(later);
    std::uint32_t* HWY_RESTRICT const counts = table.counts;
    const std::uint32_t* const more = later.counts;
    if (std::is_integral_v<Total> && replaces_) {  // Nothing is neutral to that.
      for (std::int64_t i = 0; i < slots; ++i) {
        const Sum last = later_sums[i];
        sums[i] = more[i] != 0 ? last : Sum{sums[i]};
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
    } else if constexpr (!Merger::kIsWide) {
      const std::uint64_t neutral = math::ToBits(summer_.Identity());
      for (std::int64_t i = 0; i < slots; ++i) marks[i] = math::ToBits(sums[i]) != neutral ? 1 : 0;
    }
    alignas(kCacheLine) Total totals[kBatch];
    Finish(out, self, Converted(sums, slots, totals), slots, marks, 0);
  }

 private:
  static Sum* SumsOf(const Table& table) { return reinterpret_cast<Sum*>(table.sums); }

  template <class To, class From>
  static const To* Converted(const From* numbers, std::int64_t count, To* room) {
    if constexpr (std::is_same_v<To, From>) return numbers;
    std::copy_n(numbers, count, room);
    return room;
  }

  template <class Reader>
  static HWY_INLINE void Read(Reader reader, typename Reader::Total* totals,
                              const Element* elements, std::int64_t count) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) totals[i] = reader.Read(elements[i]);
  }

  // The elements as the merger takes them: where they are, or else in `room`.
  const Element* Widen(const void* elements, std::int64_t count, Element* room) const {
    if constexpr (std::is_same_v<Element, float>) {
      if (widen_) {
        widen_(room, elements, count);
        return room;
      }
    }
    return static_cast<const Element*>(elements);
  }

  // Without `counts`, each element has had `count` terms.
  [[gnu::noinline]] HWY_FLATTEN void Finish(void* out, const void* elements, const Total* totals,
                                            std::int64_t size, const std::uint32_t* counts,
                                            std::int64_t count) const {
    alignas(kCacheLine) Element room[kBandBytes / sizeof(Element)];
    const Element* const self = Widen(elements, size, room);
    Element* const results = narrow_ ? room : static_cast<Element*>(out);
    const Merger merger = merger_;
    if (Merger::kIsWide && counts != nullptr) {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i)
        results[i] = merger.Finish(self[i], totals[i], std::max(counts[i], 1U));
    } else if (!only_folds_) {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i) results[i] = merger.Finish(self[i], totals[i], count);
    } else if constexpr (!Merger::kIsWide) {
      if (merger.reads_self()) {
        Fold(merger_, results, self, totals, size);
      } else {
        std::copy_n(totals, size, results);
      }
    }
    if (narrow_) narrow_(out, room, size);
  }

  Merger merger_;
  Summer summer_;
  std::int64_t size_;
  Converter widen_, narrow_;  // Only for the half types.
  bool replaces_;
  bool only_folds_;  // Whether `Merger::Finish` does no more than that.
  // If not, a slot whose sum is still neutral counts as empty: it would change nothing.
  bool counts_;
};

template <class Merger>
void CallWithFolder(const Merger& merger, const base::ScatterLayout& layout, const Scalar& alpha,
                    const std::function<void(const Folder&)>& body) {
  body(FolderOf<Merger>(merger, layout, alpha));
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::scatter {

void WithFolder(const base::ScatterLayout& layout, const Scalar& alpha,
                const std::function<void(const Folder&)>& body) {
  const auto call = [&]<class Merger>(const Merger& merger) {
    // The baseline's vectors keep up with memory on integers, which need no conversion.
    if constexpr (!Merger::kIsFloat) {
      HWY_STATIC_DISPATCH(CallWithFolder<Merger>)(merger, layout, alpha, body);
    } else if constexpr (!math::Half<typename Merger::Element>) {
      TRIOPS_DISPATCH(CallWithFolder<Merger>)(merger, layout, alpha, body);
    }
  };
  const DataType dtype =
      layout.merge == Merge::kReplace ? layout.dtype : math::FoldType(layout.dtype);
  math::VisitMerger<math::PortableHalves, double>(dtype, layout.merge, layout.include_self, alpha,
                                                  call);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
#endif
