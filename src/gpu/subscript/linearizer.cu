// Combines up to four indices into a linear one, as NumPy's `ravel_multi_index` does. A thread
// takes four positions, and one index after another: it issues the four loads, and then wraps,
// checks and adds them. So each index costs one branch on its dtype and one on its layout, and
// there is only one kernel for each index width.

#include "gpu/subscript/linearizer.h"

#include <cstdint>
#include <variant>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/record.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class W>
struct LinearTerm {
  OffsetCalculator<W, 1> offsets;
  const void* data;
  std::int64_t size;
  std::int64_t wrap;
  typename W::Count weight;  // Sums wrap around, so a negative one may be unsigned.
  bool is_contiguous;
  bool is_64_bits;
};

template <class W>
struct LinearSum {
  explicit LinearSum(const base::LinearLayout& layout)
      : count(static_cast<typename W::Count>(layout.walk.count())),
        term_count(static_cast<int>(layout.terms.size())),
        start(static_cast<typename W::Offset>(layout.start.value_or(-1))),
        is_64_bits(layout.dtype == DataType::kInt64) {
    for (std::size_t k = 0; k < layout.terms.size(); ++k) {
      // Alone, an index may merge axes that the others keep apart.
      core::Layout::Axes axes = layout.walk.axes();
      for (core::Axis& axis : axes) axis.strides = {axis.strides[k]};
      const core::Layout own(axes);
      const base::LinearLayout::Term& term = layout.terms[k];
      terms[k] = {OffsetCalculator<W, 1>(own),
                  nullptr,
                  term.size,
                  layout.wraps ? term.size : 0,
                  static_cast<typename W::Count>(term.weight),
                  own.rank() == 1 && own.inner().strides[0] == 1,
                  term.dtype == DataType::kInt64};
    }
  }

  // Calls `visit` with the result as a pointer to its own type.
  template <class Visit>
  __device__ void VisitOut(const Visit& visit) const {
    if constexpr (sizeof(typename W::Count) == 8) {
      if (is_64_bits) return visit(static_cast<std::int64_t*>(out));
    }
    visit(static_cast<std::int32_t*>(out));
  }

  LinearTerm<W> terms[base::LinearLayout::kMaxTerms]{};
  typename W::Count count;
  int term_count;
  typename W::Offset start;  // Negative to continue from `out`.
  bool is_64_bits;
  void* out = nullptr;
};

namespace {

constexpr int kItems = 4;

template <class W>
__global__ void __launch_bounds__(kThreads)
    LinearizeIndices(const TRIOPS_GRID_CONSTANT LinearSum<W> linear, const FaultSink faults) {
  using Count = typename W::Count;
  using Offset = typename W::Offset;
  GridDependencySync();
  std::int64_t bad_index = 0;
  std::int64_t bad_size = -1;
  ForEachTile<kItems>(linear.count, [&](Count first) {
    // Beyond the end, a thread does its own first position again.
    Count positions[kItems];
    Count sums[kItems];
    unsigned bad_items = 0;
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      positions[u] = first + u * kThreads < linear.count ? first + u * kThreads : first;
      Offset start = linear.start;
      if (start < 0) linear.VisitOut([&](const auto* out) { start = out[positions[u]]; });
      if (start < 0) bad_items |= 1U << u;
      sums[u] = static_cast<Count>(start);
    }
#pragma unroll 1
    for (int k = 0; k < linear.term_count; ++k) {
      const LinearTerm<W>& term = linear.terms[k];
      Offset at[kItems];
#pragma unroll
      for (int u = 0; u < kItems; ++u) at[u] = static_cast<Offset>(positions[u]);
      if (!term.is_contiguous) {
#pragma unroll
        for (int u = 0; u < kItems; ++u) at[u] = term.offsets(positions[u])[0];
      }
      const auto add = [&]<class Integer>(const Integer* data) {
        Integer loaded[kItems];
#pragma unroll
        for (int u = 0; u < kItems; ++u) loaded[u] = data[at[u]];
#pragma unroll
        for (int u = 0; u < kItems; ++u) {
          const std::int64_t value = loaded[u];
          const auto index = static_cast<std::uint64_t>(value + (value >> 63 & term.wrap));
          if (index >= static_cast<std::uint64_t>(term.size)) {
            bad_items |= 1U << u;
            bad_index = value;
            bad_size = term.size;
          }
          sums[u] += static_cast<Count>(index) * term.weight;
        }
      };
      term.is_64_bits ? add(static_cast<const std::int64_t*>(term.data))
                      : add(static_cast<const std::int32_t*>(term.data));
    }
    linear.VisitOut([&]<class Sum>(Sum* out) {
#pragma unroll
      for (int u = 0; u < kItems; ++u)
        out[positions[u]] = (bad_items >> u & 1) != 0 ? Sum{-1} : static_cast<Sum>(sums[u]);
    });
  });
  if (bad_size >= 0) RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, bad_index, bad_size);
}

}  // namespace

struct Linearizer::Impl {
  std::variant<LinearSum<Index32>, LinearSum<Index64>> linear;
};

Linearizer::Linearizer(const base::LinearLayout& layout) {
  const bool fits_32_bits = Index32::Fits(layout.walk) && layout.dtype == DataType::kInt32;
  impl_ = std::make_shared<Impl>(
      VisitIndexWidth(fits_32_bits, [&]<class W>(W) { return Impl{LinearSum<W>(layout)}; }));
}

void Linearizer::Run(const core::Context& context, const base::LinearLayout::Pointers& indices,
                     void* out) const {
  std::visit(
      [&]<class W>(LinearSum<W> linear) {
        for (std::size_t k = 0; k < indices.size(); ++k) linear.terms[k].data = indices[k];
        linear.out = out;
        const Grid grid = TileGrid(static_cast<std::int64_t>(linear.count), kItems);
        Launch(context, LinearizeIndices<W>, WithPdl(grid), linear, SinkFor(context));
      },
      impl_->linear);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
