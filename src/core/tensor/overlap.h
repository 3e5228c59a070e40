#pragma once

#include <cstdint>

#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// The bytes that a tensor reaches, relative to its pointer: from `begin` up to `end`.
struct Extent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
Extent ExtentOf(const Tensor& tensor);

// False only if every element has an address of its own.
bool MayOverlapItself(const Tensor& tensor);

// False only if the two share no byte. It gives up, with true, on a search that takes too long.
bool MayOverlap(const Tensor& a, const Tensor& b);

// Whether the two have the same bytes at every position.
bool IsSameView(const Tensor& a, const Tensor& b);

}  // namespace infini::ops::inline triops_abi::core
