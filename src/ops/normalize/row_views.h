#pragma once

// Views that turn several dimensions into one row.

#include <cstddef>
#include <optional>

#include "infini/ops/dims.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A view without data, with the shape and the device of `model`.
Tensor RowMajorLike(const Tensor& model, DataType dtype);

// With `dims` moved to the end, where they are in the order of their memory.
Tensor WithDimsLast(const Tensor& tensor, const Dims& dims);

// With the last `rank` dimensions as one, or nothing if no stride describes them.
std::optional<Tensor> WithLastMerged(const Tensor& tensor, std::size_t rank);

// Whether the elements of the last `rank` dimensions are adjacent, in row-major order.
bool HasDenseRows(const Tensor& tensor, std::size_t rank);

// Without `dims`, whose size is 1. They are in rising order.
Tensor WithoutDims(Tensor tensor, const Dims& dims);

}  // namespace infini::ops::inline triops_abi::base
