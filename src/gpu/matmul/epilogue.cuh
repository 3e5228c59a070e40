#pragma once

#include "math/convert.h"
#include "math/sums.h"
#include "ops/matmul/matmul_layout.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

// Returns alpha sum + beta addend, rounded once to `T`.
template <class T>
__device__ __forceinline__ T Epilogue(const base::MatmulData& data, math::SumOf<T> sum,
                                      bool has_addend, const T* addend) {
  using Sum = math::SumOf<T>;
  sum *= math::FromBits<Sum>(data.alpha);
  if (has_addend) sum += math::FromBits<Sum>(data.beta) * math::Widen<Halves>(*addend);
  return math::Convert<T, Halves>(sum);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
