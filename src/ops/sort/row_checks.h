#pragma once

// The checks that sorting and selection share.

#include <cstdint>
#include <limits>

#include "core/tensor/shape.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi::base {

inline std::int64_t LengthOf(const Check& check, const Tensor& input, std::int64_t dim) {
  return static_cast<std::int64_t>(core::AtLeastVector(input).size(check.Dim(dim, input)));
}

inline TensorSpecPair WithIndices(const Tensor::Shape& shape, DataType dtype) {
  return {{{shape, dtype}, {shape, DataType::kInt64}}};
}

inline void CheckIndices(const Check& check, const Tensor& input, std::int64_t dim,
                         const char* name, const Tensor& indices, const Tensor::Shape& shape) {
  check.Shape(name, indices, shape);
  check.SameDevice(name, indices, "input", input);
  const std::int64_t length = LengthOf(check, input, dim);
  const bool fits = length - 1 <= std::numeric_limits<std::int32_t>::max();
  if (indices.dtype() == DataType::kInt64 || (fits && indices.dtype() == DataType::kInt32)) return;
  check.Fail("{} has dtype {}; expected {} for {} elements", name, ToString(indices.dtype()),
             fits ? "int32 or int64" : "int64", length);
}

// Returns `dim` counted from the front.
inline std::int64_t CheckOutputs(const Check& check, const Tensor& input, std::int64_t dim,
                                 const Tensor& values, const Tensor& indices,
                                 const TensorSpecPair& expected) {
  check.Out("values", values, expected[0]);
  check.SameDevice("values", values, "input", input);
  CheckIndices(check, input, dim, "indices", indices, expected[1].shape);
  return check.Dim(dim, input);
}

}  // namespace infini::ops::inline triops_abi::base
