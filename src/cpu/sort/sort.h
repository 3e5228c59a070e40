#pragma once

#include <cstdint>

#include "cpu/runtime/team.h"
#include "cpu/sort/items.h"
#include "cpu/sort/rows.h"

namespace infini::ops::inline triops_abi::cpu {

// The fewest elements that are worth a thread of a sort.
inline constexpr std::int64_t kSortGrain = 8192;

// Room for twice the row's length of items, and then for its elements.
inline std::int64_t SortRowBytes(const base::SortProblem& ranking) {
  return ranking.rows.length *
         static_cast<std::int64_t>(2 * sizeof(Item) + ElementSize(ranking.dtype));
}

// Writes the first `count` of the sorted row. `items` holds twice the row's length.
void SortRow(const Team& team, const Row& row, std::int64_t count, const Results& results,
             Item* items);

// Writes, in order, the elements with these keys and indices, which ascend among equal keys.
// `items` holds twice their number.
template <class Key>
void SortListed(const Row& row, const Key* keys, const Key* indices, std::int64_t count,
                const Results& results, Item* items);

}  // namespace infini::ops::inline triops_abi::cpu
