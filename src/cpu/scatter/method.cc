#include "cpu/scatter/method.h"

#include <cstdlib>

namespace infini::ops::inline triops_abi::cpu::scatter {

std::int64_t RowWidth(const ScatterLayout& layout) {
  const core::Axis& inner = layout.slice.inner();
  return inner.strides[kOut] == 1 && inner.strides[kSource] == 1 ? inner.size : 1;
}

core::Layout AllLines(const ScatterLayout& layout) {
  core::Layout::Axes axes = layout.lines.axes();
  for (const core::Axis& axis : layout.slice.axes()) axes.push_back(axis);
  return core::Layout::AnyOrder(axes);
}

bool AreInterleaved(const core::Layout& lines, const ScatterLayout& layout) {
  const std::int64_t stride = std::abs(layout.axis.inner().strides[kOut]);
  // With one target, it is the source that matters.
  if (stride == 0) {
    return lines.count() > 1 &&
           std::abs(lines.inner().strides[kSource]) < std::abs(layout.along.strides[kSource]);
  }
  return lines.count() > 1 && std::abs(lines.inner().strides[kOut]) < stride;
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
