#include "ops/create/diagonal_layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace infini::ops::inline triops_abi::base {
namespace {

std::int64_t SizeOf(const Tensor& tensor, std::int64_t dim) {
  return static_cast<std::int64_t>(tensor.size(dim));
}

bool IsDenserDownColumns(const Tensor& out) {
  return out.size(-1) > 1 && out.size(-2) > 1 &&
         std::abs(out.stride(-2)) < std::abs(out.stride(-1));
}

core::Layout WalkMatrices(const Tensor& out, const Tensor& from) {
  if (out.numel() == 0) return core::Layout::InOrder(out);
  const auto axis = [&](std::int64_t d) {
    return core::Axis{SizeOf(out, d), {out.stride(d), from.stride(d)}};
  };
  core::Layout::Axes axes{axis(-1), axis(-2)};
  if (IsDenserDownColumns(out)) std::swap(axes[0], axes[1]);
  core::Layout::Axes batch;
  for (std::int64_t d = 0; d + 2 < static_cast<std::int64_t>(out.ndim()); ++d) {
    if (out.size(d) > 1) batch.push_back(axis(d));
  }
  const core::Layout matrices = core::Layout::AnyOrder(batch);
  for (const core::Axis& outer : matrices.axes()) axes.push_back(outer);
  return core::Layout(axes);
}

// Returns the bounding box of the kept elements, and sets `start` to the offsets of its corner.
core::Layout WalkBox(const Tensor& input, std::int64_t diagonal, bool is_upper, const Tensor& out,
                     core::Offsets& start) {
  // `Triu` loses its first columns and its last rows, and `Tril` the other way round.
  const std::int64_t front = is_upper ? -1 : -2;
  const std::int64_t back = is_upper ? -2 : -1;
  const std::int64_t near = std::clamp(diagonal, -SizeOf(out, -2), SizeOf(out, -1));
  const std::int64_t inwards = is_upper ? near : -near;
  const std::int64_t skipped = std::max<std::int64_t>(inwards, 0);
  Tensor::Shape shape = out.shape();
  shape.end()[front] -= static_cast<std::size_t>(skipped);
  shape.end()[back] = std::min(out.size(back), out.size(front) - static_cast<std::size_t>(inwards));
  if (out.numel() > 0 && shape.end()[front] > 0)
    start = {skipped * out.stride(front), skipped * input.stride(front)};
  return core::Layout::AnyOrder(shape, {out.strides(), input.strides()});
}

}  // namespace

Tensor DiagonalOf(const Tensor& matrix, std::int64_t diagonal) {
  const std::int64_t top = -std::clamp<std::int64_t>(diagonal, -SizeOf(matrix, 0), 0);
  const std::int64_t left = std::clamp<std::int64_t>(diagonal, 0, SizeOf(matrix, 1));
  const auto size =
      static_cast<std::size_t>(std::min(SizeOf(matrix, 0) - top, SizeOf(matrix, 1) - left));
  const void* const first = size > 0 ? matrix.Select(0, top).Select(0, left).data() : nullptr;
  return {first,
          {size},
          matrix.dtype(),
          matrix.device(),
          {size > 1 ? matrix.stride(0) + matrix.stride(1) : 1}};
}

TriangleLayout::TriangleLayout(const Tensor& input, std::int64_t diagonal, bool is_upper,
                               const Tensor& out)
    : element_size(static_cast<std::int64_t>(out.element_size())),
      rows(SizeOf(out, -2)),
      columns(SizeOf(out, -1)),
      offset(is_upper ? std::clamp(diagonal, -rows, columns)
                      : std::clamp(diagonal, -rows - 1, columns - 1) + 1),
      keeps_right(is_upper),
      copying(WalkMatrices(out, input)),
      in_place(WalkMatrices(out, out)),
      box(WalkBox(input, diagonal, is_upper, out, box_start)) {
  if (!IsDenserDownColumns(out)) return;
  std::swap(rows, columns);
  offset = 1 - std::max(offset, 1 - columns);
  keeps_right = !keeps_right;
}

std::int64_t TriangleLayout::ChangedCount() const {
  const std::int64_t whole_rows =
      keeps_right ? 0 : std::max<std::int64_t>(rows - columns + offset, 0);
  return in_place.count() - whole_rows * columns;
}

core::Operand TriangleLayout::BoxOf(const Tensor& tensor, std::size_t k) const {
  return {static_cast<char*>(tensor.data()) + box_start[k] * element_size, tensor.dtype()};
}

}  // namespace infini::ops::inline triops_abi::base
