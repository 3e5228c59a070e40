#pragma once

// How the search family compares values of different dtypes. The rules are those of `Lt`: integers
// are compared exactly, and all else in the promoted dtype.

#include "core/tensor/operand.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// Throws for uint64 with a signed integer, since no dtype holds both.
DataType ComparedType(const char* op, const Tensor& a, const Tensor& b);

struct NumberQuery {
  core::Operand value;
  bool right;
};

// An immediate of `dtype` and a side, which find the same place in any sequence of that dtype as
// `number` does. So the sequence is not converted, whatever the kind of the number.
NumberQuery QueryOf(const Scalar& number, bool right, DataType dtype);

}  // namespace infini::ops::inline triops_abi::base
