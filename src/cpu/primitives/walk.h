#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::cpu {

// Consecutive elements along a layout's innermost axis. `at` has the offsets of the first.
struct Run {
  std::int64_t position;
  std::int64_t length;
  core::Offsets at;
};

// Calls `visit(run)` for the runs that make up the positions from `begin` to `end`. Only the first
// run needs divisions: after that, the coordinates are incremented with carries.
template <class Visit>
void ForEachRun(const core::Layout& layout, std::int64_t begin, std::int64_t end,
                const Visit& visit) {
  if (begin >= end) return;
  const core::Axis* const axes = layout.axes().data();
  std::array<std::int64_t, Tensor::kMaxRank> coordinates;
  std::int64_t rest = begin;
  for (std::size_t d = 0; d < layout.rank(); ++d) {
    const bool carries = rest >= axes[d].size;
    coordinates[d] = carries ? rest % axes[d].size : rest;
    rest = carries ? rest / axes[d].size : 0;
  }
  Run run{begin, 0, layout.OffsetsAt(begin)};
  const auto move = [&](std::size_t d, std::int64_t steps) {
    coordinates[d] += steps;
    for (std::size_t k = 0; k < core::kMaxOperands; ++k) run.at[k] += steps * axes[d].strides[k];
  };
  while (true) {
    run.length = std::min(axes[0].size - coordinates[0], end - run.position);
    visit(run);
    run.position += run.length;
    if (run.position == end) return;
    if (coordinates[0] != 0) move(0, -coordinates[0]);
    std::size_t d = 1;
    for (; coordinates[d] == axes[d].size - 1; ++d) move(d, -coordinates[d]);
    move(d, 1);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
