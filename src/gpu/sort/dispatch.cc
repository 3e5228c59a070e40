// Chooses the sorting algorithm for a shape.

#include "gpu/sort/algorithms.h"
#include "gpu/sort/sorter.h"
#include "gpu/sort/staging.h"
#include "gpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using namespace sort_tuning;

bool PrefersMergeSort(const SortProblem& problem) {
  const base::RowLayout& rows = problem.rows;
  const std::size_t size = ElementSize(problem.dtype);
  const std::int64_t elements = rows.count() * rows.length;
  // Even the byte offsets of the widest keys fit 32 bits, which leaves room for padded tiles.
  if (!core::Fits32Bits(elements * std::int64_t{sizeof(std::uint64_t)})) return false;
  const bool is_small = elements <= SmallSortElements();
  // Tiles of 8-byte keys and a staged copy of the indices would exceed the workspace's bound.
  if (!is_small && size == sizeof(std::uint64_t) && rows.steps[SortProblem::kIndices] != 1)
    return false;
  return rows.length <= MaxMergeTiles(size, is_small) * kMaxMergeTile;
}

SortMethod ChooseSort(const SortProblem& problem, core::Workspace& workspace) {
  const std::int64_t length = problem.rows.length;
  const std::int64_t capacity = BlockRadixSortCapacity(problem.dtype);
  if (length <= kMaxBitonicLength) return PlanBitonicSort(problem, length);
  if (length <= (IsColumnar(problem) ? capacity / kMinColumnsPerBlock : capacity))
    return PlanBlockRadixSort(problem, length);
  const auto staged = [&](const SortProblem& slab) {
    return WithUnitSteps(slab, workspace, [&](const SortProblem& dense) {
      if (length <= capacity) return PlanBlockRadixSort(dense, length);
      return PrefersMergeSort(slab) ? PlanMergeSort(dense, workspace)
                                    : PlanOnesweep(dense, workspace);
    });
  };
  // Rows that need 64-bit counts take more workspace, and each fills the GPU: sort one at a time.
  return OnesweepCountsFit32Bits(length) ? staged(problem) : InSlabs(problem, 1, staged);
}

}  // namespace

Sorter::Sorter(const SortProblem& problem, core::Workspace& workspace)
    : PlannedSort(ChooseSort(problem, workspace)) {}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
