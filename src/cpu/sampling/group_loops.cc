// Plain loops, which the compiler vectorises for each instruction set.

#include "cpu/sampling/group_loops.h"

#include <algorithm>
#include <bit>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/convert.h"

#define HWY_TARGET_INCLUDE "cpu/sampling/group_loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::sampling::HWY_NAMESPACE {

template <class T>
HWY_FLATTEN void Load(const void* logits, std::int64_t offset, std::int64_t stride, int count,
                      Group& to) {
  const T* __restrict const from = static_cast<const T*>(logits) + offset;
  if (stride == 1 && count == kGroupSize) {
    Prefetch(from, kPrefetchBytes / sizeof(T), kGroupSize);
    for (int i = 0; i < kGroupSize; ++i) to[i] = math::Widen(from[i]);
    return;
  }
  for (int i = 0; i < count; ++i) to[i] = math::Widen(from[i * stride]);
  std::fill(to.begin() + count, to.end(), -kInfinity);
}

HWY_FLATTEN void Mask(const GroupBits& allowed, Group& logits) {
  for (int w = 0; w < base::kWordsPerGroup; ++w) {
    const std::uint32_t word = allowed[w];
    for (int bit = 0; bit < 32; ++bit) {
      float& logit = logits[32 * w + bit];
      const bool is_kept = ((word >> bit & 1) != 0) | IsNan(logit);
      logit = is_kept ? logit : -kInfinity;
    }
  }
}

// A compiler may reorder a minimum of integers, but not a maximum of floats.
HWY_FLATTEN float Max(const Group& logits) {
  std::uint32_t first = ~0U;
  for (const float logit : logits)
    first = std::min(first, Descending().Key(std::bit_cast<std::uint32_t>(logit)));
  return std::bit_cast<float>(Descending().Bits(first));
}

// AVX2 converts no float to 64 bits, so this sums the upper and the lower 20 bits of the masses.
// The split is exact, and so nothing changes if a compiler contracts it.
HWY_FLATTEN Mass Weigh(const Group& logits, std::int32_t first, Cut cut, Weights weights) {
  constexpr int kLowBits = kMassBits / 2;
  constexpr float kStep = 1 << kLowBits;
  std::int32_t highs = 0;
  std::int32_t lows = 0;
  for (int i = 0; i < kGroupSize; ++i) {
    const float real = weights.Real(logits[i]);
    const float mass = cut.Keeps(logits[i], first + i) ? real : 0;
    const auto high = static_cast<std::int32_t>(mass / kStep);
    highs += high;
    lows += static_cast<std::int32_t>(mass - static_cast<float>(high) * kStep);
  }
  return (static_cast<Mass>(highs) << kLowBits) + static_cast<Mass>(lows);
}

HWY_FLATTEN Mass MassOf(float logit, Weights weights) { return weights(logit); }

HWY_FLATTEN void Normalize(Group& logits, std::int32_t first, Cut cut, Weights weights,
                           float inverse_total) {
  for (int i = 0; i < kGroupSize; ++i) {
    const float probability = weights.Probability(logits[i], inverse_total);
    logits[i] = cut.Keeps(logits[i], first + i) ? probability : 0;
  }
}

GroupLoops LoopsFor(DataType dtype) {
  return {dtype == DataType::kFloat32    ? Load<float>
          : dtype == DataType::kBFloat16 ? Load<math::BFloat16>
                                         : Load<math::Float16>,
          Mask,
          Max,
          Weigh,
          MassOf,
          Normalize};
}

}  // namespace infini::ops::inline triops_abi::cpu::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::sampling {

GroupLoops GroupLoops::For(DataType dtype) { return TRIOPS_DISPATCH(LoopsFor)(dtype); }

}  // namespace infini::ops::inline triops_abi::cpu::sampling
#endif
