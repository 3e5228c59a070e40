#pragma once

// The ways to sort and select, each for one kind of shape and in the file that is named beside it.
// dispatch.cc chooses among them.

#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

using base::Nans;
using base::SortProblem;
using Data = SortProblem::Data;

// All that was planned for a call.
using Method = std::function<void(const core::Context& context, const Data& data)>;

// The element of a sorted row that is wanted.
struct Goal {
  std::int64_t rank;
  Nans nans;
};

// Whether the input or the indices have their neighbours in memory in different rows.
inline bool IsAcross(const SortProblem& ranking) {
  return ranking.rows.IsAcrossRows(SortProblem::kInput) ||
         ranking.rows.IsAcrossRows(SortProblem::kIndices);
}

// bitonic_sort.cu. The sorts write the first `count` of each row.
inline constexpr std::int64_t kLongestShortRow = 256;
Method SortShortRows(const SortProblem& ranking, std::int64_t count);
Method KthOfShortRows(const SortProblem& ranking, Goal goal);

// block_radix_sort.cu
constexpr std::int64_t BlockSortCapacity(DataType dtype) {
  return ElementSize(dtype) == 8 ? 4096 : 8192;
}
// Fewer rows side by side waste more of each sector than a transposition costs.
inline constexpr unsigned kRowsAcross = 4;
Method SortBlockRows(const SortProblem& ranking, std::int64_t count);

// merge_sort.cu. All operands must have steps of 1, and the rows must fit 32-bit offsets.
inline constexpr std::int64_t kMergedTile = 4096;
Method SortMergedRows(const SortProblem& ranking, core::Workspace& workspace);

// onesweep.cu. All operands must have steps of 1. Unless it is in place, it heeds `proceed`.
// A count shares its word with two flags.
inline bool HasNarrowCounts(std::int64_t length) { return core::Fits32Bits(2 * length); }
Method SortLongRows(const SortProblem& ranking, core::Workspace& workspace);

// topk_warp.cu
inline constexpr std::int64_t kFew = 8;
inline constexpr std::int64_t kLongestRowOfFew = 32768;
Method TopFew(const SortProblem& ranking, std::int64_t k);

// topk_hierarchical.cu
inline constexpr std::int64_t kMaxWinners = 2048;
// Whether a first kernel finds the best of each group. Only that one reads columns side by side.
bool PlaysGroups(const SortProblem& ranking, std::int64_t k);
Method TopByTournament(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k);

// topk_radix.cu
Method TopMany(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k);

// kth.cu
Method KthOfRows(const SortProblem& ranking, core::Workspace& workspace, Goal goal);

// mode_short.cu
inline constexpr std::int64_t kModeTile = 2048;
Method ModeOfTileRows(const SortProblem& ranking);

// mode_long.cu
Method ModeOfLongRows(const SortProblem& ranking, core::Workspace& workspace);

// dispatch.cc: the best sort for any shape.
Method SortRows(const SortProblem& ranking, core::Workspace& workspace);

// About as many threads as a large GPU runs at once.
inline constexpr std::int64_t kBusyThreads = 1 << 18;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
