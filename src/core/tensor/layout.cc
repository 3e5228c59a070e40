#include "core/tensor/layout.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::core {
namespace {

std::atomic<std::int64_t> limit_32_bits = std::numeric_limits<std::int32_t>::max();

bool Continues(const Axis& inner, const Axis& outer) {
  for (std::size_t k = 0; k < kMaxOperands; ++k) {
    std::int64_t end = 0;
    if (__builtin_mul_overflow(inner.strides[k], inner.size, &end)) return false;
    if (end != outer.strides[k]) return false;
  }
  return true;
}

Layout::Axes AxesOf(const Tensor::Shape& shape, Layout::Operands operands) {
  Layout::Axes axes;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (shape[d] == 1) continue;
    Axis axis{.size = static_cast<std::int64_t>(shape[d])};
    std::size_t k = 0;
    for (const Tensor::Strides& strides : operands) axis.strides[k++] = strides[d];
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Layout::Layout(const Axes& axes) {
  for (const Axis& axis : axes) count_ *= axis.size;
  for (const Axis& axis : axes) {
    if (axis.size == 1 || count_ == 0) continue;
    if (!axes_.empty() && Continues(axes_.back(), axis)) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({.size = count_});
}

Layout Layout::InOrder(const Tensor::Shape& shape, Operands strides) {
  return Layout(AxesOf(shape, strides));
}

Layout Layout::AnyOrder(const Tensor::Shape& shape, Operands strides) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return InOrder(shape, strides);
  return AnyOrder(AxesOf(shape, strides));
}

Layout Layout::AnyOrder(Axes axes) {
  // A stride of zero wraps to the largest key: an axis that repeats the data goes outermost.
  const auto key = [](const Axis& axis) {
    return static_cast<std::uint64_t>(std::abs(axis.strides[0])) - 1;
  };
  std::sort(axes.begin(), axes.end(),
            [&](const Axis& a, const Axis& b) { return key(a) < key(b); });
  return Layout(axes);
}

Layout Layout::Elementwise(const Tensor& out, std::initializer_list<const Tensor*> inputs) {
  const auto strides = [&](std::size_t i) {
    const Tensor* input = i < inputs.size() ? inputs.begin()[i] : nullptr;
    return input != nullptr ? BroadcastStrides(*input, out.ndim()) : Tensor::Strides(out.ndim());
  };
  return AnyOrder(out.shape(), {out.strides(), strides(0), strides(1), strides(2)});
}

Layout Layout::Outer() const { return Layout(Axes(axes_.begin() + 1, axes_.end())); }

Offsets Layout::OffsetsAt(std::int64_t position) const {
  Offsets offsets{};
  for (const Axis& axis : axes_) {
    std::int64_t coordinate = position;
    if (position >= axis.size) coordinate %= axis.size;
    for (std::size_t k = 0; k < kMaxOperands; ++k) offsets[k] += coordinate * axis.strides[k];
    if (position < axis.size) break;
    position /= axis.size;
  }
  return offsets;
}

std::int64_t Layout::Span(std::size_t operand) const {
  std::int64_t span = 0;
  for (const Axis& axis : axes_) span += (axis.size - 1) * std::abs(axis.strides[operand]);
  return span;
}

std::int64_t Layout::Span() const {
  std::int64_t span = 0;
  for (std::size_t k = 0; k < kMaxOperands; ++k) span = std::max(span, Span(k));
  return span;
}

std::optional<std::size_t> Layout::TransposedAxis(std::size_t operand) const {
  std::optional<std::size_t> densest;
  std::int64_t smallest = std::abs(inner().strides[operand]);
  for (std::size_t d = 1; d < rank(); ++d) {
    const std::int64_t stride = std::abs(axes_[d].strides[operand]);
    if (stride != 0 && stride < smallest) {
      densest = d;
      smallest = stride;
    }
  }
  return densest;
}

bool Fits32Bits(std::int64_t size) { return size <= limit_32_bits.load(std::memory_order_relaxed); }

std::int64_t Set32BitLimit(std::int64_t limit) { return limit_32_bits.exchange(limit); }

}  // namespace infini::ops::inline triops_abi::core
