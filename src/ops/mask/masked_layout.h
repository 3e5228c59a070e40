#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A tensor and a mask, broadcast together. Trailing dimensions along which the mask is broadcast
// share one flag, so a mask of [T, 1] on [T, H] has T flags, each with a `span` of H elements.
struct MaskedLayout {
  static constexpr std::size_t kInput = 0;
  static constexpr std::size_t kOut = 1;

  // `out` is null for `masked_select`, whose output does not have the broadcast shape.
  static MaskedLayout Of(const Tensor& input, const Tensor& mask, const Tensor* out);

  // The length of the runs of elements that share a flag and are contiguous in every operand.
  std::int64_t RunLength() const;

  Tensor flags;
  std::int64_t span;
  core::Layout elements;  // In row-major order.
};

}  // namespace infini::ops::inline triops_abi::base
