#pragma once

#include <cstdint>

#include "ops/ragged/problems.h"

namespace infini::ops::inline triops_abi::cpu {

// One call of `SegmentReducer`, whose segments and indices have been checked.
struct SegmentJob {
  // How many leaves each batch has.
  std::int64_t leaves() const { return layout.length >> leaf_shift; }

  base::SegmentLayout layout;
  base::SegmentLayout::Data data;
  int leaf_shift;
  void* totals;  // A row for each leaf.
};

// Each takes a range of leaves or of segments, counted through all batches.
struct SegmentLoops {
  using Loop = void(const SegmentJob& job, std::int64_t begin, std::int64_t end);

  Loop* reduce_leaves;  // Only those that lie within one segment.
  Loop* reduce_segments;
};

SegmentLoops FindSegmentLoops(const base::SegmentLayout& layout);

}  // namespace infini::ops::inline triops_abi::cpu
