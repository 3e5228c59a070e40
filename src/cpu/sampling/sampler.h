#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sampling/engine.h"
#include "ops/sampling/scratch.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::SamplerEngine`.
class Sampler {
 public:
  Sampler(const base::SamplingProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SamplingData& data) const;

 private:
  base::SamplingProblem problem_;
  int threads_;
  base::SamplingScratchPlan scratch_;
  core::Workspace::Part<std::uint32_t> edit_words_;
};

}  // namespace infini::ops::inline triops_abi::cpu
