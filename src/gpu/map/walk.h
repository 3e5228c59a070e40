#pragma once

// How the staged kernel shares out any layout. A block has 2048 elements: the next ones in the
// output's order, or a tile of 64 by 32 if an input is transposed. Each operand is then read along
// its own dense axis.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/layout.h"
#include "gpu/kernel/indexer.h"
#include "gpu/tuning.h"
#include "math/divider.h"
#include "vendor_api.h"

namespace infini::ops::TRIOPS_VENDOR {

// The axis that tiles span with the innermost one, if the layout is better walked in tiles.
std::optional<std::size_t> TileAxis(const core::Layout& layout);

template <class W>
class Walk {
 public:
  using Count = typename W::Count;
  using Offset = typename W::Offset;

  static constexpr int kEach = 8;  // The elements of a thread.
  static constexpr int kWidth = 64;
  static constexpr int kHeight = kThreads * kEach / kWidth;
  // An element has a slot in shared memory. An odd pitch spreads a column over all banks.
  static constexpr int kPitch = kWidth + 1;
  static constexpr int kSlots = kHeight * kPitch;
  static constexpr int kSlotStep = kThreads / kWidth * kPitch;

  // The first `count` of a thread's elements exist.
  struct Share {
    int count;
    int slot;
    int slot_step;
    Offset offsets[kEach];
  };

  explicit Walk(const core::Layout& layout) : width_(static_cast<Count>(layout.count())) {
    const std::optional<std::size_t> y = TileAxis(layout);
    blocks_ = math::CeilDiv(layout.count(), kThreads * kEach);
    core::Layout::Axes axes = layout.axes();
    if (y) {
      width_ = static_cast<Count>(axes[0].size);
      height_ = static_cast<Count>(axes[*y].size);
      const std::int64_t across = math::CeilDiv(axes[0].size, kWidth);
      const std::int64_t down = math::CeilDiv(axes[*y].size, kHeight);
      across_ = math::Divider<Count>(across);
      down_ = math::Divider<Count>(down);
      blocks_ = layout.count() / axes[0].size / axes[*y].size * across * down;
      axes[0].size = axes[*y].size = 1;
    }
    for (std::size_t k = 0; k < core::kMaxOperands; ++k) {
      // By itself, an operand may need fewer axes, and so fewer divisions.
      core::Layout::Axes own = axes;
      for (core::Axis& axis : own) axis.strides = {axis.strides[k]};
      const core::Layout alone(own);
      paths_[k] = {Indexer<W, 1>(alone), static_cast<Offset>(axes[0].strides[k]),
                   static_cast<Offset>(y ? axes[*y].strides[k] : 0), alone.rank() == 1,
                   y && k > 0 && layout.TransposedAxis(k) == y};
    }
  }

  std::int64_t blocks() const { return blocks_; }
  constexpr bool is_tiled() const { return height_ != 0; }

  // Of operand `k`. Only that of a transposed input has other slots than the output's.
  constexpr Share ShareOf(std::size_t k, Count block, int thread) const {
    const Path& path = paths_[k];
    Share share{0, thread / kWidth * kPitch + thread % kWidth, kSlotStep, {}};
    // In unsigned arithmetic, as the offsets of elements that do not exist may overflow.
    Count offset = 0;
    Count step = 0;
    if (is_tiled()) {
      const auto [rest, column] = across_.Divide(block);
      const auto [plane, row] = down_.Divide(rest);
      const bool swap = path.is_transposed;
      const int x = swap ? thread / kHeight : thread % kWidth;
      const int y = swap ? thread % kHeight : thread / kWidth;
      const Count left = column * kWidth + static_cast<Count>(x);
      const Count top = row * kHeight + static_cast<Count>(y);
      if (left < width_ && top < height_)
        share.count = swap ? Steps<kThreads / kHeight>(width_ - left)
                           : Steps<kThreads / kWidth>(height_ - top);
      share.slot = y * kPitch + x;
      share.slot_step = swap ? kThreads / kHeight : kSlotStep;
      offset = static_cast<Count>(path.indexer(plane)[0]) +
               left * static_cast<Count>(path.x_stride) + top * static_cast<Count>(path.y_stride);
      step = swap ? static_cast<Count>(path.x_stride) * (kThreads / kHeight)
                  : static_cast<Count>(path.y_stride) * (kThreads / kWidth);
    } else {
      const Count first = block * (kThreads * kEach) + static_cast<Count>(thread);
      if (first < width_) share.count = Steps<kThreads>(width_ - first);
      if (!path.is_linear) {
#pragma unroll
        for (int u = 0; u < kEach; ++u)
          share.offsets[u] = path.indexer(u < share.count ? first + u * kThreads : 0)[0];
        return share;
      }
      offset = first * static_cast<Count>(path.x_stride);
      step = kThreads * static_cast<Count>(path.x_stride);
    }
#pragma unroll
    for (int u = 0; u < kEach; ++u) share.offsets[u] = static_cast<Offset>(offset + u * step);
    return share;
  }

 private:
  struct Path {
    Indexer<W, 1> indexer;  // Of elements, or of the planes of tiles.
    Offset x_stride;
    Offset y_stride;
    bool is_linear;
    bool is_transposed;
  };

  // How many of a thread's elements, which are `kStep` apart, lie within `length`.
  template <Count kStep>
  static constexpr int Steps(Count length) {
    return length >= kEach * kStep ? kEach : static_cast<int>((length + kStep - 1) / kStep);
  }

  std::int64_t blocks_;
  Count width_;  // Without tiles, all elements.
  Count height_ = 0;
  math::Divider<Count> across_;
  math::Divider<Count> down_;
  Path paths_[core::kMaxOperands];
};

}  // namespace infini::ops::TRIOPS_VENDOR
