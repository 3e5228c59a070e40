// Chooses the sorting algorithm for a shape.

#include <algorithm>
#include <typeinfo>

#include "core/dispatch/plan_log.h"
#include "cpu/sort/algorithms.h"
#include "cpu/sort/sorter.h"
#include "cpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::cpu {

RowQuery PrefixQuery(const base::SortProblem& problem, std::int64_t count, bool is_bounded_topk) {
  const auto size = static_cast<double>(ElementSize(problem.dtype));
  const double per_element =
      is_bounded_topk ? size / base::kTopkWorkspaceDivisor : 2 * (size + sizeof(std::int64_t));
  const double bytes =
      static_cast<double>(problem.rows.count() * problem.rows.length) * per_element;
  constexpr double kMaxBytes = 0x1p60;  // A broadcast input can be of any size.
  return {
      .kind = RowQuery::Kind::kSortedPrefix,
      .count = count,
      .budget = static_cast<std::int64_t>(std::min(bytes, kMaxBytes)) + base::kFixedSortWorkspace};
}

std::shared_ptr<SortMethod> PlanNetworkOr(MethodPlanner& otherwise, std::int64_t max_length,
                                          const base::SortProblem& problem, const RowQuery& query,
                                          core::Workspace& workspace) {
  const bool takes_network =
      problem.rows.length <= max_length && problem.rows.count() >= sort_tuning::kMinNetworkRows;
  auto method = (takes_network ? PlanNetworkSort : otherwise)(problem, query, workspace);
  const SortMethod& chosen = *method;
  core::Notes::Add(typeid(chosen).name());
  return method;
}

Sorter::Sorter(const base::SortProblem& problem, core::Workspace& workspace)
    : PlannedSort(PlanNetworkOr(PlanRadixSort, sort_tuning::kMaxNetworkLength, problem,
                                PrefixQuery(problem, problem.rows.length, false), workspace)) {}

}  // namespace infini::ops::inline triops_abi::cpu
