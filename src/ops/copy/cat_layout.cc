#include "ops/copy/cat_layout.h"

#include <cstdlib>
#include <optional>
#include <utility>

namespace infini::ops::inline triops_abi::base {
namespace {

// If `layout` is evenly spaced rows of `width` contiguous elements, returns the axis of the rows.
std::optional<core::Axis> RowsOf(const core::Layout& layout, std::int64_t width) {
  const core::Axis& inner = layout.inner();
  if (width == 1) return layout.rank() == 1 ? std::optional(inner) : std::nullopt;
  if (layout.rank() > 2 || inner.size != width || inner.strides[0] != 1 || inner.strides[1] != 1)
    return std::nullopt;
  return layout.Outer().inner();
}

bool AreAlike(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides();
}

}  // namespace

CatLayout::CatLayout(const std::vector<Tensor>& tensors, std::int64_t dim, const Tensor& out)
    : element_size(static_cast<std::int64_t>(out.element_size())) {
  if (out.numel() == 0) return;
  const std::int64_t step = out.size(dim) > 1 ? out.stride(dim) : 0;
  for (std::size_t d = 0; d < out.ndim() && step != 0; ++d) {
    if (out.shape()[d] > 1 && std::abs(out.strides()[d]) > std::abs(step))
      rows *= static_cast<std::int64_t>(out.shape()[d]);
  }
  strips.reserve(tensors.size());
  std::int64_t start = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.numel() == 0) continue;
    if (!strips.empty() && AreAlike(tensor, tensors[strips.back().index])) {
      strips.push_back({i, start * step, strips.back().width, strips.back().pitch});
      start += static_cast<std::int64_t>(tensor.size(dim));
      continue;
    }
    core::Layout layout = core::Layout::AnyOrder(tensor.shape(), {out.strides(), tensor.strides()});
    const std::int64_t width = layout.count() / rows;
    if (const auto axis = RowsOf(layout, width); axis && tensor.dtype() == out.dtype()) {
      pitch = axis->strides[0];
      strips.push_back({i, start * step, width, axis->strides[1]});
    } else {
      strided.push_back({i, start * step, std::move(layout)});
    }
    start += static_cast<std::int64_t>(tensor.size(dim));
  }
}

CatLayout::StridedInput CatLayout::AsStrided(const Strip& strip) const {
  return {strip.index, strip.offset,
          core::Layout({{strip.width, {1, 1}}, {rows, {pitch, strip.pitch}}})};
}

}  // namespace infini::ops::inline triops_abi::base
