#pragma once

// Products of bfloat16 on the tile registers of Intel's Advanced Matrix Extensions. See amx.cc.

#include <cstdint>

#include "cpu/matmul/microkernels.h"

namespace infini::ops::inline triops_abi::cpu::matmul::amx {

// A tile register holds this many rows or columns of a factor, and this much of K.
inline constexpr std::int64_t kTileSide = 16;
inline constexpr std::int64_t kTileDepth = 32;

// Whether the processor has AMX, the system allows it, and TRIOPS_CPU_ISA sets no limit. The other
// functions may be called only then.
bool IsAvailable();

// Copies one matrix `a` of any strides into whole tiles. `packed` is aligned to a cache line.
void PackRows(const base::MatmulLayout& layout, const void* a, void* packed);

// A `Microkernel` for one matrix, with a K of at most `kAmxTileK`. `a` is packed, and `b` is
// bfloat16 of any strides. `out` is float32 and contiguous along M or N. An addend must be `out`.
void Multiply(const base::MatmulLayout& layout, const base::MatmulData& data);

}  // namespace infini::ops::inline triops_abi::cpu::matmul::amx
