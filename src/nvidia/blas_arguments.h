#pragma once

// What the calls of cuBLAS and cuBLASLt share.

#include <cstddef>
#include <cstdint>

#include "blas.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::nvidia::cublas {

// The workspace that cuBLAS recommends on Hopper and later, and the alignment that it needs.
inline constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
inline constexpr std::size_t kWorkspaceAlignment = 256;

inline cudaDataType_t TypeOf(DataType dtype) {
  if (dtype == DataType::kFloat16) return CUDA_R_16F;
  if (dtype == DataType::kBFloat16) return CUDA_R_16BF;
  if (dtype == DataType::kFloat32) return CUDA_R_32F;
  if (dtype == DataType::kFloat64) return CUDA_R_64F;
  throw Error("matmul: the BLAS library does not take this dtype");
}

inline cublasOperation_t OperationOf(const base::Gemm::Matrix& matrix) {
  return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

inline void* AlignWorkspace(void* workspace) {
  return static_cast<char*>(workspace) +
         (0 - reinterpret_cast<std::uintptr_t>(workspace)) % kWorkspaceAlignment;
}

}  // namespace infini::ops::inline triops_abi::nvidia::cublas
