#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/search/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::SearchEngines` for both.
class Searcher {
 public:
  Searcher(const base::SearchProblem& problem, core::Workspace& /*workspace*/)
      : problem_(problem) {}

  void Run(const core::Context& context, const base::SearchProblem::Data& data) const;

 private:
  base::SearchProblem problem_;
};

class Membership {
 public:
  Membership(const base::MembershipProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MembershipProblem::Data& data) const;

 private:
  base::MembershipProblem problem_;
  std::int64_t set_bytes_;
  core::Workspace::Part<char> set_;
};

}  // namespace infini::ops::inline triops_abi::cpu
