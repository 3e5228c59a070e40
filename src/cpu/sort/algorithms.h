#pragma once

#include <cstdint>
#include <memory>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// One way to rank rows. operators.cc chooses among them.
class SortMethod {
 public:
  virtual ~SortMethod() = default;
  virtual void Run(const core::Context& context, const base::SortProblem::Data& data) const = 0;
};

// What to write for each row.
struct RowQuery {
  enum class Kind { kSortedPrefix, kKth, kMode };

  Kind kind;
  std::int64_t count = 1;  // Of the elements to write.
  std::int64_t rank = 0;
  base::NanPolicy nans = base::NanPolicy::kRankLast;
  std::int64_t budget = INT64_MAX;  // The bytes of workspace that more threads may fill.
};

using MethodPlanner = std::unique_ptr<SortMethod>(const base::SortProblem& problem,
                                                  const RowQuery& query,
                                                  core::Workspace& workspace);

// Each is in the file of its name.
MethodPlanner PlanNetworkSort, PlanRadixSort, PlanTopk, PlanKth, PlanMode;

// The best of them for all of each row.
std::unique_ptr<SortMethod> MakeWholeSort(const base::SortProblem& problem,
                                          core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::cpu
