#pragma once

#include <cstdint>

#include "core/tensor/operand.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base {

// The index of a functor in `AllFunctors` (functions.h).
enum class Function : int;

// One call of a comparison or of pointwise math, as a map engine takes it. The inputs are converted
// to `dtype`, and from there to its compute type. The result is rounded to `dtype`, unless it is a
// predicate's bool, and then converted to the dtype of the output.
//
// An immediate input has `dtype`, or the compute type if the functor has `kKeepsNumbers`.
struct Formula {
  Function function;
  DataType dtype;
  core::Operands operands;
  std::uint64_t number = 0;  // In the compute type, for a functor that takes one.
};

}  // namespace infini::ops::inline triops_abi::base
