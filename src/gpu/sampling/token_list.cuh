#pragma once

#include <cstdint>

#include "gpu/sampling/kernels.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// Some columns of one row of `bias_tokens` or `history`.
struct TokenList {
  __device__ TokenList(const base::StridedRows& list, std::int64_t row, std::int32_t width)
      : stride(list.column_stride), end(width), is_wide(list.dtype == DataType::kInt64) {
    data = static_cast<const char*>(list.data) + row * list.row_stride * (is_wide ? 8 : 4);
  }

  __device__ bool IsEmpty() const { return begin >= end; }

  // Calls `visit(column, entry)` for the share of one of `threads`. Beyond the end, the entry is
  // -1, as for padding. All the threads make the same number of calls.
  template <int kBatch, class Visit>
  __device__ __forceinline__ void ForEach(unsigned thread, unsigned threads,
                                          const Visit& visit) const {
    const auto step = static_cast<std::int32_t>(threads);
#pragma unroll 1
    for (std::int32_t first = begin; first < end; first += kBatch * step) {
      const auto column = first + static_cast<std::int32_t>(thread);
      std::int64_t entries[kBatch];
      is_wide ? Load<std::int64_t>(column, step, entries)
              : Load<std::int32_t>(column, step, entries);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) visit(column + i * step, entries[i]);
    }
  }

  const void* data;
  std::int64_t stride;
  std::int32_t begin = 0;
  std::int32_t end;
  bool is_wide;

 private:
  template <class T, int kBatch>
  __device__ __forceinline__ void Load(std::int32_t column, std::int32_t step,
                                       std::int64_t (&entries)[kBatch]) const {
    const T* from = static_cast<const T*>(data) + column * stride;
#pragma unroll
    for (int i = 0; i < kBatch; ++i, from += step * stride)
      entries[i] = column + i * step < end ? *from : -1;
  }
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
