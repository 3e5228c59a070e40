#pragma once

#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// The place of an element in a tile of shared memory. Within each 128 bytes of a row, the packs are
// permuted by an XOR with the row's number, so a column of eight rows is in eight groups of banks.
// Padding the rows would do that too, but copies to rows that are not aligned to 128 bytes are
// slow.
template <class T, int kWidth>
struct Swizzle {
  static constexpr unsigned kPack = kPackBytes / sizeof(T);
  static constexpr unsigned kSpan = 8 * kPack;

  static constexpr unsigned At(unsigned row, unsigned column) {
    return row * kWidth + (column ^ (row % 8 * kPack));
  }

  // `At(row + rows, column + columns)` from `at`, which is `At(row, column)`. `rows` must be a
  // multiple of 8, and `columns` may share no bit with `column`. If both are constants, this is
  // mostly the immediate offset of an instruction.
  static constexpr unsigned Beyond(unsigned at, unsigned rows, unsigned columns) {
    return (at ^ (columns % kSpan)) + (rows * kWidth + columns / kSpan * kSpan);
  }
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
