#pragma once

// The ways to write by index, each for one kind of shape and in the file that is named beside it.
// engine.cc chooses among them. All take a layout with something to write and somewhere to write
// it.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "gpu/primitives/offset_calculator.h"
#include "ops/scatter/scatter_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

using base::ScatterLayout;

inline constexpr std::size_t kOut = ScatterLayout::kOut;
inline constexpr std::size_t kIndex = ScatterLayout::kIndex;
inline constexpr std::size_t kSource = ScatterLayout::kSource;

// All that was planned for a call.
struct Method {
  std::function<void(const core::Context& context, const ScatterLayout::Data& data)> run;
  // Whether it visits every target, and so copies `input` itself if the layout `covers_out` that.
  // Otherwise it is only ever run in place.
  bool visits_all_destinations = false;
};

// The only width of these kernels. The engine loops over any further axes of lines or slice.
using Index64Rank6 = Width<std::uint64_t, std::int64_t, 6>;

// How many indices there are, and how many targets for them.
inline std::int64_t NumIndices(const ScatterLayout& layout) {
  return layout.segments.count() * layout.positions.size;
}
inline std::int64_t NumDestinations(const ScatterLayout& layout) {
  return layout.segments.count() * layout.destinations.count();
}

// Whether a visit to each target costs about what the writes do.
inline bool IsDense(const ScatterLayout& layout) {
  return layout.destinations.count() / 8 <= layout.positions.size;
}

// How many elements of a slice lie together in both the source and `out`.
inline std::int64_t RowLength(const ScatterLayout& layout) {
  const core::Axis& inner = layout.slice.inner();
  return inner.strides[ScatterLayout::kOut] == 1 && inner.strides[ScatterLayout::kSource] == 1
             ? inner.size
             : 1;
}

// The axes of all `parts`, in the memory order of the first operand.
inline core::Layout Joined(std::initializer_list<core::Layout> parts) {
  core::Layout::Axes axes;
  for (const core::Layout& part : parts) {
    for (const core::Axis& axis : part.axes()) axes.push_back(axis);
  }
  return core::Layout::AnyOrder(axes);
}

// all_pairs.cu
Method PlanAllPairs(const ScatterLayout& layout);

// privatized.cu. It declines if the bins of two teams do not fit a block, or the lines a launch.
std::optional<Method> PlanPrivatized(const ScatterLayout& layout, core::Workspace& workspace);

// smem_accumulate.cuh, and so the next two, take plain writes and sums. Only bundles take those in
// float64.
inline bool SmemCanAccumulate(const ScatterLayout& layout) {
  return layout.merge == Merge::kReplace ||
         (layout.merge == Merge::kAdd && layout.dtype != DataType::kBool);
}
inline bool AddsDoubles(const ScatterLayout& layout) {
  return layout.merge == Merge::kAdd && layout.dtype == DataType::kFloat64;
}

// smem_tiled.cu. A line has at most `kMaxTiledLength` indices, and as many targets.
inline constexpr unsigned kSmemDests = 4096;
inline constexpr std::int64_t kMaxTiledLength = std::int64_t{255} * kSmemDests;
Method PlanSmemTiled(const ScatterLayout& layout, core::Workspace& workspace);

// smem_multirow.cu. A line has at most `kSmemDests` indices, or `kSmemDoubleDests` if it
// `AddsDoubles`, and as many targets. It declines offsets that need 64 bits.
inline constexpr unsigned kSmemDoubleDests = kSmemDests / 2;
std::optional<Method> PlanSmemMultirow(const ScatterLayout& layout);

// atomic.cu. The first is for `kReplace`, and the second for `kAdd` in 4 or 8 bytes.
Method PlanAtomicStore(const ScatterLayout& layout, core::Workspace& workspace);
Method PlanAtomicAdd(const ScatterLayout& layout);

// sort_reduce.cu. Only this one takes targets that lie along several axes.
Method PlanSortReduce(const ScatterLayout& layout, core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
