#pragma once

#include "cpu/sort/algorithms.h"
#include "ops/select/quantile_spec.h"

namespace infini::ops::inline triops_abi::cpu {

// The functions of topk.cc, kth.cc and mode.cc. dispatch.cc chooses between them and the sorts.
MethodPlanner PlanTopk, PlanKth, PlanMode;

std::shared_ptr<SortMethod> PlanQuantiles(const base::SortProblem& problem,
                                          const base::QuantileSpec& spec,
                                          core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::cpu
