#pragma once

#include <concepts>
#include <cstdint>

#include "ops/select/quantile_spec.h"
#include "ops/sort/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// `TopK(problem, workspace, k)` writes the first k >= 1 elements of each row's stable sort, and
// their indices. Its workspace is bounded: see `kTopkWorkspaceDivisor`.
template <class Engine>
concept TopKEngine = SortProblemEngine<Engine, std::int64_t>;

// `Kth(problem, workspace, rank, nans)` writes the first element of each row that equals the one at
// `rank`, counted from 0, in ascending order. Its `indices` may be null. `NanPolicy::kIgnore` is
// only for floats, and for the `rank` of the median.
template <class Engine>
concept KthEngine = SortProblemEngine<Engine, std::int64_t, base::NanPolicy>;

// `Quantiles(problem, workspace, spec)` writes the quantiles of rows of float32 or float64. It has
// no indices: in their place, a call passes the address of its `base::Fractions`. On a GPU, a
// `q` outside [0, 1] gives NaN and a fault; on the host the caller has checked it. Where
// `PrefersSorted(length, count)`, the caller sorts the rows first.
template <class Engine>
concept QuantilesEngine = SortProblemEngine<Engine, base::QuantileSpec> &&
                          requires(std::int64_t length, std::int64_t count) {
                            { Engine::PrefersSorted(length, count) } -> std::same_as<bool>;
                          };

// `Mode(problem, workspace)` writes the first element of each row that equals the smallest of its
// most frequent values, and its index. A NaN is the result only of a row of NaNs.
template <class Engine>
concept ModeEngine = SortProblemEngine<Engine>;

}  // namespace infini::ops::inline triops_abi::lowering
