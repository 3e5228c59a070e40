#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/dims.h"
#include "infini/ops/tensor.h"
#include "math/recipe.h"

namespace infini::ops::inline triops_abi::base {

// A reduction as two nests of loops, each in the memory order of the input.
struct ReducedLayout {
  static constexpr std::size_t kInput = 0;
  // The other operands of `kept`.
  static constexpr std::size_t kOut = 1;
  static constexpr std::size_t kIndices = 2;
  // That of `reduced`: the index of an element among those of its output. It is the position in
  // `reduced` if there is an `out`, or if the innermost axis is shorter than `kLongRun`.
  static constexpr std::size_t kIndex = 1;
  static constexpr std::int64_t kLongRun = 64;

  // `dims` are counted from the front, in rising order. The outputs lack them or have them with
  // size 1, and one of the two may be null.
  static ReducedLayout Of(const Tensor& input, const Dims& dims, const Tensor* out,
                          const Tensor* indices);

  // Whether neighbours in memory belong to different outputs, as when columns are summed.
  bool IsAcrossOutputs() const;

  core::Layout kept;
  core::Layout reduced;
};

// What a call gives a reducing engine. An output that is not wanted has no data.
struct ReducedData {
  const void* input;
  core::Operand out;
  core::Operand indices;
};

// What engines compute for `asked` of `input`, if that is first converted to the dtype `result` as
// in PyTorch. Where its dtype is not that of `input`, the elements must be converted to it.
math::Recipe ResolveSpec(math::Recipe asked, const Tensor& input, const Dims& dims,
                         DataType result);

// Whether each result is its only element, converted.
bool IsCopy(const math::Recipe& spec);

// A view without memory and without gaps, whose dimensions lie in the order of those of `model`.
Tensor DenseLike(const Tensor& model, DataType dtype);

}  // namespace infini::ops::inline triops_abi::base
