#pragma once

#include <cstdint>

#include "ops/sort/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// `TopK(problem, workspace, k)` writes the first k >= 1 elements of each row's stable sort, and
// their indices. Its workspace is bounded: see `kTopkWorkspaceDivisor`.
template <class Engine>
concept TopKEngine = SortProblemEngine<Engine, std::int64_t>;

// `Kth(problem, workspace, rank, nans)` writes the first element of each row that equals the one at
// `rank`, counted from 0, in ascending order. Its `indices` may be null.
template <class Engine>
concept KthEngine = SortProblemEngine<Engine, std::int64_t, base::NanPolicy>;

// `Mode(problem, workspace)` writes the first element of each row that equals the smallest of its
// most frequent values, and its index. A NaN is the result only of a row of NaNs.
template <class Engine>
concept ModeEngine = SortProblemEngine<Engine>;

}  // namespace infini::ops::inline triops_abi::lowering
