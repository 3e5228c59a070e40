#pragma once

// How the generic kernel assigns the elements of any layout to blocks and threads. A block takes
// the next `kThreads * kItems` elements in the output's order. If an input is transposed, it takes
// a two-dimensional tile instead, and reads each operand along that operand's own dense axis.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/tensor/layout.h"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/tuning.h"
#include "math/divider.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The second axis of the tiles, beside the innermost one. Empty if tiles do not pay.
std::optional<std::size_t> TileAxis(const core::Layout& layout);

// The slots of one operand in shared memory, for a block whose threads have `kItems` each.
template <int kItems>
struct SharedLayout {
  static constexpr int kWidth = 64;
  static constexpr int kHeight = kThreads * kItems / kWidth;
  // An odd pitch avoids bank conflicts down a column.
  static constexpr int kPitch = kWidth + 1;
  static constexpr int kSlots = kHeight * kPitch;
  static constexpr int kSlotStep = kThreads / kWidth * kPitch;
};

template <class W>
class GenericTiling {
 public:
  using Count = typename W::Count;
  using Offset = typename W::Offset;

  // A thread's elements of one operand, of which the first `count` exist. Element `u` is at
  // `offsets[u]` in memory, and at `slot + u * slot_step` in shared memory.
  template <int kItems>
  struct Share {
    int count;
    int slot;
    int slot_step;
    Offset offsets[kItems];
  };

  explicit GenericTiling(const core::Layout& layout) : width_(static_cast<Count>(layout.count())) {
    const std::optional<std::size_t> y = TileAxis(layout);
    core::Layout::Axes axes = layout.axes();
    if (y) {
      width_ = static_cast<Count>(axes[0].size);
      height_ = static_cast<Count>(axes[*y].size);
      planes_ = layout.count() / axes[0].size / axes[*y].size;
      axes[0].size = axes[*y].size = 1;
    }
    for (std::size_t k = 0; k < core::kMaxOperands; ++k) {
      // By itself, an operand may need fewer axes, and so fewer divisions.
      core::Layout::Axes own = axes;
      for (core::Axis& axis : own) axis.strides = {axis.strides[k]};
      const core::Layout alone(own);
      OperandAxes& own_axes = operands_[k];
      own_axes.inner_count = static_cast<int>(alone.rank()) - 1;
      for (std::size_t d = 0; d + 1 < alone.rank(); ++d)
        own_axes.inner[d] = {math::Divider<Count>(alone.axes()[d].size),
                             static_cast<Count>(alone.axes()[d].strides[0])};
      own_axes.outer_stride = static_cast<Count>(alone.axes().back().strides[0]);
      if (!y) continue;
      own_axes.x_stride = static_cast<Count>(axes[0].strides[k]);
      own_axes.y_stride = static_cast<Count>(axes[*y].strides[k]);
      own_axes.is_transposed = k > 0 && layout.TransposedAxis(k) == y;
    }
  }

  // Prepares for `ShareOf<kItems>`, and returns the number of blocks.
  template <int kItems>
  std::int64_t PlanBlocks() {
    const auto width = static_cast<std::int64_t>(width_);
    if (!is_tiled()) return math::CeilDiv(width, kThreads * kItems);
    const std::int64_t across = math::CeilDiv(width, SharedLayout<kItems>::kWidth);
    const std::int64_t down =
        math::CeilDiv(static_cast<std::int64_t>(height_), SharedLayout<kItems>::kHeight);
    across_ = math::Divider<Count>(across);
    down_ = math::Divider<Count>(down);
    return planes_ * across * down;
  }

  constexpr bool is_tiled() const { return height_ != 0; }

  // The share of operand `k`. A thread has the same slots in every operand but a transposed input.
  template <int kItems>
  constexpr Share<kItems> ShareOf(std::size_t k, Count block, unsigned thread) const {
    using S = SharedLayout<kItems>;
    constexpr unsigned kDown = kThreads / S::kWidth;
    constexpr unsigned kAcross = kThreads / S::kHeight;
    const OperandAxes& own_axes = operands_[k];
    const bool swap = own_axes.is_transposed;
    const unsigned x = swap ? thread / S::kHeight : thread % S::kWidth;
    const unsigned y = swap ? thread % S::kHeight : thread / S::kWidth;
    Share<kItems> share{
        0, static_cast<int>(y * S::kPitch + x), swap ? int{kAcross} : int{S::kSlotStep}, {}};
    Count offset[1] = {};
    Count step = 0;
    if (is_tiled()) {
      const auto [rest, column] = across_.Divide(block);
      const auto [plane, row] = down_.Divide(rest);
      const Count left = column * S::kWidth + x;
      const Count top = row * S::kHeight + y;
      if (left < width_ && top < height_)
        share.count =
            swap ? Steps(width_ - left, kAcross, kItems) : Steps(height_ - top, kDown, kItems);
      own_axes.Find(plane, offset);
      offset[0] += left * own_axes.x_stride + top * own_axes.y_stride;
      step = swap ? own_axes.x_stride * kAcross : own_axes.y_stride * kDown;
    } else {
      const Count first = block * (kThreads * kItems) + thread;
      if (first < width_) share.count = Steps(width_ - first, kThreads, kItems);
      if (own_axes.inner_count > 0) {
        own_axes.Find(first, share.offsets);
        return share;
      }
      offset[0] = first * own_axes.outer_stride;
      step = kThreads * own_axes.outer_stride;
    }
#pragma unroll
    for (int u = 0; u < kItems; ++u) share.offsets[u] = static_cast<Offset>(offset[0] + u * step);
    return share;
  }

 private:
  // Strides are unsigned here, as the offsets of elements that do not exist may overflow.
  struct OperandAxes {
    struct Axis {
      math::Divider<Count> size;
      Count stride;
    };

    // Finds the offsets of the positions from `first` on, `kThreads` apart. The loop over the axes
    // is outermost, so that each axis is loaded only once.
    template <class T, int kCount>
    constexpr void Find(Count first, T (&offsets)[kCount]) const {
      Count positions[kCount] = {};
      Count sums[kCount] = {};
#pragma unroll
      for (int u = 0; u < kCount; ++u) positions[u] = first + u * kThreads;
#pragma unroll 1
      for (int d = 0; d < inner_count; ++d) {
#pragma unroll
        for (int u = 0; u < kCount; ++u) {
          const auto [rest, coordinate] = inner[d].size.Divide(positions[u]);
          sums[u] += coordinate * inner[d].stride;
          positions[u] = rest;
        }
      }
#pragma unroll
      for (int u = 0; u < kCount; ++u)
        offsets[u] = static_cast<T>(sums[u] + positions[u] * outer_stride);
    }

    // The axes of the elements, or of the planes of tiles.
    int inner_count;
    bool is_transposed;
    Count outer_stride;
    Count x_stride;
    Count y_stride;
    Axis inner[W::kRank - 1];
  };

  // How many of `most` elements that are `step` apart lie within `length`.
  static constexpr int Steps(Count length, unsigned step, int most) {
    return length >= most * step ? most : static_cast<int>((length + step - 1) / step);
  }

  std::int64_t planes_ = 1;
  Count width_;  // Without tiles, all elements.
  Count height_ = 0;
  math::Divider<Count> across_;
  math::Divider<Count> down_;
  OperandAxes operands_[core::kMaxOperands]{};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
