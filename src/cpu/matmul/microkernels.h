#pragma once

#include "ops/matmul/matmul_layout.h"

namespace infini::ops::inline triops_abi::cpu::matmul {

using base::kA, base::kAddend, base::kB, base::kOut;
using base::kBatch, base::kK, base::kM, base::kN;

inline constexpr int kRegisterTileRows = 4;
inline constexpr int kSkinnyTileRows = 4;

// Computes a product on one thread. Its dtype is a `base::SumType`, and `out` and the addend are
// contiguous along N.
using Microkernel = void (*)(const base::MatmulLayout& layout, const base::MatmulData& data);

// The register-tile GEMM, for a `b` that is contiguous along N.
Microkernel GemmKernel(DataType dtype);

// GEMV by dot products, for factors that are both contiguous along K.
Microkernel GemvKernel(DataType dtype);

// The skinny GEMM, for one matrix whose factors are both contiguous along K. Only `b` has the float
// `dtype`, and the others its `base::SumType`.
Microkernel SkinnyKernel(DataType dtype);

}  // namespace infini::ops::inline triops_abi::cpu::matmul
