#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/dims.h"
#include "infini/ops/tensor.h"
#include "math/reduce_spec.h"

namespace infini::ops::inline triops_abi::base {

// A reduction as two loop nests, each in the memory order of the input: `kept` runs over the
// outputs, and `reduced` over the elements of one output.
struct ReducedLayout {
  static constexpr std::size_t kInput = 0;
  // The other operands of `kept`.
  static constexpr std::size_t kOut = 1;
  static constexpr std::size_t kIndices = 2;
  // The other operand of `reduced` is the index of an element, as `argmax` reports it. Usually that
  // equals the position in `reduced`. They differ only if indices are wanted and the densest axis
  // has at least `kLongRun` elements, since only so long an axis is worth reading out of row-major
  // order.
  static constexpr std::size_t kIndex = 1;
  static constexpr std::int64_t kLongRun = 64;

  // `dims` are counted from the front, in rising order. The outputs lack them or have them with
  // size 1, and one of the two may be null. `indices` over several `dims` are supported only for a
  // single result, and without `out`.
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

// The spec that an engine runs for `asked`, where PyTorch would first convert `input` to the dtype
// `result`. If its dtype differs from that of `input`, the caller must convert the elements.
math::ReduceSpec ResolveSpec(math::ReduceSpec asked, const Tensor& input, const Dims& dims,
                             DataType result);

// Whether each output has one element, and is just that element converted.
bool IsCopy(const math::ReduceSpec& spec);

// A dense view without data, with the shape of `model` and its dimensions in the same memory order.
Tensor DenseLike(const Tensor& model, DataType dtype);

}  // namespace infini::ops::inline triops_abi::base
