#pragma once

// The engines of selection: see ops/select/engine.h.

#include <cstdint>

#include "gpu/sort/sorter.h"
#include "ops/select/quantile_spec.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct TopK : PlannedSort {
  TopK(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t k);
};

struct Kth : PlannedSort {
  Kth(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t rank,
      base::NanPolicy nans);
};

struct Quantiles : PlannedSort {
  Quantiles(const base::SortProblem& problem, core::Workspace& workspace,
            const base::QuantileSpec& spec);

  static bool PrefersSorted(std::int64_t length, std::int64_t count);
};

struct Mode : PlannedSort {
  Mode(const base::SortProblem& problem, core::Workspace& workspace);
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
