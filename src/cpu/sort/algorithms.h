#pragma once

#include <cstdint>
#include <memory>

#include "cpu/sort/sorter.h"

namespace infini::ops::inline triops_abi::cpu {

// What to write for each row.
struct RowQuery {
  enum class Kind { kSortedPrefix, kKth, kMode };

  Kind kind;
  std::int64_t count = 1;  // How many elements.
  std::int64_t rank = 0;   // For `kKth`, as is `nans`.
  base::NanPolicy nans = base::NanPolicy::kRankLast;
  std::int64_t budget = INT64_MAX;  // A plan takes fewer threads rather than more bytes than this.
};

// The first `count` of each sorted row, within the workspace bound of `topk` or else of a sort.
RowQuery PrefixQuery(const base::SortProblem& problem, std::int64_t count, bool is_bounded_topk);

using MethodPlanner = std::shared_ptr<SortMethod>(const base::SortProblem& problem,
                                                  const RowQuery& query,
                                                  core::Workspace& workspace);

// The functions of network_sort.cc, which answers any query, and of radix_sort.cc, for prefixes.
MethodPlanner PlanNetworkSort, PlanRadixSort;

// Plans a sorting network for enough rows of up to `max_length`, and else calls `otherwise`.
std::shared_ptr<SortMethod> PlanNetworkOr(MethodPlanner& otherwise, std::int64_t max_length,
                                          const base::SortProblem& problem, const RowQuery& query,
                                          core::Workspace& workspace);

}  // namespace infini::ops::inline triops_abi::cpu
