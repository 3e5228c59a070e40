#pragma once

#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

namespace sampling {
struct RowState;
}

// See `lowering::SamplerEngine`.
class Sampler {
 public:
  Sampler(const base::SamplingProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SamplingData& data) const;

 private:
  template <class T>
  using Part = core::Workspace::Part<T>;

  struct EditParts {
    Part<std::uint32_t> bits, starts;
    Part<float> values;
  };

  base::SamplingProblem problem_;
  int multiprocessors_;
  unsigned parts_;  // How many blocks may share a row.
  base::SamplingScratchPlan scratch_;
  Part<sampling::RowState> states_;
  Part<math::sampling::Mass> merged_bins_;
  std::optional<EditParts> edits_;  // Absent unless `SampleEdit` runs.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
