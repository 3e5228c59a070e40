#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/tensor/operand.h"
#include "cpu/elementwise/map.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "math/divider.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {

// Lines of adjacent elements, `pitch` apart.
template <class Real>
struct TileLines {
  Real* operator[](std::int64_t line) const { return data + line * pitch; }

  Real* data;
  std::int64_t pitch;
};

// Prefetches an operand's elements in step with a loop. They may lie outside the tensor.
struct Prefetcher {
  void Next() {
    Prefetch(data, offset);
    offset += step;
  }

  const char* data;
  std::int64_t offset, step;  // In bytes.
};

// One operand of a row engine, whose blocks the loops want as `TileLines` of the compute type. A
// block that has that form is used in place, and any other passes through a buffer.
template <class Real>
class TileOperand {
 public:
  static constexpr std::int64_t kLine = kCacheLine / sizeof(Real);

  // `values` and `scratch` each have room for a block. Operands may share them.
  struct Buffers {
    Real* values;
    void* scratch;
  };

  TileOperand(const void* data, DataType dtype, Buffers buffers)
      : data_(static_cast<char*>(const_cast<void*>(data))), dtype_(dtype), buffers_(buffers) {}

  bool IsGiven() const { return data_ != nullptr; }

  TileOperand WithValues(Real* values) const { return {data_, dtype_, {values, buffers_.scratch}}; }

  Prefetcher PrefetchFrom(std::int64_t offset, std::int64_t step) const {
    const auto size = static_cast<std::int64_t>(ElementSize(dtype_));
    return {data_, offset * size, step * size};
  }

  // Where the block is read from or written to. A `padded` one always takes the buffer, where its
  // lines fill whole cache lines.
  TileLines<Real> Place(std::int64_t offset, const Block& block, bool padded = false) const {
    if (IsInPlace(block, padded)) return {reinterpret_cast<Real*>(At(offset)), block.row_stride};
    return {buffers_.values, padded ? math::CeilDiv(block.columns, kLine) * kLine : block.columns};
  }

  TileLines<Real> Read(std::int64_t offset, const Block& block, bool padded = false) const {
    const TileLines<Real> lines = Place(offset, block, padded);
    if (IsInPlace(block, padded)) return lines;
    const void* stored = At(offset);
    if (!Converts() || !IsLike(block, lines)) {
      void* const packed = Converts() ? buffers_.scratch : lines.data;
      if (lines.pitch != block.columns)
        std::fill_n(static_cast<char*>(packed), block.rows * lines.pitch * ElementSize(dtype_), 0);
      PackBlock(packed, lines.pitch, stored, block, ElementSize(dtype_));
      stored = packed;
    }
    if (Converts()) Converter(kReal, dtype_)(lines.data, stored, block.rows * lines.pitch);
    return lines;
  }

  // Stores what has been written to `Place`.
  void Write(std::int64_t offset, const Block& block, bool padded = false) const {
    if (IsInPlace(block, padded)) return;
    const TileLines<Real> lines = Place(offset, block, padded);
    void* packed = lines.data;
    if (Converts()) {
      packed = IsLike(block, lines) ? At(offset) : buffers_.scratch;
      Converter(dtype_, kReal)(packed, lines.data, block.rows * lines.pitch);
      if (IsLike(block, lines)) return;
    }
    UnpackBlock(At(offset), packed, lines.pitch, block, ElementSize(dtype_));
  }

 private:
  static constexpr DataType kReal = math::kDataTypeOf<Real>;

  static bool IsLike(const Block& block, const TileLines<Real>& lines) {
    return block.IsDense() && lines.pitch == block.columns;
  }

  bool IsInPlace(const Block& block, bool padded) const {
    return !Converts() && !padded && block.column_stride == 1;
  }

  bool Converts() const { return dtype_ != kReal; }
  char* At(std::int64_t offset) const {
    return data_ + offset * static_cast<std::int64_t>(ElementSize(dtype_));
  }

  char* data_;
  DataType dtype_;
  Buffers buffers_;
};

}  // namespace infini::ops::inline triops_abi::cpu
