// Which method of writing by index serves which shape.

#include <optional>

#include "core/dispatch/small_call.h"
#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/scatter/methods.h"
#include "gpu/tuning.h"
#include "ops/scatter/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace scatter {
namespace {

using core::Layout;

std::int64_t RowBytes(const ScatterLayout& layout) {
  return RowLength(layout) * static_cast<std::int64_t>(ElementSize(layout.dtype));
}

bool HasRows(const ScatterLayout& layout) {
  constexpr std::int64_t kSector = 32;
  return RowBytes(layout) >= kSector;
}

// Whether one index serves so many elements that the work on the indices costs nothing.
bool SharesIndex(const ScatterLayout& layout) { return layout.slice.count() >= 16; }

// Each thread compares its index with all of its line. Up to this many comparisons take less time
// than further launches would.
bool SuitsAllPairs(const ScatterLayout& layout) {
  constexpr std::int64_t kMaxComparisons = 1 << 25;
  const std::int64_t length = layout.positions.size;
  const auto size = static_cast<std::int64_t>(ElementSize(layout.dtype));
  const std::int64_t threads =
      layout.count() / (RowBytes(layout) % kPackBytes == 0 ? kPackBytes / size : 1);
  const std::int64_t longest = IsDense(layout) ? 16 : layout.merge == Merge::kReplace ? 256 : 64;
  return length <= 16 || (length <= longest && threads <= kMaxComparisons / length);
}

// Whole rows are better merged as such, unless a further launch costs more.
bool SuitsSmemMultirow(const ScatterLayout& layout) {
  const std::int64_t longer = std::max(layout.positions.size, layout.destinations.count());
  const std::int64_t longest = AddsDoubles(layout) ? kSmemDoubleDests : kSmemDests;
  if (!SmemCanAccumulate(layout) || !IsDense(layout) || longer > longest) return false;
  // The longer the lines, the less of each row a block has.
  return !HasRows(layout) || core::IsSmallCall(layout.count(), longer <= 512 ? 1 : 16);
}

// One block may get all elements of a line, so there must be enough lines to fill the GPU. Below
// 512 targets a team's bins are quicker.
bool SuitsSmemTiled(const ScatterLayout& layout, bool may_add_atomically) {
  const std::int64_t num_dests = layout.destinations.count();
  const std::int64_t segments = layout.segments.count() * layout.slice.count();
  if (num_dests > kSmemDests) {
    // An index that serves a whole slice is better sorted once than dealt into windows for each.
    // But a small call has no time for a sort, and its winners stay in the cache.
    const bool is_small = core::IsSmallCall(layout.count());
    if (layout.slice.count() >= 4 &&
        (!is_small || layout.merge == Merge::kReplace || may_add_atomically))
      return false;
    if (is_small && layout.merge == Merge::kReplace && layout.destinations.inner().strides[0] != 1)
      return false;
  }
  // One block is done with such a line in the time of a launch or two.
  const std::int64_t short_segment =
      layout.merge == Merge::kReplace && segments >= 16 ? 1 << 16 : 1 << 14;
  return SmemCanAccumulate(layout) && !AddsDoubles(layout) && num_dests > 512 &&
         std::max(num_dests, layout.positions.size) <= kMaxTiledLength &&
         core::Fits32Bits(segments * std::max(num_dests, layout.positions.size)) &&
         (segments >= 64 || (layout.positions.size <= short_segment && !may_add_atomically));
}

// Rows are read a column at a time here, which only saves the launches of a sort.
bool SuitsPrivatized(const ScatterLayout& layout) {
  if (!IsDense(layout)) return false;
  const bool is_crowded = layout.positions.size >= 16 * layout.destinations.count();
  return !HasRows(layout) || (is_crowded ? core::IsSmallCall(layout.count() / 2)
                                         : core::IsSmallCall(layout.count(), 8));
}

// Their table has a word for each target. It must be small, or no larger than what is written, and
// far beyond the cache it is slower than a sort.
bool SuitsAtomicStore(const ScatterLayout& layout) {
  constexpr std::int64_t kSmallTable = 1 << 18;
  constexpr std::int64_t kLongestLine = 1 << 24;
  return layout.merge == Merge::kReplace && core::Fits32Bits(layout.positions.size) &&
         layout.destinations.count() <= kLongestLine &&
         (IsDense(layout) || NumDestinations(layout) <= std::max(kSmallTable, layout.count()));
}

// With a shared index, a large call finds each target's elements once, and is then a plain read.
// Only sweeps over about as many targets as elements are quicker.
bool PrefersGather(const ScatterLayout& layout) {
  if (!SharesIndex(layout) || !IsDense(layout)) return false;
  if (!SmemCanAccumulate(layout) || AddsDoubles(layout))
    return !core::IsSmallCall(layout.count(), 2);
  if (core::IsSmallCall(layout.count() / 2)) return false;
  return layout.merge == Merge::kReplace || HasRows(layout) ||
         layout.positions.size >= 4 * layout.destinations.count();
}

Method ChooseMethod(const ScatterLayout& layout, bool is_deterministic,
                    core::Workspace& workspace) {
  if (layout.destinations.rank() > 1) return PlanSortReduce(layout, workspace);
  const bool has_few_axes = layout.segments.rank() + layout.slice.rank() < Index64Rank6::kRank;
  const bool may_add_atomically = layout.merge == Merge::kAdd && layout.include_self &&
                                  ElementSize(layout.dtype) >= 4 &&
                                  !(is_deterministic && IsFloatingPoint(layout.dtype));
  if (!PrefersGather(layout)) {
    if (SuitsSmemMultirow(layout)) {
      if (const auto method = PlanSmemMultirow(layout)) return *method;
    }
    if (SuitsAllPairs(layout)) return PlanAllPairs(layout);
    if (!has_few_axes) return PlanSortReduce(layout, workspace);
    if (!HasRows(layout) && IsDense(layout) && SuitsSmemTiled(layout, may_add_atomically))
      return PlanSmemTiled(layout, workspace);
    if (SuitsPrivatized(layout)) {
      if (const auto method = PlanPrivatized(layout, workspace)) return *method;
    }
    // Beyond this many elements, whole rows are summed sooner after a sort.
    constexpr std::int64_t kMaxAtomicRows = 1 << 22;
    if (may_add_atomically && (!HasRows(layout) || layout.count() <= kMaxAtomicRows))
      return PlanAtomicAdd(layout);
  }
  if (has_few_axes && SuitsAtomicStore(layout)) return PlanAtomicStore(layout, workspace);
  return PlanSortReduce(layout, workspace);
}

// Moves the axes that a kernel cannot take from `layout` to `rest`.
void PeelOuterAxes(Layout& layout, Layout::Axes& rest) {
  Layout::Axes kept;
  for (const core::Axis& axis : layout.axes())
    (kept.size() < Index64Rank6::kRank ? kept : rest).push_back(axis);
  layout = Layout(kept);
}

class Scatterer {
 public:
  Scatterer(ScatterLayout layout, bool is_deterministic, core::Workspace& workspace)
      : copy_(layout.whole), dtype_(layout.dtype), index_type_(layout.index_type) {
    if (layout.count() == 0 || layout.destinations.count() == 0) {
      check_only_.emplace(layout.AsIndexed());
      return;
    }
    Layout::Axes rest;
    PeelOuterAxes(layout.segments, rest);
    PeelOuterAxes(layout.slice, rest);
    outer_axes_ = Layout(rest);
    method_ = ChooseMethod(layout, is_deterministic, workspace);
    method_copies_ = method_.visits_all_destinations && layout.covers_out;
  }

