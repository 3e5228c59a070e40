#pragma once

#include <array>
#include <cstdint>

#include "cpu/matmul/microkernels.h"

namespace infini::ops::inline triops_abi::cpu::matmul {

// Indexed by `MatmulAxis`.
using Extents = std::array<std::int64_t, 4>;

// Whether a product runs faster as its transpose.
bool IsBetterTransposed(const base::MatmulLayout& layout);

// How a product is cut into tasks, and which method multiplies their tiles.
struct Tiling {
  enum class Method { kRegisterTile, kGemv, kSkinny, kAmx, kOpenBlas };

  explicit Tiling(const base::MatmulLayout& layout);

  // The tile for a call. OpenBLAS, AMX and the skinny GEMM pack or stage anew for each tile, so
  // theirs are as large as the number of threads allows.
  Extents TileFor(const base::MatmulLayout& layout, std::int64_t threads) const;

  Method method;
  // By operand: whether its tiles pass through scratch memory, for their dtype or their strides.
  std::array<bool, 4> is_staged;
  Extents largest;
  // Split-K. It depends on the layout alone, so the number of threads does not change these sums.
  std::int64_t splits, k_per_split;
  std::int64_t useful_threads;
};

}  // namespace infini::ops::inline triops_abi::cpu::matmul
