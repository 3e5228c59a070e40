#include "ops/scan/scan_layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/sort/row_layout.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// A sheet of this many elements is worth what it costs to find it.
constexpr std::int64_t kLargeSheet = 4096;

}  // namespace

ScanLayout ScanLayout::Of(const Tensor& input, std::int64_t dim, const Tensor& out) {
  const RowLayout lines = RowLayout::Of(input, dim, {&out});
  core::Layout::Axes rest = lines.starts.axes();

  core::Axis columns;
  core::Axis& densest = rest[lines.starts.TransposedAxis(kOut).value_or(0)];
  if (lines.length == 1 || lines.IsAcrossRows(kInput)) {
    std::swap(columns, rest[0]);
  } else if (std::abs(densest.strides[kOut]) < std::abs(lines.steps[kOut])) {
    std::swap(columns, densest);
  }

  const auto worth = [&](const core::Axis& axis) {
    return std::min(axis.size * lines.length * columns.size, kLargeSheet);
  };
  const auto is_worse = [&](const core::Axis& a, const core::Axis& b) {
    return a.size == 1 ? b.size > 1 : b.size > 1 && worth(a) < worth(b);
  };
  const core::Axis rows = std::exchange(*std::max_element(rest.begin(), rest.end(), is_worse), {});
  return {columns, {lines.length, lines.steps}, rows, core::Layout(rest)};
}

}  // namespace infini::ops::inline triops_abi::base
