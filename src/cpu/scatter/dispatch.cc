// Which scatter method serves which shape. The thresholds are in tuning.h.

#include <cstdint>
#include <typeinfo>

#include "core/dispatch/plan_log.h"
#include "cpu/scatter/bin_layout.h"
#include "cpu/scatter/methods.h"
#include "cpu/scatter/scatterer.h"
#include "cpu/scatter/tuning.h"

namespace infini::ops::inline triops_abi::cpu {
namespace scatter {
namespace {

// Whether an element of `out` can hold its running total, as the direct method needs.
bool CanAccumulateInOut(const ScatterLayout& layout) {
  if (layout.destinations.rank() > 1) return false;
  if (layout.merge == Merge::kReplace) return true;
  if (!layout.include_self || layout.dtype == DataType::kBool) return false;
  return layout.merge == Merge::kAdd ? math::AccumulateType(layout.dtype) == layout.dtype
                                     : layout.merge == Merge::kMultiply && IsInteger(layout.dtype);
}

bool PrefersDirect(const ScatterLayout& layout, bool is_dense) {
  const bool is_store = layout.merge == Merge::kReplace;
  if (layout.positions.size <= kMaxShortSegment) return true;
  if (!is_store && layout.dtype == DataType::kFloat32) return false;
  if (!is_dense) return true;
  const core::Layout segments = layout.ElementSegments();
  const core::Axis& columns = segments.inner();
  const bool interleaved = AreInterleaved(segments, layout);
  const bool is_cached = layout.count() <= kMaxCachedElements;
  const int threads = ThreadsFor(static_cast<double>(layout.count()) * kDispatchBytesPerElement);
  if (is_store) {
    if (interleaved && columns.size >= kMinDirectStoreColumns)
      return is_cached || columns.strides[kIndex] == 0;
    return kMaxThreadsPerDirectSegment * (interleaved ? 1 : segments.count()) >= threads;
  }
  if (interleaved) return columns.size >= kMinDirectSumColumns && is_cached;
  const std::int64_t min_segments = IsFloatingPoint(layout.dtype)
                                        ? kMinDirectFloatSegments
                                        : kMinDirectSegmentsPerThread * threads;
  return layout.positions.strides[kSource] <= 1 && segments.count() >= min_segments;
}

bool IsFloat32Sum(const ScatterLayout& layout) {
  return layout.dtype == DataType::kFloat32 && layout.merge == Merge::kAdd;
}

bool SuitsSparseSum(const ScatterLayout& layout) {
  return IsFloat32Sum(layout) && CanAccumulateInOut(layout) &&
         layout.count() <= kMaxSparseSumElements &&
         layout.destinations.count() >= layout.positions.size;
}

// Float32 sums into few destinations keep their tables, whose float64 is more accurate than a tree
// of float32.
bool SuitsPackedRows(const ScatterLayout& layout) {
  const core::Axis& row = layout.slice.inner();
  const bool has_small_tables =
      layout.destinations.count() * kMinInterleavedGroup <= kSmallTableBins;
  return row.strides[kOut] == 1 && row.size >= kMinPackedRowLength &&
         !(IsFloat32Sum(layout) && has_small_tables);
}

bool SuitsPrivatized(const BinLayout& bins) {
  return bins.bins() <= kCachedBins ||
         (bins.bins() <= kMaxPrivatizedBins && bins.groups() * bins.Chunks() >= kMinLargeTables);
}

bool SuitsInverted(const ScatterLayout& layout) {
  return layout.merge == Merge::kReplace && layout.segments.count() == 1 &&
         layout.destinations.rank() == 1 && layout.destinations.count() >= kMinInvertedDests &&
         core::Fits32Bits(layout.positions.size) && layout.RowLength() > 1 &&
         layout.RowLength() * layout.element_size() <= kMaxInvertedRowBytes;
}

MakeMethod& ChooseMethod(const ScatterLayout& layout) {
  const bool is_dense =
      layout.destinations.count() / kMaxDenseDestsPerIndex <= layout.positions.size;
  if (is_dense && SuitsInverted(layout)) return MakeInverted;
  const bool is_short_store =
      layout.merge == Merge::kReplace && layout.positions.size <= kMaxShortSegment;
  if (layout.RowLength() >= (is_short_store ? kMinShortStoreRowLength : kMinRowLength))
    return MakeSortReduce;
  if (CanAccumulateInOut(layout) && PrefersDirect(layout, is_dense)) return MakeDirect;
  if (SuitsSparseSum(layout)) return MakeSparseSum;
  if (SuitsPackedRows(layout)) return MakePackedRows;
  if (!is_dense || !BinLayout::Fits32Bits(layout)) return MakeSortReduce;
  return SuitsPrivatized(BinLayout(layout)) ? MakePrivatized : MakePartitioned;
}

}  // namespace
}  // namespace scatter

Scatterer::Scatterer(const base::ScatterLayout& layout, bool /*is_deterministic*/,
                     core::Workspace& workspace)
    : indexed_(layout.AsIndexed()), copy_(layout.whole), dtype_(layout.dtype) {
  if (layout.IsEmpty()) return;
  method_ = scatter::ChooseMethod(layout)(layout, workspace);
  const scatter::Method& chosen = *method_;
  core::Notes::Add(typeid(chosen).name());
}

void Scatterer::Run(const core::Context& context, base::ScatterLayout::Data data) const {
  // A bad index must throw before anything is written, the copy of `input` included.
  const auto check_indices = [&] { indexed_.Mark(context, data.index, nullptr); };
  const bool needs_copy = data.input != data.out && !(method_ && method_->CopiesInput());
  if (needs_copy || !method_ || !method_->ChecksIndices()) check_indices();
  if (needs_copy) {
    copy_.Copy(context, {data.out, dtype_}, {const_cast<void*>(data.input), dtype_});
    data.input = data.out;
  }
  if (method_ && !method_->Run(context, data)) check_indices();  // Finds the index, and throws.
}

}  // namespace infini::ops::inline triops_abi::cpu
