// Which scatter method serves which shape. The thresholds are in tuning.h.

#include <algorithm>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/scatter/methods.h"
#include "gpu/scatter/scatterer.h"
#include "gpu/scatter/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace scatter {
namespace {

std::int64_t RowBytes(const ScatterLayout& layout) {
  return layout.RowLength() * layout.element_size();
}

bool HasRows(const ScatterLayout& layout) { return RowBytes(layout) >= kMinRowBytes; }

// Whether atomics can update `out` itself. A float sum then depends on their order.
bool MayUseAtomics(const ScatterLayout& layout, bool is_deterministic) {
  if (!layout.include_self || ElementSize(layout.dtype) < sizeof(unsigned)) return false;
  if (layout.merge == Merge::kAdd) return !is_deterministic || !IsFloatingPoint(layout.dtype);
  return layout.merge == Merge::kMin || layout.merge == Merge::kMax;
}

// Whether it is best to invert the index, by a sort or an atomic store, and gather from the source.
bool PrefersGather(const ScatterLayout& layout) {
  if (layout.slice.count() < kMinGatherSlice || !IsDense(layout)) return false;
  const bool is_short_store = layout.merge == Merge::kReplace &&
                              layout.positions.size <= kMaxEarlyGatherLength &&
                              layout.destinations.inner().strides[kOut] != 1;
  if (!SmemCanAccumulate(layout) || is_short_store)
    return !core::IsSmallCall(layout.count(), kGatherWeight);
  if (core::IsSmallCall(layout.count() / kGatherOverSmemFactor)) return false;
  // A gather would pick single elements from long lines, which privatized bins read in order.
  if (layout.merge == Merge::kAdd && !IsInterleaved(layout, kSource) && !HasRows(layout) &&
      layout.positions.size > kSmemDests && layout.destinations.count() <= kMaxUntiledDests)
    return false;
  return layout.merge == Merge::kReplace || HasRows(layout) ||
         layout.positions.size >= kMinGatherTermsPerDest * layout.destinations.count();
}

bool SuitsSmemMultirow(const ScatterLayout& layout) {
  const std::int64_t longer = std::max(layout.positions.size, layout.destinations.count());
  if (!SmemCanAccumulate(layout) || !IsDense(layout) || longer > SmemDestsOf(layout)) return false;
  const int weight = longer <= kMaxShortMultirowLength ? 1 : kLongMultirowWeight;
  return !HasRows(layout) || core::IsSmallCall(layout.count(), weight);
}

bool SuitsAllPairs(const ScatterLayout& layout) {
  const std::int64_t length = layout.positions.size;
  if (length <= kMaxAllPairsLength) return true;
  const std::int64_t per_thread =
      RowBytes(layout) % kPackBytes == 0 ? kPackBytes / layout.element_size() : 1;
  const std::int64_t longest =
      layout.merge == Merge::kReplace ? kMaxSparseAllPairsStoreLength : kMaxSparseAllPairsLength;
  return !IsDense(layout) && length <= longest &&
         layout.count() / per_thread <= kMaxAllPairsComparisons / length;
}

bool SuitsSmemTiled(const ScatterLayout& layout, bool may_use_atomics) {
  const std::int64_t num_dests = layout.destinations.count();
  const std::int64_t longer = std::max(num_dests, layout.positions.size);
  const std::int64_t segments = layout.segments.count() * layout.slice.count();
  const bool is_store = layout.merge == Merge::kReplace;
  if (HasRows(layout) || !IsDense(layout) || !SmemCanAccumulate(layout) ||
      num_dests <= kMaxUntiledDests || longer > kMaxSmemTiles * SmemDestsOf(layout) ||
      !core::Fits32Bits(segments * longer))
    return false;
  if (num_dests > SmemDestsOf(layout)) {  // Several tiles need a partitioning pass.
    // A small call has no time for a sort, so only atomics can beat the partitioning there.
    const bool is_small = core::IsSmallCall(layout.count());
    if (layout.slice.count() >= kMinSortedSlice && (!is_small || is_store || may_use_atomics))
      return false;
    // A small call into strided destinations goes atomically if it may, as they stay in L2.
    if (is_small && (is_store || may_use_atomics) && layout.destinations.inner().strides[kOut] != 1)
      return false;
  }
  const std::int64_t one_block_length =
      is_store && segments >= kMinLongStoreSegments ? kMaxOneBlockStoreLength : kMaxOneBlockLength;
  return segments >= kMinTiledSegments ||
         (layout.positions.size <= one_block_length && !may_use_atomics);
}

bool SuitsPrivatized(const ScatterLayout& layout, bool may_use_atomics) {
  if (!IsDense(layout)) return false;
  if (SplitsPrivatizedDests(layout) && !may_use_atomics && !HasRows(layout)) return true;
  // Many bins leave room for few warps. Then atomics win, or in a larger call a sort whose keys
  // each serve a whole slice.
  if (layout.destinations.count() > kMaxUntiledDests &&
      (may_use_atomics || (layout.slice.count() >= kMinSortedSlice &&
                           !core::IsSmallCall(layout.count(), kPrivatizedRowsWeight))))
    return false;
  if (!HasRows(layout)) return true;
  return layout.positions.size >= kMinCrowdedTermsPerDest * layout.destinations.count()
             ? core::IsSmallCall(layout.count() / kCrowdedPrivatizedRowsFactor)
             : core::IsSmallCall(layout.count(), kPrivatizedRowsWeight);
}

// Whether it adds float32 or a half type.
bool IsFloatSum(const ScatterLayout& layout) {
  return layout.merge == Merge::kAdd && IsFloatingPoint(layout.dtype) && !AddsDoubles(layout);
}

bool SuitsGlobalFixedPoint(const ScatterLayout& layout) {
  if (!IsFloatSum(layout) || !IsDense(layout) || HasRows(layout) ||
      layout.positions.size <= kMaxOneBlockLength || layout.positions.size > kMaxFixedPointLength ||
      NumDestinations(layout) * layout.slice.count() > kMaxFixedPointDests)
    return false;
  return core::IsSmallCall(layout.count()) ||
         (layout.slice.count() < kMinSortedSlice && !IsInterleaved(layout, kSource));
}

bool SuitsPrivatizedColumns(const ScatterLayout& layout) {
  const std::int64_t dests = layout.destinations.count();
  return IsFloatSum(layout) && layout.segments.count() == 1 && layout.slice.rank() == 1 &&
         HasRows(layout) && dests <= kMaxColumnDests &&
         dests * layout.slice.count() <= kMaxColumnBins &&
         (layout.dtype == DataType::kFloat32 || layout.slice.count() <= kMaxHalfColumns) &&
         layout.positions.size >=
             std::max<std::int64_t>(kMinCrowdedTermsPerDest * dests, kColumnBatch) &&
         std::in_range<int>(layout.positions.strides[kSource]) &&
         !core::IsSmallCall(layout.count());
}

bool SuitsAtomicStore(const ScatterLayout& layout) {
  return layout.merge == Merge::kReplace && core::Fits32Bits(layout.positions.size) &&
         layout.destinations.count() <= kMaxAtomicStoreDests &&
         (IsDense(layout) ||
          NumDestinations(layout) <= std::max(kSmallWinnerTable, layout.count()));
}

// Most methods walk the segments, the slice and the positions with one offset calculator.
bool HasFewAxes(const ScatterLayout& layout) {
  return layout.segments.rank() + layout.slice.rank() < Index64Rank6::kRank;
}

bool SuitsPresorted(const ScatterLayout& layout) {
  if (layout.merge != Merge::kAdd || !SmemCanAccumulate(layout) || !HasFewAxes(layout) ||
      layout.destinations.rank() > 1 || layout.slice.count() >= kMinSortedSlice ||
      layout.positions.size < kMinPresortedLength ||
      core::IsSmallCall(layout.count() / kPresortedFactor))
    return false;
  if (IsInterleaved(layout, kIndex)) return true;
  // Along a line, fixed point is as fast while its sums stay in L2, as those of 4 Mi destinations
  // do.
  constexpr std::int64_t kCachedDestsFactor = 4;
  return layout.segments.count() < kMinTiledSegments && layout.destinations.count() > kSmemDests &&
         !core::IsSmallCall(layout.destinations.count() / kCachedDestsFactor);
}

Method ChooseForAnyIndex(const ScatterLayout& layout, bool is_deterministic, Proceed proceed,
                         core::Workspace& workspace) {
  if (layout.destinations.rank() > 1) return PlanSortReduce(layout, proceed, workspace);
  const bool may_use_atomics = MayUseAtomics(layout, is_deterministic);
  if (SuitsPrivatizedColumns(layout)) return PlanPrivatizedColumns(layout, workspace);
  if (!PrefersGather(layout)) {
    if (SuitsSmemMultirow(layout)) {
      if (const auto method = PlanSmemMultirow(layout, proceed)) return *method;
    }
    if (SuitsAllPairs(layout)) return PlanAllPairs(layout);
    if (!HasFewAxes(layout)) return PlanSortReduce(layout, proceed, workspace);
    if (SuitsSmemTiled(layout, may_use_atomics)) return PlanSmemTiled(layout, proceed, workspace);
    if (SuitsPrivatized(layout, may_use_atomics)) {
      if (const auto method = PlanPrivatized(layout, proceed, workspace)) return *method;
    }
    if (may_use_atomics && (!HasRows(layout) || layout.count() <= kMaxAtomicRowElements))
      return PlanAtomicReduce(layout);
    if (SuitsGlobalFixedPoint(layout)) return PlanGlobalFixedPoint(layout, proceed, workspace);
  }
  if (HasFewAxes(layout) && SuitsAtomicStore(layout)) return PlanAtomicStore(layout, workspace);
  return PlanSortReduce(layout, proceed, workspace);
}

Method ChooseMethod(const ScatterLayout& layout, bool is_deterministic,
                    core::Workspace& workspace) {
  Proceed proceed;
  if (SuitsPresorted(layout)) proceed.flag = workspace.Reserve<std::uint64_t>(1);
  const Method method = ChooseForAnyIndex(layout, is_deterministic, proceed, workspace);
  return proceed.flag && method.can_be_stopped ? PlanPresorted(layout, method, proceed, workspace)
                                               : method;
}

// Moves the axes that a kernel cannot take from `layout` to `outer`.
void PeelOuterAxes(core::Layout& layout, core::Layout::Axes& outer) {
  core::Layout::Axes kept;
  for (const core::Axis& axis : layout.axes())
    (kept.size() < Index64Rank6::kRank ? kept : outer).push_back(axis);
  layout = core::Layout(kept);
}

}  // namespace

