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

using base::NanPolicy;
using base::SortProblem;
using Data = SortProblem::Data;

// All that was planned for a call.
using SortMethod = std::function<void(const core::Context& context, const Data& data)>;

// The element of a sorted row that is wanted.
struct RankQuery {
  std::int64_t rank;
  NanPolicy nans;
};

// Whether the input or the indices have their neighbours in memory in different rows.
inline bool IsColumnar(const SortProblem& problem) {
  return problem.rows.IsAcrossRows(SortProblem::kInput) ||
         problem.rows.IsAcrossRows(SortProblem::kIndices);
}

// bitonic_sort.cu. The sorts write the first `count` of each row.
inline constexpr std::int64_t kMaxBitonicLength = 256;
SortMethod PlanBitonicSort(const SortProblem& problem, std::int64_t count);
SortMethod PlanBitonicKth(const SortProblem& problem, RankQuery query);

// block_radix_sort.cu
constexpr std::int64_t BlockRadixSortCapacity(DataType dtype) {
  return ElementSize(dtype) == 8 ? 4096 : 8192;
}
// Fewer rows side by side waste more of each sector than a transposition costs.
inline constexpr unsigned kMinColumnsPerBlock = 4;
SortMethod PlanBlockRadixSort(const SortProblem& problem, std::int64_t count);

// merge_sort.cu. All operands must have steps of 1, and the rows must fit 32-bit offsets.
inline constexpr std::int64_t kMaxMergeTile = 4096;
SortMethod PlanMergeSort(const SortProblem& problem, core::Workspace& workspace);

// onesweep.cu. All operands must have steps of 1. Unless it is in place, it heeds `proceed`.
// A count shares its word with two flags.
inline bool OnesweepCountsFit32Bits(std::int64_t length) { return core::Fits32Bits(2 * length); }
SortMethod PlanOnesweep(const SortProblem& problem, core::Workspace& workspace);

// topk_warp.cu
inline constexpr std::int64_t kMaxTopkWarpK = 8;
inline constexpr std::int64_t kMaxTopkWarpLength = 32768;
SortMethod PlanTopkWarp(const SortProblem& problem, std::int64_t k);

// topk_hierarchical.cu
inline constexpr std::int64_t kMaxHierarchicalK = 2048;
// Whether a first kernel finds the best of each group. Only that one reads columns side by side.
bool UsesGroupMax(const SortProblem& problem, std::int64_t k);
SortMethod PlanTopkHierarchical(const SortProblem& problem, core::Workspace& workspace,
                                std::int64_t k);

// topk_radix.cu
SortMethod PlanTopkRadix(const SortProblem& problem, core::Workspace& workspace, std::int64_t k);

// kth.cu
SortMethod PlanKthRadixSelect(const SortProblem& problem, core::Workspace& workspace,
                              RankQuery query);

// mode_short.cu
inline constexpr std::int64_t kMaxModeSmemKeys = 2048;
SortMethod PlanModeSmemHash(const SortProblem& problem);

// mode_long.cu
SortMethod PlanModeGlobalHash(const SortProblem& problem, core::Workspace& workspace);

// dispatch.cc: the best sort for any shape.
SortMethod SortRows(const SortProblem& problem, core::Workspace& workspace);

// About as many threads as a large GPU runs at once.
inline constexpr std::int64_t kBusyThreads = 1 << 18;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
