// The members of `Tensor` that give another view of the same memory.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/runtime/fail.h"
#include "core/tensor/shape.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {
namespace {

constexpr const char* kWho = "tensor";

// `shape` with a number in place of `kRest`, if it can hold exactly `numel` elements.
std::optional<Tensor::Shape> ShapeOf(Tensor::Size numel, Tensor::Shape shape) {
  Tensor::Size* const rest = std::ranges::find(shape, Tensor::kRest);
  Tensor::Size known = 1;
  for (const Tensor::Size& size : shape) {
    if (&size == rest) continue;
    if (size == Tensor::kRest || __builtin_mul_overflow(known, size, &known)) return std::nullopt;
  }
  if (rest == shape.end()) return known == numel ? std::optional(shape) : std::nullopt;
  if (known == 0 || numel % known != 0) return std::nullopt;
  *rest = numel / known;
  return shape;
}

// Goes through both shapes from the last dimension. It keeps a run of `left` elements of `tensor`
// that are `step` apart, and each new dimension takes a factor of that run. If the run has no such
// factor, the next old dimension is merged into it. That fails unless the dimension's stride
// continues the run.
std::optional<Tensor::Strides> StridesOf(const Tensor& tensor, const Tensor::Shape& shape) {
  if (tensor.IsContiguous()) return core::RowMajorStrides(shape);
  Tensor::Strides strides(shape.size());
  Tensor::Size left = 1;
  Tensor::Stride step = 1;
  std::size_t old = tensor.ndim();
  for (std::size_t d = shape.size(); d-- > 0;) {
    while (left % shape[d] != 0) {
      if (tensor.shape()[--old] == 1) continue;
      if (left == 1) step = tensor.strides()[old];
      if (tensor.strides()[old] != step * static_cast<Tensor::Stride>(left)) return std::nullopt;
      left *= tensor.shape()[old];
    }
    strides[d] = step;
    left /= shape[d];
    if (left > 1) step *= static_cast<Tensor::Stride>(shape[d]);
  }
  return strides;
}

}  // namespace

void* Tensor::Address(std::size_t axis, std::int64_t index) const {
  if (data_ == nullptr || numel_ == 0) return data_;
  return static_cast<char*>(data_) + index * strides_[axis] * static_cast<Stride>(element_size());
}

Tensor Tensor::Reshape(const Shape& shape) const {
  const Strides asked(shape.begin(), shape.end());  // Shows `kRest` as -1.
  const std::optional<Shape> sizes = ShapeOf(numel_, shape);
  if (!sizes) {
    core::Fail(kWho, "shape {} cannot hold the {} elements of {}", core::Bracketed(asked), numel_,
               core::Bracketed(shape_));
  }
  const std::optional<Strides> strides = StridesOf(*this, *sizes);
  if (!strides) {
    core::Fail(kWho, "{} has no view of shape {}; copy it to a contiguous tensor first", ToString(),
               core::Bracketed(asked));
  }
  return {data_, *sizes, dtype_, device_, *strides};
}

Tensor Tensor::Unsqueeze(std::int64_t dim) const {
  Shape shape = shape_;
  shape.push_back(1);
  std::rotate(&shape[core::WrapDim(kWho, dim, shape.size())], shape.end() - 1, shape.end());
  return Reshape(shape);
}

Tensor Tensor::Squeeze(std::int64_t dim) const {
  if (size(dim) != 1) core::Fail(kWho, "dim {} has size {}; expected 1", dim, size(dim));
  return Select(dim, 0);
}

Tensor Tensor::Permute(const InlineVector<std::int64_t>& dims) const {
  Tensor view = *this;
  std::array<bool, kMaxRank> is_taken{};
  for (std::size_t d = 0; d < std::max(ndim(), dims.size()); ++d) {
    if (dims.size() != ndim() || std::exchange(is_taken[Axis(dims[d])], true)) {
      core::Fail(kWho, "dims is {}; expected each of the {} dimensions once", core::Bracketed(dims),
                 ndim());
    }
    view.shape_[d] = size(dims[d]);
    view.strides_[d] = stride(dims[d]);
  }
  return view;
}

Tensor Tensor::Transpose(std::int64_t dim0, std::int64_t dim1) const {
  Tensor view = *this;
  std::swap(view.shape_[Axis(dim0)], view.shape_[Axis(dim1)]);
  std::swap(view.strides_[Axis(dim0)], view.strides_[Axis(dim1)]);
  return view;
}

Tensor Tensor::Slice(std::int64_t dim, std::int64_t start, std::int64_t stop,
                     std::int64_t step) const {
  if (step < 1) core::Fail(kWho, "step is {}; expected at least 1", step);
  const std::size_t axis = Axis(dim);
  const auto size = static_cast<std::int64_t>(shape_[axis]);
  const auto clamp = [size](std::int64_t i) {
    return std::clamp<std::int64_t>(i < 0 ? i + size : i, 0, size);
  };
  const std::int64_t length = clamp(stop) - clamp(start);
  Tensor view = *this;
  view.shape_[axis] = length > 0 ? static_cast<Size>((length - 1) / step + 1) : 0;
  if (length > 0) view.data_ = Address(axis, clamp(start));
  if (length > step) view.strides_[axis] *= step;
  view.Validate();
  return view;
}

Tensor Tensor::Select(std::int64_t dim, std::int64_t index) const {
  const std::size_t axis = Axis(dim);
  const auto size = static_cast<std::int64_t>(shape_[axis]);
  if (index < -size || index >= size) {
    core::Fail<IndexError>(kWho, "index {} is out of range for size {}", index, size);
  }
  Tensor view = WithData(Address(axis, index < 0 ? index + size : index));
  view.shape_.erase(&view.shape_[axis]);
  view.strides_.erase(&view.strides_[axis]);
  view.Validate();
  return view;
}

Tensor Tensor::Flip(std::int64_t dim) const {
  const std::size_t axis = Axis(dim);
  if (shape_[axis] < 2) return *this;
  Tensor view = WithData(Address(axis, static_cast<std::int64_t>(shape_[axis] - 1)));
  view.strides_[axis] = -strides_[axis];
  return view;
}

Tensor Tensor::Expand(const Shape& shape) const {
  if (core::BroadcastShapes(shape_, shape) != shape) {
    core::Fail(kWho, "shape {} does not broadcast to {}", core::Bracketed(shape_),
               core::Bracketed(shape));
  }
  return {data_, shape, dtype_, device_, core::BroadcastStrides(*this, shape.size())};
}

}  // namespace infini::ops::inline triops_abi
