// Sums along rows of floats, in explicit vectors, and in the same order as the other reductions.
// The compiler would join the accumulators through memory, which takes longer than adding up a
// short row. loops.cc includes this once for each instruction set.

#include <array>
#include <cstdint>
#include <numeric>

#include "cpu/primitives/prefetch_l1.h"
#include "cpu/primitives/vectors-inl.h"
#include "cpu/reduce/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// A row of floats has this many accumulators.
constexpr std::int64_t kInterleavedRuns = 32;

// Adds the upper half of the lanes to the lower one, until one is left.
template <class D>
HWY_INLINE hn::TFromD<D> SumByHalves(D /*d*/, hn::Vec<D> vector) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(vector);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return SumByHalves(half, hn::Add(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
#endif
  }
}

// Sums `kRuns` runs of `count` elements side by side, which are `spacing` apart. The first block of
// each takes the remainder, so that the others are whole.
template <int kRuns, class Value, class T>
HWY_INLINE std::array<Value, kRuns> SumInterleaved(const T* row, int count, std::int64_t spacing,
                                                   bool prefetches) {
  const hn::CappedTag<Value, kInterleavedRuns> d;
  constexpr int kLanes = hn::MaxLanes(d);
  constexpr int kVectors = kInterleavedRuns / kLanes;
  const auto offset_of = [=](int s) { return s / kVectors * spacing + s % kVectors * kLanes; };
  const int head = (count - 1) % kInterleavedRuns + 1;
  const auto heads = hn::Set(d, static_cast<Value>(head));
  hn::Vec<decltype(d)> sums[kRuns * kVectors];
#pragma GCC unroll 16
  for (int s = 0; s < kRuns * kVectors; ++s) {
    const auto is_in_head = hn::Lt(hn::Iota(d, s % kVectors * kLanes), heads);
    sums[s] = hn::IfThenElseZero(is_in_head, LoadWidened(d, row + offset_of(s)));
  }
  for (const T* block = row + head; block < row + count; block += kInterleavedRuns) {
    for (int r = 0; prefetches && r < kRuns; ++r)
      PrefetchToL1(block, r * spacing + kPrefetchBytes / std::int64_t{sizeof(T)}, kInterleavedRuns);
#pragma GCC unroll 16
    for (int s = 0; s < kRuns * kVectors; ++s)
      sums[s] = hn::Add(sums[s], LoadWidened(d, block + offset_of(s)));
  }
  std::array<Value, kRuns> totals;
#pragma GCC unroll 2
  for (int r = 0; r < kRuns; ++r) {
    auto* const own = sums + r * kVectors;
#pragma GCC unroll 8
    for (int half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
      for (int v = 0; v < half; ++v) own[v] = hn::Add(own[v], own[v + half]);
    }
    totals[r] = SumByHalves(d, own[0]);
  }
  return totals;
}

// Adds the runs of a whole task to `total`, in order. It reads its two halves side by side: on an
// EPYC one sequential stream gets two thirds of the bandwidth of two, and software prefetches
// only hinder those.
template <class Value, class T>
HWY_NOINLINE HWY_FLATTEN Value SumTask(Value total, const T* row) {
  constexpr std::int64_t kHalf = kRunsPerTask / 2;
  const bool prefetches = IsIntel();
  Value sums[kRunsPerTask];
  for (std::int64_t i = 0; i < kHalf; ++i) {
    const auto both = SumInterleaved<2, Value>(row + i * kFloatRowRun, kFloatRowRun,
                                               kHalf * kFloatRowRun, prefetches);
    sums[i] = both[0];
    sums[kHalf + i] = both[1];
  }
  return std::accumulate(sums, sums + kRunsPerTask, total);
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
