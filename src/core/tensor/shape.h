#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

Tensor::Strides RowMajorStrides(const Tensor::Shape& shape);

// A row-major view without data, with the shape and the device of `model`.
Tensor RowMajorLike(const Tensor& model, DataType dtype);
inline Tensor RowMajorLike(const Tensor& model) { return RowMajorLike(model, model.dtype()); }

// Returns `dim` counted from the front. As in PyTorch, a 0-dim tensor accepts the dimensions 0 and
// -1.
std::size_t WrapDim(std::string_view who, std::int64_t dim, std::size_t rank);

// Empty if the two do not broadcast.
std::optional<Tensor::Shape> BroadcastShapes(const Tensor::Shape& a, const Tensor::Shape& b);

// The strides of `tensor` once it is broadcast to `rank` dimensions.
Tensor::Strides BroadcastStrides(const Tensor& tensor, std::size_t rank);

// The strides of a contiguous vector that lies along `dim` and is broadcast along the rest.
Tensor::Strides StridesAlong(std::int64_t dim, std::size_t rank);

// A 0-dim tensor as one of shape [1], and any other as it is.
Tensor AtLeastVector(const Tensor& tensor);

}  // namespace infini::ops::inline triops_abi::core
