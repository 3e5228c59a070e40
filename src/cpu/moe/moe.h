#pragma once

// The CPU's engines of the moe family. See `lowering::MoeEngines`.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/moe/engine.h"

namespace infini::ops::inline triops_abi::cpu {

class ExpertRouter {
 public:
  ExpertRouter(const base::RoutingProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::RoutingProblem::Data& data) const;

 private:
  base::RoutingProblem problem_;
  int threads_;
  core::Workspace::Part<char> scratch_;
};

class Partitioner {
 public:
  Partitioner(const base::PartitionProblem& problem, core::Workspace& workspace)
      : problem_(problem), cursors_(workspace.Reserve<std::int32_t>(problem.experts)) {}

  void Run(const core::Context& context, const base::PartitionProblem::Data& data) const;

 private:
  base::PartitionProblem problem_;
  core::Workspace::Part<std::int32_t> cursors_;
};

class Permuter {
 public:
  Permuter(const base::PermuteProblem& problem, core::Workspace& workspace)
      : problem_(problem), partitioner_({problem.slots(), problem.experts}, workspace) {}

  void Run(const core::Context& context, const base::PermuteProblem::Data& data) const;

 private:
  base::PermuteProblem problem_;
  Partitioner partitioner_;
};

class Combiner {
 public:
  Combiner(const base::CombineProblem& problem, core::Workspace& /*workspace*/)
      : problem_(problem) {}

  void Run(const core::Context& context, const base::CombineProblem::Data& data) const;

 private:
  base::CombineProblem problem_;
};

// Throws for the first bad id of `slots`.
void CheckIds(const core::Context& context, const base::SlotIds& ids, std::int64_t slots);

}  // namespace infini::ops::inline triops_abi::cpu
