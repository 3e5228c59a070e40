// Chooses the selection algorithm for a shape.

#include "cpu/select/algorithms.h"
#include "cpu/select/selectors.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

MethodPlanner& TopkPlannerFor(std::int64_t length, std::int64_t k) {
  const bool filters =
      k <= select_tuning::kMaxFilteredK && k <= length / select_tuning::kMinElementsPerK;
  return filters ? PlanTopk : PlanRadixSort;
}

}  // namespace

TopK::TopK(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t k)
    : PlannedSort(PlanNetworkOr(TopkPlannerFor(problem.rows.length, k),
                                sort_tuning::kMaxNetworkLength, problem,
                                PrefixQuery(problem, k, k <= base::kMaxBoundedTopk), workspace)) {}

Kth::Kth(const base::SortProblem& problem, core::Workspace& workspace, std::int64_t rank,
         base::NanPolicy nans)
    : PlannedSort(PlanNetworkOr(PlanKth, select_tuning::kMaxKthNetworkLength, problem,
                                {.kind = RowQuery::Kind::kKth, .rank = rank, .nans = nans},
                                workspace)) {}

Quantiles::Quantiles(const base::SortProblem& problem, core::Workspace& workspace,
                     const base::QuantileSpec& spec)
    : PlannedSort(PlanQuantiles(problem, spec, workspace)) {}

bool Quantiles::PrefersSorted(std::int64_t length, std::int64_t count) {
  return length <= select_tuning::kMaxKthNetworkLength ||
         count > select_tuning::kMaxSelectedQuantiles;
}

Mode::Mode(const base::SortProblem& problem, core::Workspace& workspace)
    : PlannedSort(PlanNetworkOr(PlanMode, sort_tuning::kMaxNetworkLength, problem,
                                {.kind = RowQuery::Kind::kMode}, workspace)) {}

}  // namespace infini::ops::inline triops_abi::cpu
