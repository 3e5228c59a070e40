#pragma once

#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::cpu {

// Throws for the first index that is out of range.
void CheckBounds(const char* op, const base::IndexedLayout& layout, const void* index);

// Calls `visitor` with `index` as a pointer to its own type. Validation admits only int32 and
// int64, unless there are no indices.
template <class Visitor>
void VisitIndex(const base::IndexedLayout& layout, const void* index, const Visitor& visitor) {
  if (layout.index_type == DataType::kInt64)
    return visitor(static_cast<const std::int64_t*>(index));
  visitor(static_cast<const std::int32_t*>(index));
}

}  // namespace infini::ops::inline triops_abi::cpu
