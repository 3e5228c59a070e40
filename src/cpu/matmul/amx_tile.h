#pragma once

// How the operands of AMX lie in memory. Only x86-64 may include this.

#include <immintrin.h>

#include <cstdint>

#include "cpu/matmul/amx.h"

// Highway has no tile registers, so this code is written in intrinsics.
#define TRIOPS_AMX gnu::target("avx512f,avx512bw,avx512vl,bmi2,amx-tile,amx-bf16")

namespace infini::ops::inline triops_abi::cpu::matmul::amx {

using Count = std::int64_t;
using Half = std::uint16_t;

// The contents of a tile register: 16 x 16 words, each a float or two halves that follow along K.
struct Tile {
  __m512i lines[kTileSide];
};

// Where the tiles of 32 columns of `b` are, in place or packed. The distances are in bytes.
struct Panel {
  const char* data;
  Count line_pitch, step_pitch, group_pitch;
  Count groups;  // Of 16 columns: 1 or 2.

  // The 32 halves of a column at one step along K.
  const char* Line(Count column, Count step) const {
    return data + column / kTileSide * group_pitch + column % kTileSide * line_pitch +
           step * step_pitch;
  }
};

}  // namespace infini::ops::inline triops_abi::cpu::matmul::amx
