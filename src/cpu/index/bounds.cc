#include "cpu/index/bounds.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/runtime/fault.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

#define HWY_TARGET_INCLUDE "cpu/index/bounds.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Index>
bool AllWithin(const Index* index, std::int64_t stride, std::int64_t count, std::int64_t lowest,
               std::int64_t size) {
  constexpr std::int64_t kStep = 8 * kCacheLine / sizeof(Index);
  Index least = index[0];
  Index most = index[0];
  std::int64_t i = 0;
  if (stride == 1 && count >= kStep) {
    const hn::ScalableTag<Index> d;
    auto lows = hn::Set(d, least);
    auto highs = lows;
    for (; i + kStep <= count; i += kStep) {
      Prefetch(index, i + 2 * kPrefetchBytes / sizeof(Index), kStep);
      for (std::size_t j = 0; j < kStep; j += hn::Lanes(d)) {
        const auto some = hn::LoadU(d, index + i + j);
        lows = hn::Min(lows, some);
        highs = hn::Max(highs, some);
      }
    }
    least = hn::GetLane(hn::MinOfLanes(d, lows));
    most = hn::GetLane(hn::MaxOfLanes(d, highs));
  }
  for (; i < count; ++i) {
    least = std::min(least, index[i * stride]);
    most = std::max(most, index[i * stride]);
  }
  return least >= lowest && most < size;
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void CheckBounds(const char* op, const base::IndexedLayout& layout, const void* index) {
  const core::Layout& indices = layout.indices;
  const std::int64_t stride = indices.inner().strides[0];
  const std::int64_t size = layout.axis.count();
  const std::int64_t lowest = layout.wraps ? -size : 0;
  VisitIndex(layout, index, [&]<class Index>(const Index* data) {
    const auto all_within = TRIOPS_DISPATCH(AllWithin<Index>);
    std::atomic<bool> found = false;
    ParallelFor(indices.count(), sizeof(Index), [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(indices, begin, end, [&](const Run& run) {
        if (!all_within(data + run.at[0], stride, run.length, lowest, size)) found = true;
      });
    });
    // The parallel pass finds only minima and maxima. A serial pass finds the first bad index.
    if (!found) return;
    ForEachRun(indices, 0, indices.count(), [&](const Run& run) {
      for (std::int64_t i = 0; i < run.length; ++i) {
        const Index value = data[run.at[0] + i * stride];
        if (value < lowest || value >= size)
          core::Throw({core::Fault::Kind::kIndexOutOfRange, op, value, size});
      }
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
