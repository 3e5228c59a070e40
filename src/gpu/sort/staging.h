#pragma once

// Rows that are too long for a kernel to take several side by side are transposed through the
// workspace by the map engine, which keeps every access coalesced.

#include <cstddef>
#include <functional>

#include "gpu/sort/methods.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// `rows`, with the rows of `operand` one after the other.
base::RowLayout Densified(const base::RowLayout& rows, std::size_t operand);

using MakeMethod = std::function<Method(const SortProblem& ranking)>;

// The method that `make` gives, behind a copy of the input if that lies across the rows.
Method WithInputAlongRows(const SortProblem& ranking, core::Workspace& workspace,
                          const MakeMethod& make);

// The method that `make` gives for a slab of up to `most_rows`, run on each in turn. All slabs have
// one shape, so the last may repeat rows of the one before, unless a slab is one row.
Method InSlabs(const SortProblem& ranking, std::int64_t most_rows, const MakeMethod& make);

// The sort that `make` gives, for operands whose steps are all 1.
Method WithUnitSteps(const SortProblem& ranking, core::Workspace& workspace,
                     const MakeMethod& make);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
