#pragma once

// Maps a row against a column, as when positions are compared into an attention mask. There is next
// to nothing to read, and reloading wide inputs for each narrow output would cost more than the
// stores. So a thread keeps its part of the row in registers, and goes down many rows.

#include <algorithm>
#include <cstdint>

#include "gpu/kernel/launch.h"
#include "gpu/kernel/pack.h"
#include "gpu/map/call.h"

namespace infini::ops::TRIOPS_VENDOR {

inline constexpr std::int64_t kOuterRows = 32;

struct OuterGeometry {
  math::Divider<std::uint32_t> packs_per_row;
  std::uint32_t count;
  core::Axis rows;
  bool row_is_first;
};

template <class Functor, class Out, class A, class B>
__global__ void __launch_bounds__(kThreads)
    MapOuter(const MapCall<Functor, Out, A, B> call, const OuterGeometry geometry) {
  constexpr int kSize = kPackBytes / sizeof(Out);
  const std::uint32_t item = blockIdx.x * kThreads + threadIdx.x;
  if (item >= geometry.count || IsStopped(call.proceed)) return;
  const auto place = geometry.packs_per_row.Divide(item);
  const std::int64_t top = place.quotient * kOuterRows;
  const std::int64_t left = std::int64_t{place.remainder} * kSize;
  const int height = static_cast<int>(std::min(geometry.rows.size - top, std::int64_t{kOuterRows}));

  const auto run = [&]<class Row, class Column>(Row, Column, const auto& apply) {
    typename Row::Type row[kSize];
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      row[i] = static_cast<const typename Row::Type*>(call.operands[Row::kIndex].data)[left + i];
    const std::int64_t step = geometry.rows.strides[Column::kIndex];
    const auto* column =
        static_cast<const typename Column::Type*>(call.operands[Column::kIndex].data) + top * step;
    Out* const out = call.out() + top * geometry.rows.strides[0] + left;
    auto next = *column;
#pragma unroll 1
    for (int r = 0; r < height; ++r) {
      const auto value = next;
      if (r + 1 < height) next = *(column += step);
      Pack<Out, kSize>::From([&](int i) {
        return apply(row[i], value);
      }).Store(out + r * geometry.rows.strides[0]);
    }
  };
  if (geometry.row_is_first) {
    run(A{}, B{}, call);
  } else {
    run(B{}, A{}, [&](auto b, auto a) { return call(a, b); });
  }
}

// Returns false, and does nothing, if the layout does not suit this kernel.
template <class Functor, class Out, class A, class B>
bool LaunchOuter(const core::Context& context, const MapCall<Functor, Out, A, B>& call,
                 const core::Layout& layout) {
  constexpr int kSize = kPackBytes / sizeof(Out);
  if (layout.rank() != 2) return false;
  const core::Axis& columns = layout.axes()[0];
  const core::Axis& rows = layout.axes()[1];
  const auto is_outer = [&](std::size_t row, std::size_t column) {
    return columns.strides[row] == 1 && rows.strides[row] == 0 && columns.strides[column] == 0 &&
           rows.strides[column] != 0;
  };
  if (!is_outer(1, 2) && !is_outer(2, 1)) return false;
  if (columns.size % kSize != 0 || rows.strides[0] % kSize != 0 ||
      reinterpret_cast<std::uintptr_t>(call.out()) % kPackBytes != 0)
    return false;
  const std::int64_t count = columns.size / kSize * math::CeilDiv(rows.size, kOuterRows);
  if (rows.size < kOuterRows || !core::Fits32Bits(count)) return false;
  Launch(context, MapOuter<Functor, Out, A, B>, TileGrid(count, 1), call,
         OuterGeometry{math::Divider<std::uint32_t>(columns.size / kSize),
                       static_cast<std::uint32_t>(count), rows, is_outer(1, 2)});
  return true;
}

}  // namespace infini::ops::TRIOPS_VENDOR
