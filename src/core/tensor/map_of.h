#pragma once

#include <cstddef>
#include <initializer_list>

#include "core/tensor/layout.h"

namespace infini::ops::inline triops_abi::core {

// Picks some `operands` of `layout` as the layout of an elementwise map, whose output is the first
// of them.
inline Layout MapOf(const Layout& layout, std::initializer_list<std::size_t> operands) {
  Layout::Axes axes;
  for (const Axis& axis : layout.axes()) {
    Axis picked{axis.size, {}};
    std::size_t k = 0;
    for (const std::size_t operand : operands) picked.strides[k++] = axis.strides[operand];
    axes.push_back(picked);
  }
  return Layout::AnyOrder(axes);
}

}  // namespace infini::ops::inline triops_abi::core
