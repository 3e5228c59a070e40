#include "cpu/scatter/accumulator.h"

#include <algorithm>
#include <type_traits>

#include "cpu/elementwise/map.h"
#include "cpu/primitives/independent.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/scatter_reducer.h"

#define HWY_TARGET_INCLUDE "cpu/scatter/accumulator.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE {

// Multiplies mantissas and adds exponents, unless a product would leave the safe range. It returns
// whether it did. The rescaling that this leaves out takes ten times as long, used or not.
template <class Real, class Factor>
HWY_INLINE bool MultiplyInRange(math::ScaledFloat<Real>* out,
                                const math::ScaledFloat<Real>* earlier, const Factor& factor,
                                std::int64_t count) {
  std::int64_t num_unsafe = 0;
  for (std::int64_t i = 0; i < count; ++i)
    num_unsafe +=
        math::ScaledFloat<Real>::IsInSafeRange(earlier[i].mantissa * factor(i).mantissa) ? 0 : 1;
  if (num_unsafe > 0) return false;
  TRIOPS_INDEPENDENT
  for (std::int64_t i = 0; i < count; ++i) {
    const math::ScaledFloat<Real> x = factor(i);
    out[i].mantissa = earlier[i].mantissa * x.mantissa;
    out[i].exponent = earlier[i].exponent + x.exponent;
  }
  return true;
}

// `out` may be `earlier` or `later`. With `kReads`, `later` holds elements and not totals.
template <bool kReads = false, class Reducer, class Total, class Later>
[[gnu::noinline]] HWY_FLATTEN void Combine(const Reducer& given, Total* out, const Total* earlier,
                                           const Later* later, std::int64_t count) {
  const Reducer reducer = given;  // A local copy cannot alias `out`, so it stays in registers.
  const auto term = [&](std::int64_t i) {
    if constexpr (kReads) {
      return reducer.Read(later[i]);
    } else {
      return later[i];
    }
  };
  if constexpr (std::is_same_v<Total, math::ScaledFloat<double>>) {
    if (MultiplyInRange(out, earlier, term, count)) return;
  }
  reducer.Visit([&](auto combine) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) out[i] = combine(earlier[i], term(i));
  });
}

// The half types use the reducer of `float`, and are converted through buffers in L1.
template <class Reducer>
class TypedAccumulator final : public Accumulator {
  using Element = typename Reducer::Element;
  using Total = typename Reducer::Total;
  // Tables sum floats in float64.
  static constexpr bool kWidensSums = std::is_same_v<Total, float>;
  using TableReducer = std::conditional_t<kWidensSums, math::ScatterReducer<double>, Reducer>;
  using Sum = typename TableReducer::Total;

 public:
  TypedAccumulator(const Reducer& reducer, const base::ScatterLayout& layout, const Scalar& alpha)
      : reducer_(reducer),
        table_reducer_([&] {
          if constexpr (kWidensSums) {
            return TableReducer(layout.dtype, layout.merge, layout.include_self, alpha);
          } else {
            return reducer;
          }
        }()),
        size_(layout.element_size()),
        merge_(layout.merge),
        finish_only_combines_(!Reducer::kIsWide &&
                              (reducer.replaces() || layout.dtype != DataType::kBool) &&
                              (Reducer::kIsFloat || alpha.Visit([](auto x) { return x == 1; }))),
        keeps_counts_(!finish_only_combines_ || !reducer_.reads_self()) {
    if (size_ == std::int64_t{sizeof(Element)}) return;
    widen_ = {DataType::kFloat32, layout.dtype};
    narrow_ = {layout.dtype, DataType::kFloat32};
  }

  void ReduceRows(void* erased, const Rows& rows) const override {
    // While 1 KB of a row is reduced, the same part of a later row is prefetched. Narrow rows take
    // little time each, so the distance is more rows for them.
    constexpr std::int64_t kStep = 1024 / sizeof(Element);
    const auto [source, positions, count, known, pitch, width] = rows;
    const char* const bytes = static_cast<const char*>(source);
    const std::int64_t size = size_;
    const std::int64_t ahead = width * size > 1024 ? 1 : width * size > 256 ? 4 : 12;
    Total* const totals = static_cast<Total*>(erased);
    alignas(kCacheLine) Element buffer[kStep];
    for (std::int64_t i = 0; i < count; ++i) {
      const char* const row = bytes + positions[i] * pitch * size;
      const char* const next = bytes + positions[std::min(i + ahead, known - 1)] * pitch * size;
      for (std::int64_t first = 0; first < width; first += kStep) {
        const std::int64_t step = std::min(kStep, width - first);
        Prefetch(next, first * size, step * size);
        const Element* const terms = Widen(row + first * size, step, buffer);
        if (i > 0) {
          Combine<true>(reducer_, totals + first, totals + first, terms, step);
        } else {
          Read(reducer_, totals + first, terms, step);
        }
      }
      Prefetch(next, width * size - 1);
    }
  }

