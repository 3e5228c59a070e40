#pragma once

// Compares every element of a row with every element of a column, as when positions are made into
// an attention mask. There is almost nothing to read, and reloading wide inputs for each one-byte
// result would cost more than the stores. So a thread keeps 16 elements of the row in registers and
// goes down `kOuterRows` rows, storing one pack in each. It is chosen for inputs of two bytes or
// more if the rows of the output are whole, aligned packs.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "math/types.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr std::int64_t kOuterRows = 32;

struct OuterGeometry {
  math::Divider<std::uint32_t> packs_per_row;
  std::uint32_t count;
  std::int64_t rows;
  std::int64_t out_stride;
  std::int64_t column_stride;
  bool row_is_first;
};

template <class Word, class Op>
__global__ void __launch_bounds__(kThreads)
    ElementwiseOuterCompare(const Op op, math::Bool* const results, const core::Operand row,
                            const core::Operand column, const OuterGeometry geometry) {
  constexpr int kSize = kPackBytes;
  const std::uint32_t item = blockIdx.x * kThreads + threadIdx.x;
  if (item >= geometry.count) return;
  const auto index = geometry.packs_per_row.Divide(item);
  const std::int64_t top = index.quotient * kOuterRows;
  const std::int64_t left = std::int64_t{index.remainder} * kSize;
  const int height = static_cast<int>(std::min(geometry.rows - top, std::int64_t{kOuterRows}));

  std::array<Word, kSize> words;
#pragma unroll
  for (int i = 0; i < kSize; ++i) words[i] = static_cast<const Word*>(row.data)[left + i];
  const auto values = Op::Widen(row, words);
  const Word* from = static_cast<const Word*>(column.data) + top * geometry.column_stride;
  math::Bool* const out = results + top * geometry.out_stride + left;

  const auto run = [&](const auto& test) {
    Word next = *from;
#pragma unroll 1
    for (int r = 0; r < height; ++r) {
      const auto value = Op::Widen(column, std::array<Word, 1>{next})[0];
      if (r + 1 < height) next = *(from += geometry.column_stride);
      Pack<math::Bool, kSize>::From([&](int i) {
        return math::Bool{test(values[i], value)};
      }).Store(out + r * geometry.out_stride);
    }
  };
  op.Visit([&](const auto& apply) {
    if (geometry.row_is_first) return run([&](auto a, auto b) { return apply(a, b, 0); });
    run([&](auto b, auto a) { return apply(a, b, 0); });
  });
}

// Returns false, and does nothing, if the layout does not suit this kernel.
template <class Word, class Op>
bool LaunchOuterCompare(const core::Context& context, const Op& op, const core::Operands& operands,
                        const core::Layout& layout) {
  constexpr int kSize = kPackBytes;
  auto* const out = static_cast<math::Bool*>(operands[0].data);
  if (layout.rank() != 2) return false;
  const core::Axis& columns = layout.axes()[0];
  const core::Axis& rows = layout.axes()[1];
  const auto is_outer = [&](std::size_t row, std::size_t column) {
    return columns.strides[row] == 1 && rows.strides[row] == 0 && columns.strides[column] == 0 &&
           rows.strides[column] != 0;
  };
  if (!is_outer(1, 2) && !is_outer(2, 1)) return false;
  if (columns.strides[0] != 1 || columns.size % kSize != 0 || rows.strides[0] % kSize != 0 ||
      reinterpret_cast<std::uintptr_t>(out) % kPackBytes != 0)
    return false;
  const std::int64_t count = columns.size / kSize * math::CeilDiv(rows.size, kOuterRows);
  if (rows.size < kOuterRows || !core::Fits32Bits(count)) return false;
  const std::size_t row = is_outer(1, 2) ? 1 : 2;
  Launch(context, ElementwiseOuterCompare<Word, Op>, TileGrid(count, 1), op, out, operands[row],
         operands[3 - row],
         OuterGeometry{math::Divider<std::uint32_t>(columns.size / kSize),
                       static_cast<std::uint32_t>(count), rows.size, rows.strides[0],
                       rows.strides[3 - row], row == 1});
  return true;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