  void Run(const core::Context& context, ScatterLayout::Data data) const {
    if (!method_copies_ && data.input != data.out) {
      copy_.Copy(context, {data.out, dtype_}, {const_cast<void*>(data.input), dtype_});
      data.input = data.out;
    }
    if (check_only_) return check_only_->Mark(context, data.index, nullptr);
    for (std::int64_t piece = 0; piece < outer_axes_.count(); ++piece) {
      const core::Offsets at = outer_axes_.OffsetsAt(piece);
      const auto moved = [&at](const void* start, std::size_t operand, DataType dtype) {
        return static_cast<char*>(const_cast<void*>(start)) +
               at[operand] * static_cast<std::int64_t>(ElementSize(dtype));
      };
      method_.run(context, {moved(data.out, kOut, dtype_), moved(data.input, kOut, dtype_),
                            moved(data.index, kIndex, index_type_),
                            moved(data.source, kSource, dtype_), data.alpha});
    }
  }

 private:
  Map copy_;
  DataType dtype_;
  DataType index_type_;
  std::optional<Indexed> check_only_;  // Indices that write nothing are still checked.
  Layout outer_axes_{{}};
  Method method_;
  bool method_copies_ = false;
};

struct ScatterEngines : Engines {
  using Scatterer = scatter::Scatterer;
};

}  // namespace
}  // namespace scatter

void AddScatters(Registry& registry) {
  lowering::AddScatter<scatter::ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