  void CombineTotals(void* erased, const void* later, std::int64_t width) const override {
    Total* const totals = static_cast<Total*>(erased);
    Combine(reducer_, totals, totals, static_cast<const Total*>(later), width);
  }

  void FinishRow(void* out, const void* self, const void* totals, std::int64_t width,
                 std::int64_t count) const override {
    Finish(out, self, static_cast<const Total*>(totals), width, nullptr, count);
  }

  void Clear(const Table& table, std::int64_t bins) const override {
    std::fill_n(SumsOf(table), bins, table_reducer_.Identity());
    if (keeps_counts_) std::fill_n(table.counts, bins, 0);
  }

  void AccumulateBatch(const Table& table, const Batch& batch) const override {
    alignas(kCacheLine) Element buffer[kBatch];
    alignas(kCacheLine) Sum sums[kBatch];
    const Element* const elements = Widen(batch.values, batch.count, buffer);
    const Sum* values = sums;
    if constexpr (std::is_integral_v<Sum>) {
      values = elements;
    } else {
      Read(table_reducer_, sums, elements, batch.count);
    }
    const auto accumulate = [&]<class R>(const R& reducer) {
      (keeps_counts_
           ? AccumulateIntoTable<true, R>
           : AccumulateIntoTable<false, R>)(reducer, table, batch,
                                            reinterpret_cast<const typename R::Total*>(values));
    };
    if constexpr (std::is_same_v<Sum, double> && !Reducer::kIsWide) {
      if (merge_ != Merge::kAdd)
        return accumulate(FloatExtreme{math::SegmentExtreme<double>(merge_ == Merge::kMin)});
    }
    accumulate(table_reducer_);
  }

  void MergeTable(const Table& table, const Table& later, std::int64_t bins) const override {
    Sum* HWY_RESTRICT const sums = SumsOf(table);
    const Sum* const later_sums = SumsOf(later);
    std::uint32_t* HWY_RESTRICT const counts = table.counts;
    const std::uint32_t* const more = later.counts;
    if (std::is_integral_v<Total> &&
        reducer_.replaces()) {  // A store has no identity, so the counts decide.
      for (std::int64_t i = 0; i < bins; ++i) {
        const Sum last = later_sums[i];
        sums[i] = more[i] != 0 ? last : Sum{sums[i]};
      }
    } else {
      Combine(table_reducer_, sums, sums, later_sums, bins);
    }
    if (!keeps_counts_) return;
    for (std::int64_t i = 0; i < bins; ++i) counts[i] += std::min(more[i], ~counts[i]);
  }

  void FinishBins(void* out, std::uint32_t* HWY_RESTRICT is_hit, const void* self,
                  const Table& table, std::int64_t bins) const override {
    const Sum* const sums = SumsOf(table);
    if (keeps_counts_) {
      std::copy_n(table.counts, bins, is_hit);
    } else if constexpr (!Reducer::kIsWide) {
      const std::uint64_t neutral = math::ToBits(table_reducer_.Identity());
      for (std::int64_t i = 0; i < bins; ++i) is_hit[i] = math::ToBits(sums[i]) != neutral ? 1 : 0;
    }
    alignas(kCacheLine) Total totals[kBatch];
    Finish(out, self, Converted(sums, bins, totals), bins, is_hit, 0);
  }

 private:
  static Sum* SumsOf(const Table& table) { return reinterpret_cast<Sum*>(table.sums); }

  template <class To, class From>
  static const To* Converted(const From* numbers, std::int64_t count, To* buffer) {
    if constexpr (std::is_same_v<To, From>) return numbers;
    std::copy_n(numbers, count, buffer);
    return buffer;
  }

