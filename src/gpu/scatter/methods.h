#pragma once

// The GPU's scatter methods, among which dispatch.cc chooses. None takes an empty layout.
// ops/scatter/scatter_layout.h defines segment, position, destination, slice and row.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/scatter/tuning.h"
#include "ops/scatter/scatter_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

using base::ScatterLayout;

inline constexpr std::size_t kOut = ScatterLayout::kOut;
inline constexpr std::size_t kIndex = ScatterLayout::kIndex;
inline constexpr std::size_t kSource = ScatterLayout::kSource;

// A planned method: `run` launches its kernels.
struct Method {
  std::function<void(const core::Context& context, const ScatterLayout::Data& data)> run;
  // If so, and the layout `covers_out`, the kernels also copy `input`. Otherwise `Scatterer` copies
  // it first, and runs the method in place.
  bool visits_all_destinations = false;
  // Whether they visit all destinations, and start from zeros if `input` is null.
  bool takes_null_input = false;
  // Whether they obey the `Proceed` that the method was planned with.
  bool can_be_stopped = false;
};

// An optional word of the workspace that earlier kernels set. If it is 0, a method's kernels return
// at once: see `IsStopped`.
struct Proceed {
  const std::uint64_t* In(const core::Context& context) const {
    return flag ? flag->In(context) : nullptr;
  }

  std::optional<core::Workspace::Part<std::uint64_t>> flag;
};

// The index width of these kernels. `Scatterer` loops over any further axes of segments or slice.
using Index64Rank6 = Width<std::uint64_t, std::int64_t, 6>;

// These two count over all segments.
inline std::int64_t NumIndices(const ScatterLayout& layout) {
  return layout.segments.count() * layout.positions.size;
}
inline std::int64_t NumDestinations(const ScatterLayout& layout) {
  return layout.segments.count() * layout.destinations.count();
}

inline bool IsDense(const ScatterLayout& layout) {
  return layout.destinations.count() / kMaxDenseDestsPerIndex <= layout.positions.size;
}

// Whether several segments lie side by side in `operand`, as the columns of a matrix do, so that a
// block that reads along one uses little of each memory sector.
inline bool IsInterleaved(const ScatterLayout& layout, std::size_t operand) {
  return layout.count() > layout.positions.size &&
         std::abs(layout.positions.strides[operand]) > kMaxUninterleavedStride;
}

// all_pairs.cu
Method PlanAllPairs(const ScatterLayout& layout);

// privatized.cu. It declines if two warps' bins overflow shared memory, or the grid is too large.
std::optional<Method> PlanPrivatized(const ScatterLayout& layout, Proceed proceed,
                                     core::Workspace& workspace);
// Whether a call is so small that it has several blocks read all of a segment, each for a range of
// the destinations.
bool SplitsPrivatizedDests(const ScatterLayout& layout);

// privatized_columns.cu. It sums float32 and half rows along one axis, in a single segment.
Method PlanPrivatizedColumns(const ScatterLayout& layout, core::Workspace& workspace);

// The next two methods build on smem_accumulate.cuh, which does only stores and sums.
inline bool SmemCanAccumulate(const ScatterLayout& layout) {
  return layout.merge == Merge::kReplace ||
         (layout.merge == Merge::kAdd && layout.dtype != DataType::kBool);
}
inline bool AddsDoubles(const ScatterLayout& layout) {
  return layout.merge == Merge::kAdd && layout.dtype == DataType::kFloat64;
}

// The destinations that one block holds, at 12 bytes each, or at 20 if it `AddsDoubles`.
inline constexpr unsigned kSmemDests = 4096;
inline constexpr unsigned kSmemDoubleDests = kSmemDests / 2;
inline std::int64_t SmemDestsOf(const ScatterLayout& layout) {
  return AddsDoubles(layout) ? kSmemDoubleDests : kSmemDests;
}

// smem_multirow.cu. The positions of a segment must fit one block, as its destinations do. It
// declines offsets that need 64 bits.
std::optional<Method> PlanSmemMultirow(const ScatterLayout& layout, Proceed proceed);

// smem_tiled.cu. A segment's positions and destinations must each fit this many blocks.
inline constexpr std::int64_t kMaxSmemTiles = 255;
Method PlanSmemTiled(const ScatterLayout& layout, Proceed proceed, core::Workspace& workspace);

// global_fixed_point.cu. It sums single elements of float32 or a half type.
Method PlanGlobalFixedPoint(const ScatterLayout& layout, Proceed proceed,
                            core::Workspace& workspace);

// atomic.cu. The second takes sums, minima and maxima of elements of 4 or 8 bytes.
Method PlanAtomicStore(const ScatterLayout& layout, core::Workspace& workspace);
Method PlanAtomicReduce(const ScatterLayout& layout);

// sort_reduce.cu. It takes any layout, and is the only one for destinations along several axes.
// It can be stopped only if there is one long segment.
Method PlanSortReduce(const ScatterLayout& layout, Proceed proceed, core::Workspace& workspace);

// presorted.cu. It sums single elements if the index turns out to be sorted, and then stops
// `fallback`, which must have been planned with `proceed`.
Method PlanPresorted(const ScatterLayout& layout, const Method& fallback, Proceed proceed,
                     core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
