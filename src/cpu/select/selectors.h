#pragma once

// The engines of selection: see ops/select/engine.h.

#include <cstdint>

#include "cpu/sort/sorter.h"

namespace infini::ops::inline triops_abi::cpu {

struct TopK : PlannedSort {
  TopK(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t k);
};

struct Kth : PlannedSort {
  Kth(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t rank,
      base::NanPolicy nans);
};

struct Mode : PlannedSort {
  Mode(const base::SortProblem& problem, core::Workspace& workspace);
};

}  // namespace infini::ops::inline triops_abi::cpu