  template <class Reader>
  static HWY_INLINE void Read(Reader reader, typename Reader::Total* totals,
                              const Element* elements, std::int64_t count) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) totals[i] = reader.Read(elements[i]);
  }

  // Returns `elements`, or for a half type their conversion to float in `buffer`.
  const Element* Widen(const void* elements, std::int64_t count, Element* buffer) const {
    if constexpr (std::is_same_v<Element, float>) {
      if (widen_) {
        widen_(buffer, elements, count);
        return buffer;
      }
    }
    return static_cast<const Element*>(elements);
  }

  // Finishes float products unless one needs rescaling, and returns whether it did. See
  // `MultiplyInRange`.
  HWY_INLINE bool FinishInRange(Element* results, const Element* self, const Total* totals,
                                std::int64_t size) const {
    const auto product = [=, reads_self = reducer_.reads_self()](std::int64_t i) {
      const double factor = self[i];
      return (reads_self ? factor : 1) * totals[i].mantissa;
    };
    std::int64_t is_scaled = 0;
    for (std::int64_t i = 0; i < size; ++i)
      is_scaled |= totals[i].exponent | (Total::IsInSafeRange(product(i)) ? 0 : 1);
    if (is_scaled != 0) return false;
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < size; ++i) results[i] = static_cast<Element>(product(i));
    return true;
  }

  // Element `i` has received `counts[i]` terms, or `count` if `counts` is null.
  [[gnu::noinline]] HWY_FLATTEN void Finish(void* out, const void* elements, const Total* totals,
                                            std::int64_t size, const std::uint32_t* counts,
                                            std::int64_t count) const {
    alignas(kCacheLine) Element buffer[kPanelBytes / sizeof(Element)];
    const Element* const self = Widen(elements, size, buffer);
    Element* const results = narrow_ ? buffer : static_cast<Element*>(out);
    const Reducer reducer = reducer_;
    if constexpr (std::is_same_v<Total, math::ScaledFloat<double>>) {
      if (FinishInRange(results, self, totals, size))
        return narrow_ ? narrow_(out, buffer, size) : void();
    }
    if (Reducer::kIsWide && counts != nullptr) {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i)
        results[i] = reducer.Finish(self[i], totals[i], std::max(counts[i], 1U));
    } else if (!finish_only_combines_) {
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < size; ++i)
        results[i] = reducer.Finish(self[i], totals[i], count);
    } else if constexpr (!Reducer::kIsWide) {
      if (reducer.reads_self()) {
        Combine(reducer_, results, self, totals, size);
      } else {
        std::copy_n(totals, size, results);
      }
    }
    if (narrow_) narrow_(out, buffer, size);
  }

  Reducer reducer_;
  TableReducer table_reducer_;
  std::int64_t size_;
  Converter widen_, narrow_;  // Only for the half types.
  Merge merge_;
  // Whether `Reducer::Finish` neither scales, divides nor makes a bool.
  bool finish_only_combines_;
  // Without counts, a bin that still holds the identity is taken as empty: it would change nothing.
  bool keeps_counts_;
};

template <class Reducer>
void CallWithAccumulator(const Reducer& reducer, const base::ScatterLayout& layout,
                         const Scalar& alpha, const std::function<void(const Accumulator&)>& body) {
  body(TypedAccumulator<Reducer>(reducer, layout, alpha));
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::scatter {

void WithAccumulator(const base::ScatterLayout& layout, const Scalar& alpha,
                     const std::function<void(const Accumulator&)>& body) {
  const auto call = [&]<class Reducer>(const Reducer& reducer) {
    // Integers need no conversion, so the baseline instruction set keeps up with memory.
    if constexpr (!Reducer::kIsFloat) {
      HWY_STATIC_DISPATCH(CallWithAccumulator<Reducer>)(reducer, layout, alpha, body);
    } else if constexpr (!math::Half<typename Reducer::Element>) {
      TRIOPS_DISPATCH(CallWithAccumulator<Reducer>)(reducer, layout, alpha, body);
    }
  };
  const DataType dtype =
      layout.merge == Merge::kReplace ? layout.dtype : math::AccumulateType(layout.dtype);
  math::VisitScatterReducer<math::PortableHalves, double>(dtype, layout.merge, layout.include_self,
                                                          alpha, call);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
#endif
