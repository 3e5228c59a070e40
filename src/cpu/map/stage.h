#pragma once

// Moving bytes between memory and a buffer in the cache.

#include <cstddef>
#include <cstdint>

namespace infini::ops::cpu {

inline constexpr std::int64_t kCacheLine = 64;

inline std::int64_t BytesToNextLine(const void* address) {
  return static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine);
}

// Asks for the `count` elements at `offset`, which may lie outside the tensor.
template <class T>
void Prefetch(const T* data, std::int64_t offset, std::int64_t count) {
  const std::uintptr_t begin =
      reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * sizeof(T);
  const std::uintptr_t end = begin + static_cast<std::uintptr_t>(count) * sizeof(T);
  for (std::uintptr_t line = begin - begin % kCacheLine; line < end; line += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
  }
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
  friend bool operator==(const Block&, const Block&) = default;
};

// Between a block and its row-major copy.
void PackBlock(void* dense, const void* from, const Block& block, std::size_t element_size);
void UnpackBlock(void* to, const void* dense, const Block& block, std::size_t element_size);

// An ordinary store first reads its cache line, which is wasted on an output that will not stay in
// the cache. From this size on, outputs are written around it.
inline constexpr std::int64_t kStreamedBytes = std::int64_t{8} << 20;

// As `memcpy`, around the cache. A thread calls `FinishStreaming` before others may read.
void StreamBytes(void* to, const void* from, std::int64_t size);
void FinishStreaming();

}  // namespace infini::ops::cpu
