#pragma once

#include <concepts>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::lowering {

// An engine over a `SortProblem` with at least one row of at least one element. Its constructor
// picks the algorithm and reserves scratch memory. Elements compare as `math::Order` says.
template <class Engine, class... Attributes>
concept SortProblemEngine =
    std::copy_constructible<Engine> &&
    std::constructible_from<Engine, const base::SortProblem&, core::Workspace&, Attributes...> &&
    requires(const Engine engine, const core::Context& context,
             const base::SortProblem::Data& data) { engine.Run(context, data); };

// `Sorter(problem, workspace)` writes each row in stable order, and the index of each element.
// `values` may be null or the input itself; `indices` is always wanted. Beyond
// `kFixedSortWorkspace`, it reserves at most two keys and two 8-byte indices for each element.
template <class Engine>
concept SorterEngine = SortProblemEngine<Engine>;

}  // namespace infini::ops::inline triops_abi::lowering
