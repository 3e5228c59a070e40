#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::cpu {

// A stretch of a layout's innermost axis.
struct Run {
  std::int64_t position;
  std::int64_t length;
  core::Offsets at;
};

// Calls `visit(run)` for the runs that make up the positions from `begin` to `end`. It divides only
// to find the first.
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

// Copies `count` elements between two strided places.
template <class Word>
void CopyStrided(Word* to, std::int64_t to_stride, const Word* from, std::int64_t from_stride,
                 std::int64_t count) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

// A call to `memcpy` would cost more than a short row itself. Its last piece overlaps the one
// before.
[[gnu::always_inline]] inline void CopyRow(void* to, const void* from, std::size_t bytes) {
  const auto copy = [=](std::size_t at, std::size_t size) {
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, size);
  };
  const auto in_pieces = [=](std::size_t size) {
    for (std::size_t at = 0; at < bytes - size; at += size) copy(at, size);
    copy(bytes - size, size);
  };
  if (bytes > 256) return copy(0, bytes);
  if (bytes >= 16) return in_pieces(16);
  const auto ends = [=](std::size_t size) {
    copy(0, size);
    copy(bytes - size, size);
  };
  bytes >= 8 ? ends(8) : bytes >= 4 ? ends(4) : bytes >= 2 ? ends(2) : copy(0, bytes);
}

}  // namespace infini::ops::cpu
