#pragma once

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
  base::SamplingProblem problem_;
  int multiprocessors_;
  base::SamplingScratchPlan scratch_;
  core::Workspace::Part<sampling::RowState> states_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
