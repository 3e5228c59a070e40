#include "cpu/scatter/methods.h"

#include <cstdlib>

namespace infini::ops::inline triops_abi::cpu::scatter {

std::int64_t RowLength(const ScatterLayout& layout) {
  const core::Axis& inner = layout.slice.inner();
  return inner.strides[kOut] == 1 && inner.strides[kSource] == 1 ? inner.size : 1;
}

core::Layout ElementSegments(const ScatterLayout& layout) {
  core::Layout::Axes axes = layout.segments.axes();
  for (const core::Axis& axis : layout.slice.axes()) axes.push_back(axis);
  return core::Layout::AnyOrder(axes);
}

bool AreInterleaved(const core::Layout& segments, const ScatterLayout& layout) {
  const std::int64_t stride = std::abs(layout.destinations.inner().strides[kOut]);
  // With one target, it is the source that matters.
  if (stride == 0) {
    return segments.count() > 1 && std::abs(segments.inner().strides[kSource]) <
                                       std::abs(layout.positions.strides[kSource]);
  }
  return segments.count() > 1 && std::abs(segments.inner().strides[kOut]) < stride;
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
