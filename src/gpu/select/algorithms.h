#pragma once

// The selection algorithms, each in the file of its name, and the limits of their kernels.
// dispatch.cc chooses among them, and among the sorts for short rows.

#include <cstdint>

#include "gpu/sort/algorithms.h"
#include "ops/select/quantile_spec.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr std::int64_t kMaxTopkWarpK = 8;           // One thread's items.
inline constexpr std::int64_t kMaxTopkWarpLength = 32768;  // An item may have a 16-bit index.
SortMethod PlanTopkWarp(const SortProblem& problem, std::int64_t k);

// One block sorts the selected elements in shared memory.
inline constexpr std::int64_t kMaxHierarchicalK = 2048;
// Whether the hierarchical top-k starts by computing group maxima. Only that kernel reads columns
// coalesced.
bool UsesGroupMax(const SortProblem& problem, std::int64_t k);
SortMethod PlanTopkHierarchical(const SortProblem& problem, core::Workspace& workspace,
                                std::int64_t k);

SortMethod PlanTopkRadix(const SortProblem& problem, core::Workspace& workspace, std::int64_t k);

SortMethod PlanKthRadixSelect(const SortProblem& problem, core::Workspace& workspace,
                              RankQuery query);

SortMethod PlanQuantiles(const SortProblem& problem, core::Workspace& workspace,
                         const base::QuantileSpec& spec);

// The most keys that one block can hold. Each takes up to 20 bytes of shared memory.
inline constexpr std::int64_t kMaxModeSmemKeys = 2048;
SortMethod PlanModeSmemHash(const SortProblem& problem);

SortMethod PlanModeGlobalHash(const SortProblem& problem, core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
