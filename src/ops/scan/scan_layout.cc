#include "ops/scan/scan_layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/row_layout.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// `rows` is the axis that makes the largest box, because an engine computes offsets once for each
// box. From this many elements on that cost no longer matters, so among such axes the innermost
// wins.
constexpr std::int64_t kLargeBox = 4096;

}  // namespace

ScanLayout ScanLayout::Of(const Tensor& input, std::int64_t dim, const Tensor& out) {
  const RowLayout segments = RowLayout::Of(input, dim, {&out});
  core::Layout::Axes rest = segments.starts.axes();

  core::Axis columns;
  core::Axis& densest = rest[segments.starts.TransposedAxis(kOut).value_or(0)];
  if (segments.length == 1 || segments.IsColumnar(kInput)) {
    std::swap(columns, rest[0]);
  } else if (std::abs(densest.strides[kOut]) < std::abs(segments.steps[kOut])) {
    std::swap(columns, densest);
  }

  const auto box_size = [&](const core::Axis& axis) {
    return std::min(axis.size * segments.length * columns.size, kLargeBox);
  };
  const auto is_worse = [&](const core::Axis& a, const core::Axis& b) {
    return a.size == 1 ? b.size > 1 : b.size > 1 && box_size(a) < box_size(b);
  };
  const core::Axis rows = std::exchange(*std::max_element(rest.begin(), rest.end(), is_worse), {});
  return {columns, {segments.length, segments.steps}, rows, core::Layout(rest)};
}

}  // namespace infini::ops::inline triops_abi::base
