#include "ops/scatter/scatter_layout.h"

#include <algorithm>

#include "base/scatter.h"
#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using core::Axis;
using core::Layout;

bool HasSameStrides(const Layout& pair) {
  return std::ranges::all_of(pair.axes(),
                             [](const Axis& axis) { return axis.strides[0] == axis.strides[1]; });
}

// The layout of a scatter along `write.dim` of `shape` elements. `index` and `source` are strides,
// and have the rank of `out`.
ScatterLayout Along(const detail::WriteByIndex& write, const Tensor::Shape& shape,
                    const Tensor::Strides& index, const Tensor::Strides& source) {
  const Tensor out = core::AtLeastVector(write.out);
  const auto dim = static_cast<std::size_t>(write.dim);
  const Layout whole = Layout::Elementwise(write.out, {&write.input});
  bool covers_out = HasSameStrides(whole);
  Layout::Axes segments;
  Layout::Axes slice;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (d == dim) continue;
    covers_out = covers_out && shape[d] == out.shape()[d];
    (index[d] == 0 ? slice : segments)
        .push_back({static_cast<std::int64_t>(shape[d]), {out.strides()[d], index[d], source[d]}});
  }
  return {.segments = Layout::AnyOrder(segments),
          .positions = {static_cast<std::int64_t>(shape[dim]), {0, index[dim], source[dim]}},
          .slice = Layout::AnyOrder(slice),
          .destinations = Layout::InOrder({out.shape()[dim]}, {{out.strides()[dim]}}),
          .whole = whole,
          .covers_out = covers_out,
          .dtype = out.dtype(),
          .index_type = write.index.dtype(),
          .merge = write.merge,
          .include_self = write.include_self,
          .wraps = false};
}

}  // namespace

ScatterLayout ScatterLayout::Elements(const detail::WriteByIndex& write) {
  if (write.index.numel() == 0) return Flat(write);  // An empty index may have any rank.
  const Tensor index = core::AtLeastVector(write.index);
  return Along(write, index.shape(), index.strides(), core::AtLeastVector(write.source).strides());
}

ScatterLayout ScatterLayout::Slices(const detail::WriteByIndex& write) {
  const Tensor source = core::AtLeastVector(write.source);
  Tensor::Strides index(source.ndim());
  index[static_cast<std::size_t>(write.dim)] = core::AtLeastVector(write.index).strides()[0];
  return Along(write, source.shape(), index, source.strides());
}

ScatterLayout ScatterLayout::Flat(const detail::WriteByIndex& write) {
  // This is a scatter of one segment along dimension 0, whose destinations are then all of `out`.
  detail::WriteByIndex flat = write;
  flat.dim = 0;
  Tensor::Shape shape = core::AtLeastVector(write.out).shape();
  Tensor::Strides unit(shape.size());
  std::ranges::fill(shape, 1);
  shape[0] = write.index.numel();
  unit[0] = 1;
  ScatterLayout layout = Along(flat, shape, unit, unit);
  layout.destinations = Layout::InOrder(write.out);
  layout.covers_out = HasSameStrides(layout.whole);
  layout.wraps = true;
  return layout;
}

std::int64_t ScatterLayout::RowLength() const {
  const Axis& inner = slice.inner();
  return inner.strides[kOut] == 1 && inner.strides[kSource] == 1 ? inner.size : 1;
}

Layout ScatterLayout::ElementSegments() const {
  Layout::Axes axes = segments.axes();
  for (const Axis& axis : slice.axes()) axes.push_back(axis);
  return Layout::AnyOrder(axes);
}

IndexedLayout ScatterLayout::AsIndexed() const {
  Layout::Axes walk;
  Layout::Axes indices;
  // `order` only sorts the walk: it is the stride in `out` if the indices were 0, 1, 2, ...
  const auto add = [&](const Axis& step, std::int64_t order) {
    walk.push_back({step.size, {order, step.strides[kIndex], step.strides[kOut]}});
    if (step.strides[kIndex] != 0) indices.push_back({step.size, {step.strides[kIndex]}});
  };
  for (const Axis& step : slice.axes()) add(step, step.strides[kOut]);
  for (const Axis& step : segments.axes()) add(step, step.strides[kOut]);
  add(positions, destinations.inner().strides[kOut]);
  if (positions.size == 0) indices.push_back({0, {}});
  return {Layout::AnyOrder(walk), destinations, Layout::AnyOrder(indices), index_type,
          ElementSize(dtype),     wraps};
}

}  // namespace infini::ops::inline triops_abi::base
