// Which method of writing by index serves which shape.

#include <optional>

#include "core/dispatch/small_call.h"
#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/scatter/methods.h"
#include "gpu/tuning.h"
#include "ops/scatter/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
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
bool HasFew(const ScatterLayout& layout) {
  constexpr std::int64_t kMaxComparisons = 1 << 25;
  const std::int64_t length = layout.along.size;
  const auto size = static_cast<std::int64_t>(ElementSize(layout.dtype));
  const std::int64_t threads =
      layout.count() / (RowBytes(layout) % kPackBytes == 0 ? kPackBytes / size : 1);
  const std::int64_t longest = IsDense(layout) ? 16 : layout.merge == Merge::kReplace ? 256 : 64;
  return length <= 16 || (length <= longest && threads <= kMaxComparisons / length);
}

// Whole rows are better merged as such, unless a further launch costs more.
bool SuitsBundles(const ScatterLayout& layout) {
  const std::int64_t longer = std::max(layout.along.size, layout.axis.count());
  const std::int64_t longest = AddsDoubles(layout) ? kDoubleBundle : kWindow;
  if (!MergesBySweeps(layout) || !IsDense(layout) || longer > longest) return false;
  // The longer the lines, the less of each row a block has.
  return !HasRows(layout) || core::IsSmallCall(layout.count(), longer <= 512 ? 1 : 16);
}

// One block may get all elements of a line, so there must be enough lines to fill the GPU. Below
// 512 targets a team's bins are quicker.
bool SuitsWindows(const ScatterLayout& layout, bool may_add_atomically) {
  const std::int64_t targets = layout.axis.count();
  const std::int64_t lines = layout.lines.count() * layout.slice.count();
  if (targets > kWindow) {
    // An index that serves a whole slice is better sorted once than dealt into windows for each.
    // But a small call has no time for a sort, and its winners stay in the cache.
    const bool is_small = core::IsSmallCall(layout.count());
    if (layout.slice.count() >= 4 &&
        (!is_small || layout.merge == Merge::kReplace || may_add_atomically))
      return false;
    if (is_small && layout.merge == Merge::kReplace && layout.axis.inner().strides[0] != 1)
      return false;
  }
  // One block is done with such a line in the time of a launch or two.
  const std::int64_t short_line =
      layout.merge == Merge::kReplace && lines >= 16 ? 1 << 16 : 1 << 14;
  return MergesBySweeps(layout) && !AddsDoubles(layout) && targets > 512 &&
         std::max(targets, layout.along.size) <= kMaxWindowed &&
         core::Fits32Bits(lines * std::max(targets, layout.along.size)) &&
         (lines >= 64 || (layout.along.size <= short_line && !may_add_atomically));
}

// Rows are read a column at a time here, which only saves the launches of a sort.
bool SuitsBins(const ScatterLayout& layout) {
  if (!IsDense(layout)) return false;
  const bool is_crowded = layout.along.size >= 16 * layout.axis.count();
  return !HasRows(layout) || (is_crowded ? core::IsSmallCall(layout.count() / 2)
                                         : core::IsSmallCall(layout.count(), 8));
}

// Their table has a word for each target. It must be small, or no larger than what is written, and
// far beyond the cache it is slower than a sort.
bool SuitsWinners(const ScatterLayout& layout) {
  constexpr std::int64_t kSmallTable = 1 << 18;
  constexpr std::int64_t kLongestLine = 1 << 24;
  return layout.merge == Merge::kReplace && core::Fits32Bits(layout.along.size) &&
         layout.axis.count() <= kLongestLine &&
         (IsDense(layout) || TargetsOf(layout) <= std::max(kSmallTable, layout.count()));
}

// With a shared index, a large call finds each target's elements once, and is then a plain read.
// Only sweeps over about as many targets as elements are quicker.
bool ReadsByTarget(const ScatterLayout& layout) {
  if (!SharesIndex(layout) || !IsDense(layout)) return false;
  if (!MergesBySweeps(layout) || AddsDoubles(layout)) return !core::IsSmallCall(layout.count(), 2);
  if (core::IsSmallCall(layout.count() / 2)) return false;
  return layout.merge == Merge::kReplace || HasRows(layout) ||
         layout.along.size >= 4 * layout.axis.count();
}

