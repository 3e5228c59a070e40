#pragma once

#include <cstdint>
#include <memory>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// One way to rank rows. operators.cc chooses among them.
class Method {
 public:
  virtual ~Method() = default;
  virtual void Run(const core::Context& context, const base::SortProblem::Data& data) const = 0;
};

// What to write for each row.
struct Goal {
  enum class Kind { kFirst, kAtRank, kCommonest };

  Kind kind;
  std::int64_t count = 1;  // Of the elements to write.
  std::int64_t rank = 0;
  base::Nans nans = base::Nans::kRankLast;
  std::int64_t budget = INT64_MAX;  // The bytes of workspace that more threads may fill.
};

using MakeMethod = std::unique_ptr<Method>(const base::SortProblem& ranking, const Goal& goal,
                                           core::Workspace& workspace);

// Each is in the file of its name.
MakeMethod MakeNetwork, MakeSort, MakeTop, MakeKth, MakeCommonest;

// The best of them for all of each row.
std::unique_ptr<Method> MakeWholeSort(const base::SortProblem& ranking, core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::cpu
