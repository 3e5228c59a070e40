#pragma once

// See ops/ragged/engine.h.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/ragged/problems.h"

namespace infini::ops::inline triops_abi::cpu {

class SegmentReducer {
 public:
  SegmentReducer(const base::SegmentLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SegmentLayout::Data& data) const;

 private:
  base::SegmentLayout layout_;
  int leaf_shift_;
  core::Workspace::Part<char> totals_;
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

}  // namespace infini::ops::inline triops_abi::cpu
