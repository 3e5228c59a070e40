#pragma once

// The GPU's engines of the moe family. See `lowering::MoeEngines`.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "math/divider.h"
#include "ops/moe/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The scratch memory of a warp of `RouteInMemory`.
struct RouterScratch {
  std::int64_t padded_experts;
  std::int64_t list_size;  // The most candidates or groups, with their padding.
  std::int64_t bytes;
};

class ExpertRouter {
 public:
  ExpertRouter(const base::RoutingProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::RoutingProblem::Data& data) const;

 private:
  base::RoutingProblem problem_;
  int lane_experts_;  // Those that a lane keeps in registers, or 0.
  RouterScratch scratch_;
  std::int64_t workspace_tokens_ = 0;  // Those that the workspace holds, if it is needed.
  core::Workspace::Part<char> workspace_;
};

// How the blocks of a partition divide the slots: into a tile for each.
struct PartitionTiling {
  unsigned tiles;
  unsigned threads;
  unsigned steps;  // The slots of each thread.
  math::Divider<unsigned> by_block_size;
};

class Partitioner {
 public:
  Partitioner(const base::PartitionProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::PartitionProblem::Data& data) const;

 private:
  base::PartitionProblem problem_;
  PartitionTiling tiling_;
  std::int64_t counting_blocks_ = 0;  // With 0, one block does everything.
  core::Workspace::Part<unsigned> histograms_;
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

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
