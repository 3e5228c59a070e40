// Picks whether a reduction reads rows or columns, and how its threads and blocks share the work.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/dispatch/small_call.h"
#include "core/runtime/fault.h"
#include "gpu/reduce/reducer.h"
#include "gpu/reduce/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::ReducedLayout;
using math::CeilDiv;

// A block is a whole number of warps, which have up to 64 threads on AMD.
constexpr std::int64_t kMinBlockThreads = 64;
// The kernels number the owners in 32 bits.
constexpr std::int64_t kMaxOwners = INT32_MAX;

// `count`, clamped to between 1 and `limit`, and rounded up to a power of two.
std::int64_t CeilPowerOfTwo(std::int64_t count, std::int64_t limit) {
  return std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, limit)));
}

unsigned Log2(std::int64_t n) {
  return static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(n))) - 1;
}

// Whether `dense` is contiguous, and every other axis of the input moves by whole packs of `size`.
bool KeepsAlignment(const ReducedLayout& layout, const core::Axis& dense, std::int64_t size) {
  for (const core::Layout* nest : {&layout.kept, &layout.reduced}) {
    for (const core::Axis& axis : nest->axes()) {
      if (&axis != &dense && axis.strides[ReducedLayout::kInput] % size != 0) return false;
    }
  }
  return dense.strides[ReducedLayout::kInput] == 1;
}

std::int64_t ElementsOf(const ReducedLayout& layout) {
  return layout.kept.count() * layout.reduced.count();
}

bool ReadsColumns(const ReducedLayout& layout) {
  if (layout.kept.count() > kMaxOwners) return true;
  if (core::IsSmallCall(ElementsOf(layout), kTinyCallWeight)) return false;
  if (layout.reduced.inner().size <= kMaxRowReadAsColumn) return layout.kept.count() > 1;
  return layout.IsAcrossOutputs() && layout.kept.inner().size >= kMinColumns;
}

}  // namespace

Reducer::Reducer(const ReducedLayout& layout, const math::ReduceSpec& spec,
                 core::Workspace& workspace)
    : spec_(spec), reads_columns_(ReadsColumns(layout)), outputs_(layout.kept.count()) {
  for (const core::Layout* nest : {&layout.kept, &layout.reduced}) {
    for (const core::Axis& axis : nest->axes()) {
      const std::int64_t reach = (axis.size - 1) * axis.strides[ReducedLayout::kInput];
      (reach < 0 ? lowest_ : end_) += reach;
    }
  }
  const core::Axis& segment = layout.kept.inner();
  const std::int64_t owners_per_segment =
      CeilDiv(segment.size, reads_columns_ ? kColumnsPerThread : 1);
  const std::int64_t owners = outputs_ / segment.size * owners_per_segment;
  if (owners > kMaxOwners)
    core::ThrowVendorError(kBackendName, "plan a reduction", "the output is too large");
  map_ = {static_cast<std::uint32_t>(owners),
          math::Divider<std::uint32_t>(owners_per_segment),
          segment.size,
          {segment.strides[0], segment.strides[1], segment.strides[2]},
          OutputMap::Starts(layout.kept.Outer())};

  const core::Axis& run = layout.reduced.inner();
  config_.has_many_runs = layout.reduced.rank() > 1;
  config_.length = math::Divider<std::uint64_t>(run.size);
  config_.stride = run.strides[ReducedLayout::kInput];
  config_.index_stride = run.strides[ReducedLayout::kIndex];
  config_.runs = OffsetCalculator<Index64, 2>(layout.reduced.Outer());

  const ItemsPerThread items = ItemsPerThreadOf(spec);
  ShapeChunks(layout, items);
  config_.lanes = 1 << (config_.lane_bits - config_.column_bits);
  config_.chunk_length = config_.lanes * (reads_columns_ ? items.column_rows : items.row_elements);
  const std::int64_t chunks = CeilDiv(run.size, config_.chunk_length);
  config_.chunks = math::Divider<std::uint64_t>(chunks);
  config_.steps = static_cast<std::uint64_t>(layout.reduced.Outer().count() * chunks);
  DistributeSteps();
  if (config_.splits > 1) {
    partials_ = workspace.Reserve<char>(outputs_ * config_.splits *
                                        static_cast<std::int64_t>(items.total_size));
  }
}

void Reducer::ShapeChunks(const ReducedLayout& layout, const ItemsPerThread& items) {
  const core::Axis& run = layout.reduced.inner();
  if (!reads_columns_) {
    const bool is_small = core::IsSmallCall(ElementsOf(layout));
    const std::int64_t wanted =
        CeilDiv(run.size, items.row_elements / (is_small ? kSmallCallLaneFactor : 1));
    config_.lane_bits = Log2(CeilPowerOfTwo(
        wanted, wanted < kLongRowSteps && !is_small ? kShortRowLanes : kCoalescedThreads));
    has_packs_ = KeepsAlignment(layout, run,
                                kPackBytes / static_cast<std::int64_t>(ElementSize(spec_.dtype)));
    return;
  }
  // If too few columns are adjacent to fill a warp, its other lanes take the following rows.
  const core::Axis& row = layout.kept.inner();
  const std::int64_t dense =
      layout.IsAcrossOutputs()
          ? CeilPowerOfTwo(map_.owners_per_segment.divisor(), kCoalescedThreads)
          : kCoalescedThreads;
  const std::int64_t lanes =
      CeilPowerOfTwo(CeilDiv(run.size, items.column_rows), kCoalescedThreads / dense);
  config_.column_bits = Log2(CeilPowerOfTwo(map_.owners, kCoalescedThreads / lanes));
  config_.lane_bits = config_.column_bits + Log2(lanes);
  has_packs_ = KeepsAlignment(layout, row, kColumnsPerThread) && row.size % kColumnsPerThread == 0;
}

void Reducer::DistributeSteps() {
  const auto steps = static_cast<std::int64_t>(config_.steps);
  const std::int64_t groups = CeilDiv(map_.owners, 1U << config_.column_bits);
  const std::int64_t threads = groups << config_.lane_bits;
  const std::int64_t depth =
      threads >= kWantedThreads
          ? kMaxSteps
          : std::clamp<std::int64_t>(steps / (kWantedThreads / threads), 1, kMaxSteps);
  const std::int64_t max_slices =
      (reads_columns_ ? kMaxColumnThreads : kThreads) >> config_.lane_bits;
  std::int64_t slices = 1 << Log2(std::clamp<std::int64_t>(steps / depth, 1, max_slices));
  bool is_split = steps > slices * std::max(kMinSplitGain * depth, kStepsPerLaunch);
  // If there are enough rows to fill the GPU, one larger block for each saves the second kernel.
  const std::int64_t largest = kMaxRowThreads >> config_.lane_bits;
  if (is_split && !reads_columns_ && steps <= std::min(largest * kMaxSteps, groups)) {
    slices = largest;
    is_split = false;
  }
  const std::int64_t splits = is_split ? CeilDiv(steps, slices * depth) : 1;

  config_.slice_bits = config_.lane_bits + Log2(slices);
  threads_ = static_cast<unsigned>(
      std::max({CeilPowerOfTwo(groups << config_.slice_bits, kStreamingThreads),
                slices << config_.lane_bits, kMinBlockThreads}));
  const std::int64_t tiles = CeilDiv(groups, threads_ >> config_.slice_bits);
  config_.steps_per_split = static_cast<unsigned>(is_split ? slices * depth : steps);
  config_.splits = static_cast<unsigned>(splits);
  config_.tiles = math::Divider<std::uint32_t>(std::min(tiles, kMaxBlocks));
  blocks_ = tiles * splits;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
