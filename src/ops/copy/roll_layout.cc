#include "ops/copy/roll_layout.h"

#include <algorithm>

namespace infini::ops::inline triops_abi::base {
namespace {

// The dimensions that have more than one element, by ascending stride.
InlineVector<std::size_t> MemoryOrder(const Tensor& out) {
  InlineVector<std::size_t> order;
  for (std::size_t d = 0; d < out.ndim(); ++d) {
    if (out.shape()[d] > 1) order.push_back(d);
  }
  std::ranges::sort(order, {}, [&](std::size_t d) { return out.strides()[d]; });
  return order;
}

}  // namespace

bool RollLayout::IsDense(const Tensor& out) {
  Tensor::Stride expected = 1;
  for (const std::size_t d : MemoryOrder(out)) {
    if (out.strides()[d] != expected) return false;
    expected *= static_cast<Tensor::Stride>(out.shape()[d]);
  }
  return true;
}

RollLayout::RollLayout(const Tensor& input, std::uint32_t flipped,
                       const InlineVector<std::int64_t>& shifts, const Tensor& out)
    : count(static_cast<std::int64_t>(out.numel())), element_size(out.element_size()) {
  for (const std::size_t d : count == 0 ? InlineVector<std::size_t>() : MemoryOrder(out)) {
    Axis axis{static_cast<std::int64_t>(input.shape()[d]), input.strides()[d],
              shifts.empty() ? 0 : shifts[d]};
    if ((flipped >> d & 1) != 0) {
      origin += (axis.size - 1) * axis.stride;
      axis.stride = -axis.stride;
    }
    // Rotating adjacent rows is the same as rotating their elements by whole rows, so the two axes
    // merge.
    if (!axes.empty() && axes.back().shift == 0 &&
        axis.stride == axes.back().stride * axes.back().size) {
      Axis& inner = axes.back();
      inner = {inner.size * axis.size, inner.stride, inner.size * axis.shift};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({});
}

}  // namespace infini::ops::inline triops_abi::base
