#pragma once

// Copies between strided memory and a dense buffer in the cache.

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace infini::ops::inline triops_abi::cpu {

// Copies `count` elements between two strided arrays.
template <class Word>
void CopyStrided(Word* to, std::int64_t to_stride, const Word* from, std::int64_t from_stride,
                 std::int64_t count) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

// A `memcpy` that copies short rows inline, where the call would cost more than the copy. It moves
// pieces of a fixed size, and the last one overlaps the one before.
[[gnu::always_inline]] inline void CopyRow(void* to, const void* from, std::size_t bytes) {
  const auto copy = [=](std::size_t at, std::size_t size) {
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, size);
  };
  const auto in_pieces = [=](std::size_t size) {
    for (std::size_t at = 0; at < bytes - size; at += size) copy(at, size);
    copy(bytes - size, size);
  };
  if (bytes >= 128) return copy(0, bytes);
  if (bytes >= 16) return in_pieces(16);
  const auto ends = [=](std::size_t size) {
    copy(0, size);
    copy(bytes - size, size);
  };
  bytes >= 8 ? ends(8) : bytes >= 4 ? ends(4) : bytes >= 2 ? ends(2) : copy(0, bytes);
}

// A tile of one operand. Strides are in elements.
struct Block {
  std::int64_t columns;
  std::int64_t rows;
  std::int64_t column_stride;
  std::int64_t row_stride;

  bool IsDense() const {
    return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride == columns);
  }
  // Whether a loop can read it in place: as a whole, or row by row if rows have `long_row`
  // elements.
  bool IsUsable(std::int64_t long_row) const {
    return columns >= long_row ? column_stride == 1 : IsDense();
  }
  friend bool operator==(const Block&, const Block&) = default;
};

// Copies a block to or from a row-major buffer whose rows are `pitch` elements apart. Without a
// `pitch`, the buffer is dense.
void PackBlock(void* dense, std::int64_t pitch, const void* from, const Block& block,
               std::size_t element_size);
void UnpackBlock(void* to, const void* dense, std::int64_t pitch, const Block& block,
                 std::size_t element_size);
inline void PackBlock(void* dense, const void* from, const Block& block, std::size_t element_size) {
  PackBlock(dense, block.columns, from, block, element_size);
}
inline void UnpackBlock(void* to, const void* dense, const Block& block, std::size_t element_size) {
  UnpackBlock(to, dense, block.columns, block, element_size);
}

}  // namespace infini::ops::inline triops_abi::cpu
