// A reduction by segments in two phases, so that threads share a long segment. The first reduces
// each leaf, an aligned run of rows, that lies within one segment. The second reduces each segment
// from those leaves and the rows around them. Threads claim their work in pieces as they go,
// which balances any skew and has no bearing on the order of a sum.

#include <algorithm>

#include "cpu/ragged/checks.h"
#include "cpu/ragged/ragged.h"
#include "cpu/ragged/segment_loops.h"
#include "cpu/runtime/team.h"
#include "math/segment_reducers.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// A leaf has 512 rows, unless their totals would then take too much room.
constexpr int kLeafShift = 9;

}  // namespace

SegmentReducer::SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace)
    : layout_(layout),
      leaf_shift_(layout.LeafShift(kLeafShift)),
      totals_(workspace.Reserve<char>(layout.batches * (layout.length >> leaf_shift_) *
                                      layout.width * math::kMaxSegmentTotalBytes)) {}

void SegmentReducer::Run(const core::Context& context,
                         const base::SegmentLayout::Data& data) const {
  if (layout_.batches * layout_.count == 0) return;
  const bool has_leaves = CheckSegments(context, data.segments, layout_.batches) >> leaf_shift_ > 0;
  if (data.indices) CheckIndices(context, data.indices, layout_.length, layout_.table_rows);
  const bool has_totals = layout_.width > 0 && layout_.length >> leaf_shift_ > 0;
  const SegmentJob job{layout_, data, leaf_shift_, has_totals ? totals_.In(context) : nullptr};
  const SegmentLoops loops = FindSegmentLoops(layout_);
  // A row that comes by index costs at least a cache line.
  const std::int64_t row_bytes =
      std::max(layout_.width * static_cast<std::int64_t>(ElementSize(layout_.dtype)),
               layout_.has_indices ? kCacheLine : 0);
  const int threads = ThreadsFor(static_cast<double>(layout_.batches) *
                                 static_cast<double>(layout_.length + layout_.count) *
                                 static_cast<double>(row_bytes));
  const auto share_out = [&](SegmentLoops::Loop* loop, std::int64_t count) {
    ShareOut(layout_.batches * count, threads,
             [&](int /*thread*/, Span some) { loop(job, some.begin, some.end); });
  };
  if (has_leaves) share_out(loops.reduce_leaves, job.leaves());
  share_out(loops.reduce_segments, layout_.count);
}

}  // namespace infini::ops::inline triops_abi::cpu
