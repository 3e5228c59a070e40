// Products of little depth. Each thread sums a cell of outputs, one or four rows by four columns,
// straight from global memory, and the cache serves what its neighbours read too. Every sum goes
// down the depth in order, so the cell and the alignment do not change a result.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/methods.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas {
namespace {

// Up to `kCell` neighbours, and zeros beyond `count`. A pack has all or none.
template <bool kIsPacked, bool kMayBePack = false, class T>
__device__ __forceinline__ auto LoadLine(const T* from, std::int64_t stride, int count,
                                         [[maybe_unused]] bool is_pack = false) {
  using Packed = Pack<T, kCell>;
  if constexpr (kIsPacked) {
    return *reinterpret_cast<const Packed*>(from);
  } else {
    std::array<T, kCell> line{};
    if constexpr (kMayBePack) {
      if (is_pack && count > 0) {
        const Packed pack = *reinterpret_cast<const Packed*>(from);
#pragma unroll
        for (int i = 0; i < kCell; ++i) line[i] = pack[i];
        return line;
      }
    }
#pragma unroll
    for (int i = 0; i < kCell; ++i) {
      if (i < count) line[i] = from[i * stride];
    }
    return line;
  }
}

// With `kIsPacked` all three matrices have packs. Otherwise tall cells use those that `packs`
// names; in a small call the branch would keep the loads from overlapping.
template <class T, int kRows, bool kIsPacked>
__global__ void __launch_bounds__(kStreamingThreads)
    MultiplyCells(const std::array<bool, 4> packs, const CellGrid cells,
                  const base::ProductData data) {
  using Sum = math::SumOf<T>;
  const unsigned thread = blockIdx.x * kStreamingThreads + threadIdx.x;
  if (thread >= cells.count) return;
  const auto stride = [&](std::size_t k, std::size_t d) { return cells.axes[d].strides[k]; };
  const auto by_columns = cells.columns.Divide(thread);
  const auto by_rows = cells.rows.Divide(by_columns.quotient);
  const unsigned row = by_rows.remainder * kRows;
  const unsigned column = by_columns.remainder * kCell;
  const auto corner = [&](std::size_t k) {
    return static_cast<T*>(data.pointers[k]) + by_rows.quotient * stride(k, kBatch) +
           (k == kRight ? 0 : row * stride(k, kRow)) +
           (k == kLeft ? 0 : column * stride(k, kColumn));
  };
  const int height = static_cast<int>(cells.axes[kRow].size - row);
  const int width = kIsPacked ? kCell : static_cast<int>(cells.axes[kColumn].size - column);

  // Two steps of loads are in flight where the registers allow.
  [[maybe_unused]] constexpr int kUnroll = kIsPacked || kRows == 1 ? 2 : 1;
  Sum sums[kRows][kCell] = {};
  const T* a = corner(kLeft);
  const T* b = corner(kRight);
  // The later steps then wait only for the cache. Each row of cells asks for a row of `b`.
  if (kRows == 1 && cells.prefetches) {
    const auto depth = static_cast<unsigned>(cells.axes[kDepth].size);
    Prefetch(a + (depth - 1) * stride(kLeft, kDepth));
    Prefetch(a + depth / 2 * stride(kLeft, kDepth));
    if (row < depth) Prefetch(b + row * stride(kRight, kDepth));
  }
#pragma unroll kUnroll
  for (int left = static_cast<int>(cells.axes[kDepth].size); left > 0; left -= kCell) {
    decltype(LoadLine<kIsPacked>(a, 0, 0)) x[kRows], y[kCell];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      x[r] = LoadLine<kIsPacked>(a + (r < height ? r : 0) * stride(kLeft, kRow),
                                 stride(kLeft, kDepth), left);
    }
#pragma unroll
    for (int l = 0; l < kCell; ++l) {
      y[l] =
          LoadLine<kIsPacked, (kRows > 1)>(b + l * stride(kRight, kDepth), stride(kRight, kColumn),
                                           l < left ? width : 0, packs[kRight]);
    }
#pragma unroll
    for (int l = 0; l < kCell; ++l) {
#pragma unroll
      for (int i = 0; i < kRows * kCell; ++i) {
        sums[i / kCell][i % kCell] +=
            Sum{math::Widen<Halves>(x[i / kCell][l])} * Sum{math::Widen<Halves>(y[l][i % kCell])};
      }
    }
    a += kCell * stride(kLeft, kDepth);
    b += kCell * stride(kRight, kDepth);
  }

