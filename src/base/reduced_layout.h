#pragma once

#include <cstddef>

#include "core/layout.h"
#include "infini/ops/dims.h"
#include "infini/ops/tensor.h"

namespace infini::ops::base {

// A reduction as two nests of loops, each in the memory order of the input.
struct ReducedLayout {
  static constexpr std::size_t kInput = 0;
  static constexpr std::size_t kOut = 1;

  // `dims` are counted from the front, in rising order, and `out` lacks them.
  static ReducedLayout Of(const Tensor& input, const Dims& dims, const Tensor& out);

  // Whether neighbours in memory belong to different outputs, as when columns are summed.
  bool IsAcrossOutputs() const;

  core::Layout kept;
  core::Layout reduced;
};

}  // namespace infini::ops::base
