#pragma once

#include <cstdint>
#include <span>

#include "cpu/sort/algorithms.h"
#include "cpu/sort/batcher_network.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// The most lanes that a vector has here: 32-bit keys with AVX-512.
inline constexpr std::int64_t kMaxLanes = 16;

// A batch of `width` rows, transposed to [position][row]. `width` is a multiple of the chosen
// instruction set's 32-bit lanes.
struct NetworkBatch {
  std::int64_t width;
  const void* input;
  // Each of these has 8 bytes for each input element, and is aligned to a cache line. All three
  // serve as scratch, and the results end up in `values` and `indices`, as [position][row] too.
  void* values;
  void* indices;
  void* spare;
};

// Answers `query` for each row. `network` must sort as long a prefix as the answer depends on.
void SortBatch(const base::SortProblem& problem, const RowQuery& query,
               std::span<const Comparator> network, const NetworkBatch& batch);

}  // namespace infini::ops::inline triops_abi::cpu
