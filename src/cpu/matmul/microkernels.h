#pragma once

#include "ops/matmul/matmul_layout.h"

namespace infini::ops::inline triops_abi::cpu::matmul {

using base::kAddend, base::kA, base::kOut, base::kB;
using base::kBatch, base::kN, base::kK, base::kM;

inline constexpr int kRegisterTileRows = 4;

// A product on one thread. Its dtype is a `base::SumType`, and the rows of `out` and of the addend
// are dense.
using Microkernel = void (*)(const base::MatmulLayout& layout, const base::MatmulData& data);

// For a `b` with dense rows, to whose vectors it broadcasts the elements of `a`.
Microkernel GemmKernel(DataType dtype);

// For factors that are both dense along the depth.
Microkernel GemvKernel(DataType dtype);

}  // namespace infini::ops::inline triops_abi::cpu::matmul
