#include "core/tensor/shape.h"

#include <algorithm>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {

Tensor::Strides RowMajorStrides(const Tensor::Shape& shape) {
  Tensor::Strides strides(shape.size());
  std::size_t stride = 1;  // Unsigned, as `Tensor` calls this before it has refused an overflow.
  for (std::size_t d = shape.size(); d-- > 0;) {
    strides[d] = static_cast<Tensor::Stride>(stride);
    stride *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
}

Tensor RowMajorLike(const Tensor& model, DataType dtype) {
  return {nullptr, model.shape(), dtype, model.device()};
}

std::size_t WrapDim(std::string_view who, std::int64_t dim, std::size_t rank) {
  const auto count = std::max<std::int64_t>(static_cast<std::int64_t>(rank), 1);
  if (dim < -count || dim >= count) {
    Fail<IndexError>(who, "dim is {}; expected {} to {}", dim, -count, count - 1);
  }
  return static_cast<std::size_t>(dim < 0 ? dim + count : dim);
}

std::optional<Tensor::Shape> BroadcastShapes(const Tensor::Shape& a, const Tensor::Shape& b) {
  const Tensor::Shape& shorter = a.size() < b.size() ? a : b;
  Tensor::Shape shape = a.size() < b.size() ? b : a;
  Tensor::Size* size = shape.end() - shorter.size();
  for (const Tensor::Size other : shorter) {
    if (*size == 1) *size = other;
    if (*size != other && other != 1) return std::nullopt;
    ++size;
  }
  return shape;
}

Tensor::Strides BroadcastStrides(const Tensor& tensor, std::size_t rank) {
  Tensor::Strides strides(rank);
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    if (tensor.shape()[d] != 1) strides[rank - tensor.ndim() + d] = tensor.strides()[d];
  }
  return strides;
}

Tensor::Strides StridesAlong(std::int64_t dim, std::size_t rank) {
  Tensor::Strides strides(rank);
  if (rank > 0) strides[static_cast<std::size_t>(dim)] = 1;
  return strides;
}

Tensor AtLeastVector(const Tensor& tensor) {
  if (tensor.ndim() > 0) return tensor;
  return {tensor.data(), {1}, tensor.dtype(), tensor.device()};
}

}  // namespace infini::ops::inline triops_abi::core
