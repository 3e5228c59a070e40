// Combines up to four indices into a linear one, as NumPy's `ravel_multi_index` does. A thread
// takes two positions: it first issues the loads of all their indices, and then wraps, checks and
// sums them. The dtypes are data, so there is one kernel for each index width.

#include "gpu/subscript/linearizer.h"

#include <cstdint>

#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/launch.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kMaxTerms = base::LinearLayout::kMaxTerms;
constexpr int kItems = 2;

struct LinearTerm {
  Indices indices;
  std::int64_t weight;
};

struct LinearSum {
  __device__ std::int64_t Start(std::uint64_t position) const {
    if (start >= 0) return start;
    return is_64_bits ? static_cast<const std::int64_t*>(out)[position]
                      : static_cast<const std::int32_t*>(out)[position];
  }

  __device__ void Store(std::uint64_t position, std::int64_t sum) const {
    if (is_64_bits) {
      static_cast<std::int64_t*>(out)[position] = sum;
    } else {
      static_cast<std::int32_t*>(out)[position] = static_cast<std::int32_t>(sum);
    }
  }

  LinearTerm terms[kMaxTerms];
  int term_count;
  bool is_64_bits;
  std::int64_t start;  // Negative to continue from `out`.
  void* out;
};

template <class W>
__global__ void __launch_bounds__(kThreads)
    LinearizeIndices(const TRIOPS_GRID_CONSTANT OffsetCalculator<W> walk,
                     const typename W::Count count, const TRIOPS_GRID_CONSTANT LinearSum linear) {
  using Count = typename W::Count;
  GridDependencySync();
  ForEachTile<kItems>(count, [&](Count first) {
    std::uint64_t loaded[kItems][kMaxTerms] = {};
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      const auto at = walk(first + u * kThreads < count ? first + u * kThreads : first);
#pragma unroll
      for (int k = 0; k < kMaxTerms; ++k) {
        if (k < linear.term_count) loaded[u][k] = linear.terms[k].indices.Load(at[k]);
      }
    }
    BadIndex bad;
    int bad_term = 0;
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      const Count position = first + u * kThreads;
      if (position >= count) break;
      std::int64_t sum = linear.Start(position);
      bool is_good = sum >= 0;
#pragma unroll
      for (int k = 0; k < kMaxTerms; ++k) {
        if (k >= linear.term_count) break;
        if (!bad.found) bad_term = k;
        std::int64_t index = 0;
        if (!linear.terms[k].indices.Resolve(loaded[u][k], index, bad)) is_good = false;
        sum += index * linear.terms[k].weight;
      }
      linear.Store(position, is_good ? +sum : -1);
    }
    // The subscript is a constant, as a variable one would move the terms to local memory.
#pragma unroll
    for (int k = 0; k < kMaxTerms; ++k) {
      if (k == bad_term) linear.terms[k].indices.Report(bad);
    }
  });
}

}  // namespace

Linearizer::Linearizer(const base::LinearLayout& layout) : layout_(layout) {
  VisitIndexWidth(Index32::Fits(layout.walk),
                  [&]<class W>(W) { walk_ = OffsetCalculator<W>(layout.walk); });
}

void Linearizer::Run(const core::Context& context, const base::LinearLayout::Pointers& indices,
                     void* out) const {
  const auto term = [&](std::size_t k) {
    const base::LinearLayout::Term& own = layout_.terms[k];
    return LinearTerm{{context, indices[k], own.dtype, own.size, layout_.wraps}, own.weight};
  };
  const LinearTerm first = term(0);
  LinearSum linear{{first, first, first, first},
                   static_cast<int>(layout_.terms.size()),
                   layout_.dtype == DataType::kInt64,
                   layout_.start.value_or(-1),
                   out};
  for (std::size_t k = 1; k < layout_.terms.size(); ++k) linear.terms[k] = term(k);
  const std::int64_t count = layout_.walk.count();
  std::visit(
      [&]<class W>(const OffsetCalculator<W>& walk) {
        Launch(context, LinearizeIndices<W>, WithPdl(TileGrid(count, kItems)), walk,
               static_cast<typename W::Count>(count), linear);
      },
      walk_);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
