// A reduction by segments in two phases, so that threads share a long segment. The first reduces
// each leaf, an aligned run of rows, that lies within one segment. The second reduces each segment
// from those leaves and the rows around them. Threads take their work in small pieces from a shared
// counter, which balances any skew and has no bearing on the order of a sum.

#include <algorithm>
#include <atomic>

#include "cpu/ragged/checks.h"
#include "cpu/ragged/ragged.h"
#include "cpu/ragged/segment_loops.h"
#include "math/segment_reducers.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// A leaf has 512 rows, unless their totals would then take too much room.
constexpr int kLeafShift = 9;
constexpr std::int64_t kPiecesPerThread = 32;
// Reading so many bounds takes about as long as waking the threads.
constexpr std::int64_t kMaxSerialSegments = 8192;

void RunInPieces(SegmentLoops::Loop* loop, const SegmentJob& job, std::int64_t count, int threads) {
  if (count == 0) return;
  const std::int64_t piece =
      threads == 1 ? count : std::max<std::int64_t>(count / (threads * kPiecesPerThread), 1);
  std::atomic<std::int64_t> next = 0;
  ParallelFor(std::min<std::int64_t>(threads, count), kBytesPerThread,
              [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
                for (std::int64_t first = 0; (first = next.fetch_add(piece)) < count;)
                  loop(job, first, std::min(first + piece, count));
              });
}

}  // namespace

SegmentReducer::SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace)
    : layout_(layout),
      leaf_shift_(layout.LeafShift(kLeafShift)),
      totals_(workspace.Reserve<char>(layout.batches * (layout.length >> leaf_shift_) *
                                      layout.width * math::kMaxSegmentTotalBytes)) {}

void SegmentReducer::Run(const core::Context& context,
                         const base::SegmentLayout::Data& data) const {
  if (layout_.batches * layout_.count == 0) return;
  CheckSegments(context, data.segments, layout_.batches);
  if (data.indices) {
    const auto rows = static_cast<std::uint64_t>(layout_.table_rows);
    const std::int64_t bad = data.indices.Visit([&](const auto* indices) {
      return FindFirst(layout_.length, [indices, rows](std::int64_t i) {
        return static_cast<std::uint64_t>(indices[i]) >= rows;
      });
    });
    if (bad < layout_.length) ThrowBadIndex(context, data.indices[bad], layout_.table_rows);
  }
  const bool has_totals = layout_.width > 0 && layout_.length >> leaf_shift_ > 0;
  const SegmentJob job{layout_, data, leaf_shift_, has_totals ? totals_.In(context) : nullptr};
  const SegmentLoops loops = FindSegmentLoops(layout_);
  const int threads = ThreadsFor(
      static_cast<double>(layout_.batches) * static_cast<double>(layout_.length + layout_.count) *
      static_cast<double>(layout_.width * static_cast<std::int64_t>(ElementSize(layout_.dtype))));
  // Where no segment is as long as a leaf, one look at a few bounds saves waking the threads.
  bool has_leaves = layout_.batches > 1 || layout_.count > kMaxSerialSegments;
  for (std::int64_t i = 0; i < layout_.count && !has_leaves; ++i) {
    const auto [begin, end] = data.segments.Given(0, i);
    has_leaves = (end - begin) >> leaf_shift_ > 0;
  }
  if (has_leaves) RunInPieces(loops.reduce_leaves, job, layout_.batches * job.leaves(), threads);
  RunInPieces(loops.reduce_segments, job, layout_.batches * layout_.count, threads);
}

}  // namespace infini::ops::inline triops_abi::cpu
