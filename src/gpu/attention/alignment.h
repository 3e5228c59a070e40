#pragma once

#include <cstdint>

#include "gpu/tuning.h"
#include "ops/attention/problems.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// Whether each head of a tensor is contiguous, and starts at a multiple of `pack` elements.
inline bool IsPacked(const void* data, DataType dtype, const base::attention::PagedStrides& strides,
                     std::int64_t pack) {
  const std::size_t bytes = static_cast<std::size_t>(pack) * ElementSize(dtype);
  return reinterpret_cast<std::uintptr_t>(data) % bytes == 0 && strides.element == 1 &&
         strides.head % pack == 0 && strides.token % pack == 0 && strides.page % pack == 0;
}

// The elements of the widest load.
inline std::int64_t PackOf(DataType dtype) {
  return kPackBytes / static_cast<std::int64_t>(ElementSize(dtype));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
