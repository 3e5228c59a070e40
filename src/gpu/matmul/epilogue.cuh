#pragma once

#include <cstdint>
#include <type_traits>

#include "math/convert.h"
#include "ops/matmul/matmul_layout.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

// The type in which products of `T`, a float or an unsigned integer, are accumulated.
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>,
                                 std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>,
                                 std::conditional_t<sizeof(T) == 8, double, float>>;

// Returns alpha sum + beta addend, rounded once to `T`.
template <class T>
__device__ __forceinline__ T Epilogue(const base::MatmulData& data, SumOf<T> sum, bool has_addend,
                                      const T* addend) {
  using Sum = SumOf<T>;
  sum *= math::FromBits<Sum>(data.alpha);
  if (has_addend) sum += math::FromBits<Sum>(data.beta) * math::Widen<Halves>(*addend);
  return math::Convert<T, Halves>(sum);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
