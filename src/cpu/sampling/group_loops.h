#pragma once

// The vector loops of sampling. Each takes one group of tokens.

#include <array>
#include <cstdint>

#include "math/sampling.h"
#include "ops/sampling/scratch.h"

namespace infini::ops::inline triops_abi::cpu::sampling {

using namespace math::sampling;

using Group = std::array<float, kGroupSize>;
using GroupBits = std::array<std::uint32_t, base::kWordsPerGroup>;

struct GroupLoops {
  // Those for logits of this dtype, on this processor.
  static GroupLoops For(DataType dtype);

  // Converts `count` logits from `offset` on, and pads them with -inf.
  void (*load)(const void* logits, std::int64_t offset, std::int64_t stride, int count, Group& to);
  // Sets to -inf what is neither allowed nor NaN.
  void (*mask)(const GroupBits& allowed, Group& logits);
  // NaN if there is one.
  float (*max)(const Group& logits);
  // The mass of what `cut` keeps, in a group that begins with the token `first`.
  Mass (*weigh)(const Group& logits, std::int32_t first, Cut cut, Weights weights);
  // `weights(logit)`, which elsewhere may have to call the C library for each FMA.
  Mass (*mass_of)(float logit, Weights weights);
  // Replaces what `cut` keeps by its probability, and the rest by 0.
  void (*normalize)(Group& logits, std::int32_t first, Cut cut, Weights weights,
                    float inverse_total);
};

}  // namespace infini::ops::inline triops_abi::cpu::sampling