  const bool has_addend = data.pointers[kAddend] != nullptr;
  const T* const addend = has_addend ? corner(kAddend) : nullptr;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (r >= height) break;
    const auto result = [&](int c) {
      const std::int64_t at = r * stride(kAddend, kRow) + c * stride(kAddend, kColumn);
      return Result(data, sums[r][c], has_addend, has_addend ? addend + at : nullptr);
    };
    T* const out = corner(kOut) + r * stride(kOut, kRow);
    if (kIsPacked || (kRows > 1 && packs[kOut])) {
      Pack<T, kCell>::From(result).Store(out);
    } else {
#pragma unroll
      for (int c = 0; c < kCell; ++c) {
        if (c < width) out[c * stride(kOut, kColumn)] = result(c);
      }
    }
  }
}

// Whether the rows of a matrix are whole packs.
bool HasPacks(const base::ProductLayout& layout, std::size_t k) {
  const auto [rows, columns] = base::kMatrixAxes[k];
  return layout.stride(k, columns) == 1 &&
         (layout.size(columns) | layout.stride(k, rows) | layout.stride(k, kBatch)) % kCell == 0;
}

}  // namespace

bool Cells::Serves(const base::ProductLayout& layout) {
  const std::int64_t depth = layout.size(kDepth);
  if (depth > 32 || !core::Fits32Bits(layout.outputs())) return false;
  // Otherwise neighbouring threads would each read a cache line of their own.
  const bool reads_rows = layout.size(kColumn) > 1 && layout.IsDense(kRight, kColumn);
  return reads_rows || depth <= kCell ||
         core::IsSmallCall(layout.outputs(), static_cast<int>(depth));
}

Cells::Cells(const base::ProductLayout& layout)
    : dtype_(layout.dtype),
      is_tall_(std::min(layout.size(kRow), layout.size(kColumn)) >= 2 * kCell &&
               !core::IsSmallCall(layout.outputs(), 8)) {
  for (const std::size_t k : {kOut, kLeft, kRight}) has_packs_[k] = HasPacks(layout, k);
  const auto rows = math::CeilDiv<std::int64_t>(layout.size(kRow), is_tall_ ? kCell : 1);
  const auto columns = math::CeilDiv<std::int64_t>(layout.size(kColumn), kCell);
  grid_ = {layout.axes, Divider(columns), Divider(rows),
           static_cast<std::uint32_t>(layout.size(kBatch) * rows * columns),
           layout.size(kDepth) > 2 * kCell && core::IsSmallCall(layout.outputs(), 8)};
}

void Cells::Run(const core::Context& context, const base::ProductData& data) const {
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    std::array<bool, 4> packs = has_packs_;
    for (const std::size_t k : {kOut, kLeft, kRight})
      packs[k] &= reinterpret_cast<std::uintptr_t>(data.pointers[k]) % alignof(Pack<T, kCell>) == 0;
    const bool all = packs[kOut] && packs[kLeft] && packs[kRight];
    Launch(context,
           is_tall_ ? (all ? MultiplyCells<T, kCell, true> : MultiplyCells<T, kCell, false>)
                    : (all ? MultiplyCells<T, 1, true> : MultiplyCells<T, 1, false>),
           {math::CeilDiv(grid_.count, kStreamingThreads), kStreamingThreads}, packs, grid_, data);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas
