#pragma once

#include <cstdint>

#include "cpu/runtime/team.h"
#include "cpu/sort/radix_kernels.h"
#include "cpu/sort/row_method.h"

namespace infini::ops::inline triops_abi::cpu {

// The scratch memory of one row: two arrays of items, and then a copy of its elements.
inline std::int64_t SortRowBytes(const base::SortProblem& problem) {
  return problem.rows.length *
         static_cast<std::int64_t>(2 * sizeof(Item) + ElementSize(problem.dtype));
}

// Writes the first `count` of the sorted row. `items` holds twice the row's length.
void SortRow(const Team& team, const RowView& row, std::int64_t count, const RowOutput& output,
             Item* items);

// Sorts the `count` elements of `row` with these keys and indices, and writes them. Among equal
// keys, the indices must ascend. `items` holds `2 * count`.
template <class Key>
void SortCandidates(const RowView& row, const Key* keys, const Key* indices, std::int64_t count,
                    const RowOutput& output, Item* items);

}  // namespace infini::ops::inline triops_abi::cpu
