#pragma once

#include <cstddef>
#include <cstdint>

#include "infini/ops/inline_vector.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A copy into a dense output that reverses or rotates dimensions. The axes are in the output's
// memory order, innermost first, and there is at least one. The output's element at the coordinates
// `c` is the input's at `origin` plus the sum of `Offset(c)` over the axes.
struct RollLayout {
  struct Axis {
    std::int64_t Source(std::int64_t c) const { return c >= shift ? c - shift : c - shift + size; }
    std::int64_t Offset(std::int64_t c) const { return Source(c) * stride; }

    std::int64_t size = 1;
    std::int64_t stride = 1;  // That of the input, negated if the axis is reversed.
    std::int64_t shift = 0;   // From 0 up to `size`.
  };

  // Whether `out` has no gaps and no negative strides, in whichever order of its dimensions.
  static bool IsDense(const Tensor& out);

  // `flipped` has a bit for each dimension. `shifts` has an entry for each, or is empty. `out` must
  // be dense.
  RollLayout(const Tensor& input, std::uint32_t flipped, const InlineVector<std::int64_t>& shifts,
             const Tensor& out);

  InlineVector<Axis> axes;
  std::int64_t origin = 0;
  std::int64_t count;
  std::size_t element_size;
};

}  // namespace infini::ops::inline triops_abi::base
