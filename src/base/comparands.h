#pragma once

#include "core/operand.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops::base {

// The two sides of a comparison, and the dtypes in which they meet. That is decided at the call, as
// it depends on the kind and the size of a number.
struct Comparands {
  static Comparands Of(const Tensor& input, const Tensor& other);
  static Comparands Of(const Tensor& input, const Scalar& other);

  Comparands Swapped() const { return {right, left, right_type, left_type}; }

  core::Operand left;
  core::Operand right;
  // The two are the same, or else int64 and uint64.
  DataType left_type;
  DataType right_type;
};

}  // namespace infini::ops::base
