#pragma once

#include "ops/matmul/matmul_layout.h"

namespace infini::ops::inline triops_abi::cpu::blas {

using base::kAddend, base::kLeft, base::kOut, base::kRight;
using base::kBatch, base::kColumn, base::kDepth, base::kRow;

// A product on one thread. Its dtype is a `base::SumType`, and the rows of `out` and of the addend
// are dense.
using Loop = void (*)(const base::ProductLayout& layout, const base::ProductData& data);

// For a `b` with dense rows, to whose vectors it broadcasts the elements of `a`.
Loop StripLoop(DataType dtype);

// For factors that are both dense along the depth.
Loop DotLoop(DataType dtype);

}  // namespace infini::ops::inline triops_abi::cpu::blas
