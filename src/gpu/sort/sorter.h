#pragma once

#include <functional>
#include <utility>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// An algorithm that has been planned for one problem. Calling it launches the kernels.
using SortMethod = std::function<void(const core::Context&, const base::SortProblem::Data&)>;

// The base of the engines of sorting and selection, whose constructors choose the method.
class PlannedSort {
 public:
  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    method_(context, data);
  }

 protected:
  explicit PlannedSort(SortMethod method) : method_(std::move(method)) {}

 private:
  SortMethod method_;
};

// See ops/sort/engine.h.
struct Sorter : PlannedSort {
  Sorter(const base::SortProblem& problem, core::Workspace& workspace);
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
