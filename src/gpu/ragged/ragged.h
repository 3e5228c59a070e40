#pragma once

// See ops/ragged/engine.h.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/ragged/problems.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

class SegmentReducer {
 public:
  SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SegmentLayout::Data& data) const;

 private:
  base::SegmentLayout layout_;
  bool are_few_bags_;  // If so, there is no tree.
  // These are logarithms: of the lanes that a row fills if it is read in packs, of the lanes that
  // share a segment's rows, and of the rows of a leaf.
  int column_shift_ = 0, row_shift_ = 0, leaf_shift_ = 0;
  int levels_ = 0;  // Of the tree, above the rows.
  std::int64_t nodes_ = 0;
  core::Workspace::Part<char> totals_;
  core::Workspace::Part<bool> is_whole_;
  core::Workspace::Part<std::int64_t> sizes_;
};

struct Repeater {
  static void Check(const core::Context& context, const base::Segments& segments,
                    std::int64_t* total);
  static std::int64_t CheckAndWait(const core::Context& context, const base::Segments& segments);
  static void Run(const core::Context& context, const base::RepeatProblem& problem);
};

struct BagInverter {
  static void WriteKeys(const core::Context& context, const base::BagInversion& inversion);
  static void WriteLists(const core::Context& context, const base::BagInversion& inversion);
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
