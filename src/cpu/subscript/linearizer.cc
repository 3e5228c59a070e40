// Combines several indices into a linear one. A thread takes a batch of the result that stays in
// L1, and adds one index after another to it, in loops without a branch.

#include "cpu/subscript/linearizer.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/runtime/fault.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::LinearLayout;

// Each batch prefetches the next one's indices, so it is short enough to keep all streams coming.
constexpr std::int64_t kBatch = 128;

template <class Visitor>
auto VisitIntegers(DataType dtype, const void* data, const Visitor& visitor) {
  return dtype == DataType::kInt64 ? visitor(static_cast<const std::int64_t*>(data))
                                   : visitor(static_cast<const std::int32_t*>(data));
}

// A negative index, and so a bad one, gives a large number.
std::uint64_t Wrapped(std::int64_t index, std::int64_t wrap) {
  return static_cast<std::uint64_t>(index + (index >> 63 & wrap));
}

// Returns whether all indices are good. The sums are unsigned, as those of bad ones may overflow.
template <class Sum, class Integer>
bool AddTerm(Sum* __restrict sums, const Integer* index, std::int64_t stride, std::int64_t count,
             const LinearLayout::Term term, std::int64_t wrap) {
  if (stride == 1) Prefetch(index, kPrefetchBytes / sizeof(Integer), count);
  std::uint64_t most = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t wrapped = Wrapped(index[i * stride], wrap);
    most = std::max(most, wrapped);
    sums[i] += static_cast<Sum>(wrapped) * static_cast<Sum>(term.weight);
  }
  return most < static_cast<std::uint64_t>(term.size);
}

template <class Sum>
bool Linearize(const LinearLayout& layout, const LinearLayout::Pointers& indices, Sum* out) {
  const core::Offsets step = layout.walk.inner().strides;
  const auto bytes = static_cast<std::int64_t>((layout.terms.size() + 1) * sizeof(std::int64_t));
  std::atomic<bool> are_good = true;
  ParallelFor(layout.walk.count(), bytes, [&](std::int64_t begin, std::int64_t end) {
    ForEachRun(layout.walk, begin, end, [&](const Run& run) {
      for (std::int64_t first = 0; first < run.length; first += kBatch) {
        const std::int64_t count = std::min(kBatch, run.length - first);
        Sum* const sums = out + run.position + first;
        if (layout.start) std::fill_n(sums, count, static_cast<Sum>(*layout.start));
        for (std::size_t k = 0; k < layout.terms.size(); ++k) {
          const LinearLayout::Term& term = layout.terms[k];
          VisitIntegers(term.dtype, indices[k], [&](const auto* index) {
            if (!AddTerm(sums, index + run.at[k] + first * step[k], step[k], count, term,
                         layout.wraps ? term.size : 0))
              are_good = false;
          });
        }
      }
    });
  });
  return are_good;
}

}  // namespace

void Linearizer::Run(const core::Context& context, const LinearLayout::Pointers& indices,
                     void* out) const {
  if (layout_.dtype == DataType::kInt64
          ? Linearize(layout_, indices, static_cast<std::uint64_t*>(out))
          : Linearize(layout_, indices, static_cast<std::uint32_t*>(out)))
    return;
  // A serial pass finds the first bad index.
  for (std::int64_t position = 0; position < layout_.walk.count(); ++position) {
    const core::Offsets at = layout_.walk.OffsetsAt(position);
    for (std::size_t k = 0; k < layout_.terms.size(); ++k) {
      const std::int64_t size = layout_.terms[k].size;
      const std::int64_t value =
          VisitIntegers(layout_.terms[k].dtype, indices[k],
                        [&](const auto* index) { return std::int64_t{index[at[k]]}; });
      if (Wrapped(value, layout_.wraps ? size : 0) >= static_cast<std::uint64_t>(size))
        core::Throw({core::Fault::Kind::kIndexOutOfRange, context.op, value, size});
    }
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