bool SplitsPrivatizedDests(const ScatterLayout& layout) {
  const std::int64_t ranges = math::CeilDiv(layout.destinations.count(), kSplitPrivatizedBins);
  return ranges > 1 && IsDense(layout) && layout.positions.size <= kMaxSplitPrivatizedLength &&
         core::IsSmallCall(layout.count() * ranges, kSplitPrivatizedWeight);
}

}  // namespace scatter

Scatterer::Scatterer(base::ScatterLayout layout, bool is_deterministic, core::Workspace& workspace)
    : copy_(layout.whole), dtype_(layout.dtype), index_type_(layout.index_type) {
  if (layout.IsEmpty()) {
    check_only_.emplace(layout.AsIndexed());
    return;
  }
  core::Layout::Axes outer;
  scatter::PeelOuterAxes(layout.segments, outer);
  scatter::PeelOuterAxes(layout.slice, outer);
  outer_axes_ = core::Layout(outer);
  method_ = scatter::ChooseMethod(layout, is_deterministic, workspace);
  method_copies_ = method_.visits_all_destinations && layout.covers_out;
}

void Scatterer::Run(const core::Context& context, base::ScatterLayout::Data data) const {
  if (!method_copies_ && data.input != data.out && data.input != nullptr) {
    copy_.Copy(context, {data.out, dtype_}, {const_cast<void*>(data.input), dtype_});
    data.input = data.out;
  }
  if (check_only_) return check_only_->Mark(context, data.index, nullptr);
  for (std::int64_t i = 0; i < outer_axes_.count(); ++i) {
    const core::Offsets at = outer_axes_.OffsetsAt(i);
    const auto moved = [&at](const void* start, std::size_t operand, DataType dtype) {
      return static_cast<char*>(const_cast<void*>(start)) +
             at[operand] * static_cast<std::int64_t>(ElementSize(dtype));
    };
    method_.run(context,
                {moved(data.out, scatter::kOut, dtype_), moved(data.input, scatter::kOut, dtype_),
                 moved(data.index, scatter::kIndex, index_type_),
                 moved(data.source, scatter::kSource, dtype_), data.alpha});
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
