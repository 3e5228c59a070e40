#pragma once

// Gather of single elements from global memory. A thread loads four indices, then the four
// elements, and then stores them. The kernels of primitives/move.cuh would spend longer on finding
// each element than memory does on fetching it, so here the index type and the number of axes are
// compile-time constants. It is chosen for layouts of up to three axes that fit 32 bits. On an
// H200, those kernels take up to 43% longer.
//
// A small call that reads aligned rows comes here too, with one pack for each thread: its time is
// mostly that of fetching the kernel's code and parameters.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/move.cuh"
#include "math/divider.h"
#include "math/types.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// An `OffsetCalculator` without a loop: it pads the layout to exactly `kAxes` axes.
template <std::size_t kAxes, std::size_t kOperands>
class FixedRankOffsets {
 public:
  explicit FixedRankOffsets(const core::Layout& layout) {
    for (std::size_t d = 0; d < kAxes; ++d) {
      const core::Axis axis = d < layout.rank() ? layout.axes()[d] : core::Axis{};
      if (d + 1 < kAxes) sizes_[d] = math::Divider<std::uint32_t>(axis.size);
      for (std::size_t k = 0; k < kOperands; ++k)
        strides_[d][k] = static_cast<std::int32_t>(axis.strides[k]);
    }
  }

  constexpr std::array<std::int32_t, kOperands> operator()(std::uint32_t position) const {
    std::array<std::int32_t, kOperands> offsets{};
    for (std::size_t d = 0; d < kAxes; ++d) {
      const auto [rest, coordinate] = d + 1 < kAxes
                                          ? sizes_[d].Divide(position)
                                          : math::Divider<std::uint32_t>::Result{0, position};
      for (std::size_t k = 0; k < kOperands; ++k)
        offsets[k] += static_cast<std::int32_t>(coordinate) * strides_[d][k];
      position = rest;
    }
    return offsets;
  }

 private:
  std::array<math::Divider<std::uint32_t>, kAxes - 1> sizes_;
  std::array<std::array<std::int32_t, kOperands>, kAxes> strides_;
};

inline constexpr int kGatherItems = 4;

template <class Word, class Index, std::size_t kWalkAxes, std::size_t kTableAxes,
          int kItems = kGatherItems>
__global__ void __launch_bounds__(kThreads)
    GatherElements(const Word* table, Word* out, const std::uint32_t count, const Indices indices,
                   const Word poison, const FixedRankOffsets<kWalkAxes, 3> walk,
                   const FixedRankOffsets<kTableAxes, 1> axis) {
  using base::IndexedLayout;
  const std::uint32_t first = blockIdx.x * (kThreads * kItems) + threadIdx.x;
  if (first >= count) return;
  std::array<std::int32_t, 3> at[kItems];
  Index loaded[kItems];
#pragma unroll
  for (int u = 0; u < kItems; ++u) {
    // Beyond the end, a thread reads its own first element again.
    at[u] = walk(first + u * kThreads < count ? first + u * kThreads : first);
    loaded[u] = indices.LoadAs<Index>(at[u][IndexedLayout::kIndex]);
  }
  Word words[kItems];
  Index bad = 0;
  bool are_good = true;
#pragma unroll
  for (int u = 0; u < kItems; ++u) {
    words[u] = poison;
    if (std::uint32_t position = 0; indices.IsGood(loaded[u], position)) {
      words[u] = table[at[u][IndexedLayout::kTable] + axis(position)[0]];
    } else if (are_good) {
      are_good = false;
      bad = loaded[u];
    }
  }
#pragma unroll
  for (int u = 0; u < kItems; ++u) out[at[u][IndexedLayout::kOut]] = words[u];
  indices.Report({!are_good, bad});
}

// For a layout whose counts and offsets fit 32 bits.
class ElementGather {
 public:
  static std::optional<ElementGather> Of(const base::IndexedLayout& layout) {
    const std::size_t max_table_axes = layout.walk.rank() == 1 ? kMaxAxes : 1;
    if (layout.walk.rank() > kMaxAxes || layout.axis.rank() > max_table_axes) return std::nullopt;
    return ElementGather(layout);
  }

  void Run(const core::Context& context, const void* table, const Indices& indices, void* out,
           std::uint64_t poison) const {
    math::VisitWord(layout_.element_size, [&]<class Word>(Word) {
      const auto launch = [&]<std::size_t kWalkAxes, std::size_t kTableAxes>(
                              const FixedRankOffsets<kWalkAxes, 3>& walk,
                              const FixedRankOffsets<kTableAxes, 1>& axis) {
        Launch(context,
               layout_.index_type == DataType::kInt64
                   ? GatherElements<Word, std::int64_t, kWalkAxes, kTableAxes>
                   : GatherElements<Word, std::int32_t, kWalkAxes, kTableAxes>,
               TileGrid(layout_.walk.count(), kGatherItems), static_cast<const Word*>(table),
               static_cast<Word*>(out), static_cast<std::uint32_t>(layout_.walk.count()), indices,
               static_cast<Word>(poison), walk, axis);
      };
      const FixedRankOffsets<1, 1> line(layout_.axis);
      if (layout_.walk.rank() > 1) return launch(walk_, line);
      const FixedRankOffsets<1, 3> flat(layout_.walk);
      layout_.axis.rank() > 1 ? launch(flat, axis_) : launch(flat, line);
    });
  }

  bool SuitsPacks() const {
    return layout_.walk.rank() <= 2 && core::IsSmallCall(layout_.walk.count());
  }

  // For rows that are whole, aligned packs.
  void RunInPacks(const core::Context& context, const void* table, const Indices& indices,
                  void* out, std::uint64_t poison) const {
    const std::uint64_t repeated = Repeated(poison, layout_.element_size);
    const auto low = static_cast<unsigned>(repeated);
    const auto high = static_cast<unsigned>(repeated >> 32);
    const std::int64_t packs = layout_.walk.count() / PackSize();
    Launch(context,
           layout_.index_type == DataType::kInt64 ? GatherElements<uint4, std::int64_t, 2, 1, 1>
                                                  : GatherElements<uint4, std::int32_t, 2, 1, 1>,
           TileGrid(packs, 1), static_cast<const uint4*>(table), static_cast<uint4*>(out),
           static_cast<std::uint32_t>(packs), indices, uint4{low, high, low, high}, pack_walk_,
           pack_axis_);
  }

 private:
  static constexpr std::size_t kMaxAxes = 3;

  std::int64_t PackSize() const {
    return kPackBytes / static_cast<std::int64_t>(layout_.element_size);
  }

  core::Layout WalkInPacks() const {
    core::Layout::Axes axes = layout_.walk.axes();
    axes[0].size = math::CeilDiv(axes[0].size, PackSize());
    for (std::size_t d = 1; d < axes.size(); ++d) {
      axes[d].strides[base::IndexedLayout::kOut] /= PackSize();
      axes[d].strides[base::IndexedLayout::kTable] /= PackSize();
    }
    return core::Layout(axes);
  }

  explicit ElementGather(const base::IndexedLayout& layout)
      : layout_(layout),
        walk_(layout.walk),
        axis_(layout.axis),
        pack_walk_(WalkInPacks()),
        pack_axis_(core::Layout(
            {core::Axis{layout.axis.count(), {layout.axis.inner().strides[0] / PackSize()}}})) {}

  const base::IndexedLayout& layout_;
  FixedRankOffsets<kMaxAxes, 3> walk_;
  FixedRankOffsets<kMaxAxes, 1> axis_;
  FixedRankOffsets<2, 3> pack_walk_;
  FixedRankOffsets<1, 1> pack_axis_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
