#pragma once

// Wrappers that adapt a problem's layout to an algorithm. They copy through the workspace with the
// map engine, whose tiled transpose keeps every access coalesced.

#include <cstddef>
#include <functional>
#include <optional>

#include "gpu/sort/algorithms.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Returns `rows`, but with those of `operand` contiguous and one after the other.
base::RowLayout WithDenseRows(const base::RowLayout& rows, std::size_t operand);

using MethodPlanner = std::function<SortMethod(const SortProblem& problem)>;

// Runs what `make` plans, after transposing the input if its rows are interleaved in memory.
SortMethod WithTransposedInput(const SortProblem& problem, core::Workspace& workspace,
                               const MethodPlanner& make);

// Runs what `make` plans on slabs of up to `max_rows` rows in turn, which bounds the workspace. All
// slabs have one shape, so the last may repeat rows of the one before, unless a slab is one row.
SortMethod InSlabs(const SortProblem& problem, std::int64_t max_rows, const MethodPlanner& make);

// Runs the sort that `make` plans for steps of 1, and copies each operand that has another step.
// With `proceed`, the copies write nothing while that word is 0.
SortMethod WithUnitSteps(const SortProblem& problem, core::Workspace& workspace,
                         const MethodPlanner& make,
                         std::optional<ProceedFlag> proceed = std::nullopt);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
