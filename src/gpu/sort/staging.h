#pragma once

// Rows that are too long for a kernel to take several side by side are transposed through the
// workspace by the map engine, which keeps every access coalesced.

#include <cstddef>
#include <functional>

#include "gpu/sort/algorithms.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// `rows`, with the rows of `operand` one after the other.
base::RowLayout WithDenseRows(const base::RowLayout& rows, std::size_t operand);

using MethodPlanner = std::function<SortMethod(const SortProblem& problem)>;

// The method that `make` gives, behind a copy of the input if that lies across the rows.
SortMethod WithTransposedInput(const SortProblem& problem, core::Workspace& workspace,
                               const MethodPlanner& make);

// The method that `make` gives for a slab of up to `max_rows`, run on each in turn. All slabs have
// one shape, so the last may repeat rows of the one before, unless a slab is one row.
SortMethod InSlabs(const SortProblem& problem, std::int64_t max_rows, const MethodPlanner& make);

// The sort that `make` gives, for operands whose steps are all 1.
SortMethod WithUnitSteps(const SortProblem& problem, core::Workspace& workspace,
                         const MethodPlanner& make);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
