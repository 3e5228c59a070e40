#include "core/tensor/result_strides.h"

#include <algorithm>
#include <utility>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::core {
namespace {

using Order = InlineVector<std::size_t>;  // Dimensions, the innermost first.

Tensor::Strides DenseStrides(const Tensor::Shape& shape, const Order& order) {
  Tensor::Strides strides(shape.size());
  std::size_t step = 1;
  for (const std::size_t d : order) {
    strides[d] = static_cast<Tensor::Stride>(step);
    step *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
}

bool IsDenseIn(const Tensor& tensor, const Order& order) {
  const Tensor::Strides dense = DenseStrides(tensor.shape(), order);
  return std::ranges::all_of(order, [&](std::size_t d) {
    return tensor.shape()[d] == 1 || tensor.strides()[d] == dense[d];
  });
}

// Whether its strides are the row-major ones, in dimensions of size 1 too.
bool IsPlain(const Tensor* tensor) {
  Tensor::Stride step = 1;
  for (std::size_t d = tensor->ndim(); d-- > 0;) {
    if (tensor->strides()[d] != step) return false;
    step *= static_cast<Tensor::Stride>(tensor->shape()[d]);
  }
  return step != 0;
}

// Positive if dimension `a` is outside `b` in memory, by the first operand that orders them. It is
// 0 if none does.
int CompareDims(const Tensor::Shape& shape, std::span<const Tensor* const> operands, std::size_t a,
                std::size_t b) {
  for (const Tensor* operand : operands) {
    const auto stride = [&](std::size_t d) -> std::size_t {
      if (d + operand->ndim() < shape.size()) return 0;
      const std::size_t own = d + operand->ndim() - shape.size();
      if (operand->shape()[own] != shape[d]) return 0;
      // The stride of a dimension of size 1 may be any number, even INT64_MIN, so it is negated as
      // unsigned.
      const auto bits = static_cast<std::size_t>(operand->strides()[own]);
      return operand->strides()[own] < 0 ? 0 - bits : bits;
    };
    if (stride(a) == 0 || stride(b) == 0) continue;
    if (stride(a) != stride(b)) return stride(a) > stride(b) ? 1 : -1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

// The operands' order is partial, so this sorts by insertion.
Order OrderOf(const Tensor::Shape& shape, std::span<const Tensor* const> operands) {
  Order order(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    order[i] = shape.size() - 1 - i;
    for (std::size_t place = i, before = i; before-- > 0;) {
      const int sign = CompareDims(shape, operands, order[before], order[place]);
      if (sign < 0) break;
      if (sign > 0) std::swap(order[before], order[std::exchange(place, before)]);
    }
  }
  return order;
}

// Whether it has no gaps, no overlap and no negative stride.
bool IsDense(const Tensor& tensor) {
  Order order;
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    if (tensor.strides()[d] < 0) return false;
    order.push_back(d);
  }
  std::ranges::sort(order, {}, [&](std::size_t d) { return tensor.strides()[d]; });
  return tensor.numel() > 0 && IsDenseIn(tensor, order);
}

// For 4 or 5 dimensions.
Order ChannelsLast(std::size_t rank) {
  return rank == 4 ? Order{1, 3, 2, 0} : Order{1, 4, 3, 2, 0};
}

// Whether the strides are in channels-last order, with or without gaps. A tensor whose strides fit
// both orders counts as row-major.
bool LooksChannelsLast(const Tensor& tensor) {
  if ((tensor.ndim() != 4 && tensor.ndim() != 5) || tensor.numel() == 0) return false;
  const Tensor::Strides& strides = tensor.strides();
  Tensor::Stride least = 0;
  for (const std::size_t d : ChannelsLast(tensor.ndim())) {
    if (strides[d] < least || (d == 0 && least == strides[1])) return false;
    if (__builtin_mul_overflow(strides[d], tensor.shape()[d], &least)) return false;
  }
  return strides[1] != 0;
}

}  // namespace

Tensor::Strides StridesLike(const Tensor::Shape& shape, const Tensor& model) {
  const Tensor* const operands[] = {&model};
  if (IsPlain(&model)) return RowMajorStrides(shape);
  if (model.shape() == shape && IsDense(model)) return model.strides();
  return DenseStrides(shape, OrderOf(shape, operands));
}

Tensor::Strides PointwiseStrides(const Tensor::Shape& shape,
                                 std::span<const Tensor* const> operands, bool has_number) {
  const auto all = [operands](const auto& test) { return std::ranges::all_of(operands, test); };
  if (all(IsPlain)) return RowMajorStrides(shape);
  if (!has_number && all([&](const Tensor* x) { return x->shape() == shape; })) {
    const Tensor& first = *operands[0];
    if (all(&Tensor::IsContiguous)) return RowMajorStrides(shape);
    if (shape.size() == 4 && all([](const Tensor* x) { return IsDenseIn(*x, ChannelsLast(4)); }))
      return DenseStrides(shape, ChannelsLast(4));
    if (IsDense(first) && all([&](const Tensor* x) { return x->strides() == first.strides(); }))
      return first.strides();
  }
  return DenseStrides(shape, OrderOf(shape, operands));
}

Tensor::Strides ConcatenatedStrides(const Tensor::Shape& shape, std::span<const Tensor> tensors) {
  return !tensors.empty() && std::ranges::all_of(tensors, LooksChannelsLast)
             ? DenseStrides(shape, ChannelsLast(shape.size()))
             : RowMajorStrides(shape);
}

}  // namespace infini::ops::inline triops_abi::core
