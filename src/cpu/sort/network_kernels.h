#pragma once

#include <cstdint>
#include <span>

#include "cpu/sort/algorithms.h"
#include "cpu/sort/batcher_network.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// The most lanes that a vector has here.
inline constexpr std::int64_t kMaxLanes = 16;

// Rows side by side, as [position][row], for a number of rows that is a multiple of `kMaxLanes`.
struct NetworkBatch {
  std::int64_t width;
  const void* input;
  // Each holds 8 bytes for each element of the input, and is aligned to a cache line. The results
  // end up in these, as [position][row] too.
  void* values;
  void* indices;
  void* spare;
};

// `network` must sort as much of a row as `query` depends on.
void SortBatch(const base::SortProblem& problem, const RowQuery& query,
               std::span<const Comparator> network, const NetworkBatch& batch);

}  // namespace infini::ops::inline triops_abi::cpu