Writer WriterOf(const ScatterLayout& layout, bool is_deterministic, core::Workspace& workspace) {
  if (layout.axis.rank() > 1) return WriteSorted(layout, workspace);
  const bool has_few_axes = layout.lines.rank() + layout.slice.rank() < Far::kRank;
  const bool may_add_atomically = layout.merge == Merge::kAdd && layout.include_self &&
                                  ElementSize(layout.dtype) >= 4 &&
                                  !(is_deterministic && IsFloatingPoint(layout.dtype));
  if (!ReadsByTarget(layout)) {
    if (SuitsBundles(layout)) {
      if (const auto writer = WriteBundles(layout)) return *writer;
    }
    if (HasFew(layout)) return WriteFew(layout);
    if (!has_few_axes) return WriteSorted(layout, workspace);
    if (!HasRows(layout) && IsDense(layout) && SuitsWindows(layout, may_add_atomically))
      return WriteThroughWindows(layout, workspace);
    if (SuitsBins(layout)) {
      if (const auto writer = WriteThroughBins(layout, workspace)) return *writer;
    }
    // Beyond this many elements, whole rows are summed sooner after a sort.
    constexpr std::int64_t kMaxAtomicRows = 1 << 22;
    if (may_add_atomically && (!HasRows(layout) || layout.count() <= kMaxAtomicRows))
      return AddAtomically(layout);
  }
  if (has_few_axes && SuitsWinners(layout)) return WriteWinners(layout, workspace);
  return WriteSorted(layout, workspace);
}

// Moves the axes that a kernel cannot take from `layout` to `rest`.
void Peel(Layout& layout, Layout::Axes& rest) {
  Layout::Axes kept;
  for (const core::Axis& axis : layout.axes())
    (kept.size() < Far::kRank ? kept : rest).push_back(axis);
  layout = Layout(kept);
}

class Scatterer {
 public:
  Scatterer(ScatterLayout layout, bool is_deterministic, core::Workspace& workspace)
      : copy_(layout.whole), dtype_(layout.dtype), index_type_(layout.index_type) {
    if (layout.count() == 0 || layout.axis.count() == 0) {
      unused_.emplace(layout.AsIndexed());
      return;
    }
    Layout::Axes rest;
    Peel(layout.lines, rest);
    Peel(layout.slice, rest);
    pieces_ = Layout(rest);
    writer_ = WriterOf(layout, is_deterministic, workspace);
    writer_copies_ = writer_.visits_targets && layout.covers;
  }

  void Run(const core::Context& context, ScatterLayout::Data data) const {
    if (!writer_copies_ && data.input != data.out) {
      copy_.Copy(context, {data.out, dtype_}, {const_cast<void*>(data.input), dtype_});
      data.input = data.out;
    }
    if (unused_) return unused_->Mark(context, data.index, nullptr);
    for (std::int64_t piece = 0; piece < pieces_.count(); ++piece) {
      const core::Offsets at = pieces_.OffsetsAt(piece);
      const auto moved = [&at](const void* start, std::size_t operand, DataType dtype) {
        return static_cast<char*>(const_cast<void*>(start)) +
               at[operand] * static_cast<std::int64_t>(ElementSize(dtype));
      };
      writer_.run(context, {moved(data.out, ScatterLayout::kOut, dtype_),
                            moved(data.input, ScatterLayout::kOut, dtype_),
                            moved(data.index, ScatterLayout::kIndex, index_type_),
                            moved(data.source, ScatterLayout::kSource, dtype_), data.alpha});
    }
  }

 private:
  Map copy_;
  DataType dtype_;
  DataType index_type_;
  std::optional<Indexed> unused_;  // Indices that write nothing are still checked.
  Layout pieces_{{}};
  Writer writer_;
  bool writer_copies_ = false;
};

struct ScatterEngines : Engines {
  using Scatterer = TRIOPS_VENDOR::Scatterer;
};

}  // namespace

void AddScatters(Registry& registry) {
  lowering::AddScatters<ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
