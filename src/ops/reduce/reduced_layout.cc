#include "ops/reduce/reduced_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// `layout` with the position as its operand `kIndex`.
core::Layout WithPositionAsIndex(const core::Layout& layout) {
  core::Layout::Axes axes = layout.axes();
  std::int64_t step = 1;
  for (core::Axis& axis : axes)
    axis.strides[ReducedLayout::kIndex] = std::exchange(step, step * axis.size);
  return core::Layout(axes);
}

template <class List>
List Without(List list, const Dims& dims) {
  for (std::size_t i = dims.size(); i-- > 0;) list.erase(list.begin() + dims[i]);
  return list;
}

// Whether reducing elements of `from` directly is at least as accurate as converting them to `to`
// first.
bool SumsWithoutConversion(DataType from, DataType to) {
  if (from == to || from == DataType::kBool) return true;
  if (IsFloatingPoint(from)) return ElementSize(from) == 2 && to == DataType::kFloat32;
  return !IsFloatingPoint(to) || (ElementSize(from) <= 2 && ElementSize(to) >= 4);
}

}  // namespace

ReducedLayout ReducedLayout::Of(const Tensor& input, const Dims& dims, const Tensor* out,
                                const Tensor* indices) {
  const Tensor::Shape kept_shape = Without(input.shape(), dims);
  const auto kept_strides = [&](const Tensor* tensor) {
    if (tensor == nullptr) return Tensor::Strides(kept_shape.size());
    return tensor->ndim() == input.ndim() ? Without(tensor->strides(), dims) : tensor->strides();
  };
  Tensor::Shape shape;
  Tensor::Strides strides;
  for (const std::int64_t dim : dims) {
    shape.push_back(input.size(dim));
    strides.push_back(input.stride(dim));
  }
  const auto reduced = [&] {
    if (indices == nullptr) return WithPositionAsIndex(core::Layout::AnyOrder(shape, {strides}));
    core::Layout densest = core::Layout::AnyOrder(shape, {strides, core::RowMajorStrides(shape)});
    return densest.inner().size >= kLongRun
               ? densest
               : WithPositionAsIndex(core::Layout::InOrder(shape, {strides}));
  };
  const Tensor* const read = input.numel() > 0 ? &input : nullptr;
  return {core::Layout::AnyOrder(kept_shape,
                                 {kept_strides(read), kept_strides(out), kept_strides(indices)}),
          reduced()};
}

bool ReducedLayout::IsAcrossOutputs() const {
  const std::int64_t across = std::abs(kept.inner().strides[kInput]);
  const std::int64_t within = std::abs(reduced.inner().strides[kInput]);
  return across != 0 && (within == 0 || across < within);
}

math::ReduceSpec ResolveSpec(math::ReduceSpec asked, const Tensor& input, const Dims& dims,
                             DataType result) {
  using enum math::ReduceSpec::Kind;
  math::ReduceSpec spec = asked;
  const DataType from = spec.dtype = input.dtype();
  std::size_t count = 1;
  for (const std::int64_t dim : dims) count *= input.size(dim);
  spec.count = static_cast<std::int64_t>(count);

  if (asked.kind == kNorm && asked.parameter == 0) {
    spec.kind = kNonzeros;
  } else if (asked.kind == kNorm) {
    if (count == 1) spec.parameter = 1;  // The power could overflow.
    if (spec.SelectsElement() || !SumsWithoutConversion(from, result)) spec.dtype = result;
  } else if (asked.kind == kSum && result == DataType::kBool) {
    spec.kind = kAny;
  } else if (asked.kind == kProduct && (result == DataType::kBool || from == DataType::kBool)) {
    spec.kind = kAll;
  } else if (asked.kind == kProduct && !IsFloatingPoint(result)) {
    if (IsFloatingPoint(from) || ElementSize(from) < 8)
      spec.dtype = result == DataType::kUInt64 ? result : DataType::kInt64;
  } else if (asked.kind == kSum || asked.kind == kMean || asked.kind == kProduct) {
    if (!SumsWithoutConversion(from, result) || (asked.kind != kSum && !IsFloatingPoint(from)))
      spec.dtype = result;
  }
  return spec;
}

bool IsCopy(const math::ReduceSpec& spec) {
  using enum math::ReduceSpec::Kind;
  const math::ReduceSpec::Kind kind = spec.kind;
  return spec.count == 1 &&
         (kind == kSum || kind == kMean || kind == kProduct || kind == kMin || kind == kMax);
}

Tensor DenseLike(const Tensor& model, DataType dtype) {
  InlineVector<std::size_t> order(model.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    // A stride of zero wraps to the largest key.
    const auto key = [&](std::size_t d) {
      return static_cast<std::size_t>(std::abs(model.strides()[d])) - 1;
    };
    return std::pair(key(a), b) < std::pair(key(b), a);
  });
  Tensor::Strides strides(model.ndim());
  std::size_t step = 1;
  for (const std::size_t d : order) {
    strides[d] = static_cast<Tensor::Stride>(step);
    step *= std::max<std::size_t>(model.shape()[d], 1);
  }
  return {nullptr, model.shape(), dtype, model.device(), strides};
}

}  // namespace infini::ops::inline triops_abi::base
