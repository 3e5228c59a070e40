#include "core/tensor/shape.h"

#include <algorithm>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {
namespace {

// Positive if the operands have dimension `a` further out than `b`, and 0 if none of them tells.
int CompareDims(std::span<const Tensor* const> operands, std::size_t rank, std::size_t a,
                std::size_t b) {
  for (const Tensor* operand : operands) {
    const auto stride = [&](std::size_t d) -> Tensor::Stride {
      if (d + operand->ndim() < rank) return 0;
      const std::size_t own = d + operand->ndim() - rank;
      return operand->shape()[own] > 1 ? std::abs(operand->strides()[own]) : 0;
    };
    if (stride(a) != 0 && stride(b) != 0 && stride(a) != stride(b))
      return stride(a) > stride(b) ? 1 : -1;
  }
  return 0;
}

}  // namespace

Tensor::Strides RowMajorStrides(const Tensor::Shape& shape) {
  Tensor::Strides strides(shape.size());
  std::size_t stride = 1;  // Unsigned, as `Tensor` calls this before it has refused an overflow.
  for (std::size_t d = shape.size(); d-- > 0;) {
    strides[d] = static_cast<Tensor::Stride>(stride);
    stride *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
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

// The operands' order is partial, so this sorts by insertion.
Tensor::Strides StridesLike(const Tensor::Shape& shape, std::span<const Tensor* const> operands) {
  if (std::ranges::all_of(operands, &Tensor::IsContiguous) &&
      std::ranges::all_of(operands, &Tensor::numel))
    return RowMajorStrides(shape);
  Tensor::Strides strides(shape.size());
  InlineVector<std::size_t> inner_first(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    inner_first[i] = shape.size() - 1 - i;
    for (std::size_t place = i, before = i; before-- > 0;) {
      const int order =
          CompareDims(operands, shape.size(), inner_first[before], inner_first[place]);
      if (order < 0) break;
      if (order > 0) std::swap(inner_first[before], inner_first[std::exchange(place, before)]);
    }
  }
  std::size_t step = 1;
  for (const std::size_t d : inner_first) {
    strides[d] = static_cast<Tensor::Stride>(step);
    step *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
}

}  // namespace infini::ops::inline triops_abi::core
