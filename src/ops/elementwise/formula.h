#pragma once

#include <cstdint>

#include "core/tensor/operand.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base {

// A place in the list of functions.h.
enum class Function : int;

// One call of a comparison or of pointwise math, as a map engine takes it. The inputs are converted
// to `dtype`, and from there to its compute type. The result goes back to `dtype`, unless it is a
// predicate's bool, and from there to the dtype of the output.
//
// An immediate has `dtype` already, or else the compute type: then it is not rounded to `dtype`.
struct Formula {
  Function function;
  DataType dtype;
  core::Operands operands;
  std::uint64_t number = 0;  // In the compute type, for a functor that takes one.
};

}  // namespace infini::ops::inline triops_abi::base
