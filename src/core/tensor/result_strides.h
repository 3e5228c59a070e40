#pragma once

// The strides that PyTorch gives to new results. They match PyTorch's in dimensions of size 1 too,
// since those decide whether a tensor such as [8, 64, 1, 1] still counts as channels-last.

#include <span>

#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// As `empty_like`: the model's own strides if they are dense, and else dense ones in their order.
Tensor::Strides StridesLike(const Tensor::Shape& shape, const Tensor& model);

// As a pointwise kernel. The operands broadcast to `shape`, and the earlier ones decide first.
// `has_number` says whether another operand is a number, of which PyTorch makes a 0-dim tensor.
Tensor::Strides PointwiseStrides(const Tensor::Shape& shape,
                                 std::span<const Tensor* const> operands, bool has_number);

// As `cat`: channels-last if every tensor is so, and else row-major.
Tensor::Strides ConcatenatedStrides(const Tensor::Shape& shape, std::span<const Tensor> tensors);

}  // namespace infini::ops::inline triops_abi::core
