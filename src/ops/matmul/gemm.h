#pragma once

#include <cstdint>

#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base {

// c = alpha a b + beta c for a batch, as a BLAS library takes it: by columns, and in 32 bits.
struct Gemm {
  struct Matrix {
    void* data;
    bool is_transposed;  // Never `c`.
    int pitch;
    std::int64_t batch_stride;
  };

  DataType dtype;
  int batch, m, n, k;
  double alpha, beta;
  Matrix a, b, c;
};

}  // namespace infini::ops::inline triops_abi::base
