#pragma once

#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// The shape in front of the last two dimensions.
Tensor::Shape BatchOf(const Tensor& matrices);

// Views a batch of vectors as matrices of one column.
Tensor AsColumns(const Tensor& vectors);

// Views of a solver's tensors as a x = b: all three are matrices, with the batch of `x`. Vectors
// have become columns, and a system that is solved from the right has been transposed.
struct LinearSystem {
  // `b` and `x` hold vectors if `x` has fewer dimensions than `a`.
  LinearSystem(const Tensor& a, const Tensor& b, const Tensor& x, bool left = true);

  Tensor a, b, x;
};

}  // namespace infini::ops::inline triops_abi::base
