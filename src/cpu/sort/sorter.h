#pragma once

#include <memory>
#include <utility>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// An algorithm that has been planned for one problem.
class SortMethod {
 public:
  virtual ~SortMethod() = default;
  virtual void Run(const core::Context& context, const base::SortProblem::Data& data) const = 0;
};

// The base of the engines of sorting and selection, whose constructors choose the method.
class PlannedSort {
 public:
  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    method_->Run(context, data);
  }

 protected:
  explicit PlannedSort(std::shared_ptr<const SortMethod> method) : method_(std::move(method)) {}

 private:
  std::shared_ptr<const SortMethod> method_;
};

// See ops/sort/engine.h.
struct Sorter : PlannedSort {
  Sorter(const base::SortProblem& problem, core::Workspace& workspace);
};

}  // namespace infini::ops::inline triops_abi::cpu
