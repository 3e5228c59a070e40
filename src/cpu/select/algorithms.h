#pragma once

#include "cpu/sort/algorithms.h"

namespace infini::ops::inline triops_abi::cpu {

// The functions of topk.cc, kth.cc and mode.cc. dispatch.cc chooses between them and the sorts.
MethodPlanner PlanTopk, PlanKth, PlanMode;

}  // namespace infini::ops::inline triops_abi::cpu
