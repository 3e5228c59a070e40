#pragma once

#include <cstdint>

#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base {

// The arguments of a strided batched GEMM, c = alpha a b + beta c, as BLAS takes them: matrices are
// column-major, and sizes have 32 bits.
struct Gemm {
  struct Matrix {
    void* data;
    bool is_transposed;  // Never set for `c`.
    int pitch;
    std::int64_t batch_stride;
  };

  DataType dtype;    // That of `a` and `b`.
  DataType c_dtype;  // The same, or float32 if that is a half type.
  int batch, m, n, k;
  double alpha, beta;
  Matrix a, b, c;
};

}  // namespace infini::ops::inline triops_abi::base
