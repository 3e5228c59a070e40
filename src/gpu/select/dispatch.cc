// Chooses the selection algorithm for a shape.

#include "core/dispatch/small_call.h"
#include "gpu/select/algorithms.h"
#include "gpu/select/selectors.h"
#include "gpu/select/tuning.h"
#include "gpu/sort/staging.h"
#include "gpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace select_tuning;

// Whether sorting whole rows in a block is the quickest way to their first `k`.
bool PrefersBlockSort(const SortProblem& problem, std::int64_t k) {
  const std::int64_t length = problem.rows.length;
  const std::int64_t capacity = BlockRadixSortCapacity(problem.dtype);
  if (length <= kMaxAlwaysSortedLength) return true;
  if (!IsColumnar(problem)) {
    const bool is_short = length <= kMaxShortRowLength;
    return length <= capacity && k * (is_short ? kShortRowSortDivisor : kSortDivisor) > length;
  }
  // A block must hold at least two columns.
  const bool is_coalesced = length <= capacity / sort_tuning::kMinColumnsPerBlock;
  return length <= capacity / 2 && k * (is_coalesced ? kColumnSortDivisor : kSortDivisor) > length;
}

// How many columns can be transposed at a time, within the workspace's bound and 32-bit offsets.
std::int64_t RowsPerSlab(const SortProblem& problem) {
  const std::int64_t length = problem.rows.length;
  const std::int64_t row_bytes = length * static_cast<std::int64_t>(ElementSize(problem.dtype));
  std::int64_t rows =
      problem.rows.count() / base::kTopkWorkspaceDivisor + base::kFixedSortWorkspace / row_bytes;
  while (rows > 1 && !core::Fits32Bits(rows * length)) rows /= 2;
  return rows;
}

SortMethod ChooseTopk(const SortProblem& problem, core::Workspace& workspace, std::int64_t k) {
  const std::int64_t length = problem.rows.length;
  const bool has_many_columns = IsColumnar(problem) && problem.rows.count() >= MinWarpColumns();
  if (k <= kMaxTopkWarpK && length <= (has_many_columns ? kMaxTopkWarpLength : kMaxWarpRowLength))
    return PlanTopkWarp(problem, k);
  if (length <= kMaxBitonicLength) return PlanBitonicSort(problem, k);
  if (PrefersBlockSort(problem, k)) return PlanBlockRadixSort(problem, k);
  if (k > kMaxHierarchicalK) {
    return WithTransposedInput(problem, workspace, [&](const SortProblem& dense) {
      return length <= BlockRadixSortCapacity(problem.dtype) && k * kSortDivisor > length
                 ? PlanBlockRadixSort(dense, k)
                 : PlanTopkRadix(dense, workspace, k);
    });
  }
  const MethodPlanner hierarchical = [&](const SortProblem& rows) {
    return PlanTopkHierarchical(rows, workspace, k);
  };
  if (!problem.rows.IsColumnar(SortProblem::kInput) || problem.rows.count() <= kMaxStridedColumns ||
      UsesGroupMax(problem, k))
    return hierarchical(problem);
  return InSlabs(problem, RowsPerSlab(problem), [&](const SortProblem& slab) {
    return WithTransposedInput(slab, workspace, hierarchical);
  });
}

SortMethod ChooseKth(const SortProblem& problem, core::Workspace& workspace, RankQuery query) {
  const std::int64_t length = problem.rows.length;
  if (length >= MinSmallKthLength(ElementSize(problem.dtype)) && length <= kMaxSmallKthLength &&
      core::IsSmallCall(problem.rows.count() * length, kSmallKthWeight))
    return PlanKthRadixSelect(problem, workspace, query);
  if (length <= kMaxBitonicLength) return PlanBitonicKth(problem, query);
  return WithTransposedInput(problem, workspace, [&](const SortProblem& dense) {
    return PlanKthRadixSelect(dense, workspace, query);
  });
}

SortMethod ChooseQuantiles(const SortProblem& problem, core::Workspace& workspace,
                           const base::QuantileSpec& spec) {
  const MethodPlanner plan = [&](const SortProblem& rows) {
    return PlanQuantiles(rows, workspace, spec);
  };
  return spec.is_sorted ? plan(problem) : WithTransposedInput(problem, workspace, plan);
}

SortMethod ChooseMode(const SortProblem& problem, core::Workspace& workspace) {
  const std::int64_t length = problem.rows.length;
  if (length <= kMaxModeSmemKeys / kMinModeColumnsPerBlock) return PlanModeSmemHash(problem);
  return WithTransposedInput(problem, workspace, [&](const SortProblem& dense) {
    return length <= kMaxModeSmemKeys ? PlanModeSmemHash(dense)
                                      : PlanModeGlobalHash(dense, workspace);
  });
}

}  // namespace

TopK::TopK(const SortProblem& problem, core::Workspace& workspace, std::int64_t k)
    : PlannedSort(ChooseTopk(problem, workspace, k)) {}

Kth::Kth(const SortProblem& problem, core::Workspace& workspace, std::int64_t rank, NanPolicy nans)
    : PlannedSort(ChooseKth(problem, workspace, {rank, nans})) {}

Quantiles::Quantiles(const SortProblem& problem, core::Workspace& workspace,
                     const base::QuantileSpec& spec)
    : PlannedSort(ChooseQuantiles(problem, workspace, spec)) {}

bool Quantiles::PrefersSorted(std::int64_t length, std::int64_t count) {
  return length <= kMaxBitonicLength || count > kMaxSelectedQuantiles;
}

Mode::Mode(const SortProblem& problem, core::Workspace& workspace)
    : PlannedSort(ChooseMode(problem, workspace)) {}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
