#pragma once

// The inner product of a GEMM whose factors are both in shared memory.

#include <array>
#include <cstdint>
#include <type_traits>

#include "gpu/matmul/epilogue.cuh"
#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/tuning.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

// A warp's `kRows` x `kColumns` sums, laid out as fragments of the matrix unit, and its operands
// for one step along K. Halves go to that unit, and other floats are multiplied by FMA. Either way
// each sum runs along K in order, so the tile's shape does not change it.
template <class T, int kRows, int kColumns>
struct WarpTile {
  static constexpr int kRowGroups = kRows / kMmaRows;
  static constexpr int kColumnGroups = kColumns / kMmaColumns;
  static constexpr int kPacksPerStep = math::Half<T> ? kMmaDepth * sizeof(T) / kPackBytes : 1;

  static constexpr int kPackSize = kPackBytes / sizeof(T);

  // For FMA, the packs of the lane's two rows or columns.
  using Pair = std::array<Pack<T, kPackSize>, 2>;

  struct Operands {
    // With `kIsByRows`, the vectors of `columns` run along N instead, and the warp's columns begin
    // at `first_column` of each.
    template <bool kIsByRows = false, class SharedA, class SharedB>
    __device__ __forceinline__ void Load(const SharedA& rows, const SharedB& columns, int step,
                                         unsigned first_column = 0) {
      if constexpr (math::Half<T>) {
        const auto from = [step](const auto& tile, int first) {
          return [=](unsigned i, unsigned j) -> const T* {
            return tile.From(first).At(i, step * kPacksPerStep + j / kPackSize);
          };
        };
#pragma unroll
        for (int r = 0; r < kRowGroups; ++r) a[r] = LoadFragmentA(from(rows, r * kMmaRows));
#pragma unroll
        for (int c = 0; c < kColumnGroups; c += 2) {
          const auto by_rows = [&](unsigned i, unsigned j) -> const T* {
            return columns.From(step * kMmaDepth)
                .At(i, first_column / kPackSize + c + j / kPackSize);
          };
          const auto both = kIsByRows ? LoadFragmentsBTransposed(by_rows)
                                      : LoadFragmentsB(from(columns, c * kMmaColumns));
          b[c] = both[0];
          b[c + 1] = both[1];
        }
      } else {
        const auto load = [step](const auto& tile, int first, unsigned i) {
          return tile.From(first).Load(i, step);
        };
#pragma unroll
        for (int r = 0; r < kRowGroups; ++r) {
          a[r] = {load(rows, r * kMmaRows, FragmentRow()),
                  load(rows, r * kMmaRows + kMmaRows / 2, FragmentRow())};
        }
#pragma unroll
        for (int c = 0; c < kColumnGroups; ++c) {
          if constexpr (kIsByRows) {
            const unsigned column = first_column + c * kMmaColumns + FragmentColumn();
            Pack<T, 2> both[kPackSize];
#pragma unroll
            for (int l = 0; l < kPackSize; ++l) {
              both[l] = *reinterpret_cast<const Pack<T, 2>*>(
                  columns.At(step * kPackSize + l, column / kPackSize) + column % kPackSize);
            }
#pragma unroll
            for (int j = 0; j < 2; ++j)
              b[c][j] = Pack<T, kPackSize>::From([&](int l) { return both[l][j]; });
          } else {
            b[c] = {load(columns, c * kMmaColumns, FragmentColumn()),
                    load(columns, c * kMmaColumns, FragmentColumn() + 1)};
          }
        }
      }
    }

    std::conditional_t<math::Half<T>, FragmentA, Pair> a[kRowGroups];
    std::conditional_t<math::Half<T>, FragmentB, Pair> b[kColumnGroups];
  };

  __device__ __forceinline__ void Add(const Operands& operands) {
#pragma unroll
    for (int i = 0; i < kRowGroups * kColumnGroups; ++i) {
      const auto& a = operands.a[i / kColumnGroups];
      const auto& b = operands.b[i % kColumnGroups];
      if constexpr (math::Half<T>) {
        Mma<T>(sums[i], a, b);
      } else {
#pragma unroll
        for (int l = 0; l < kPackSize; ++l) {
#pragma unroll
          for (int e = 0; e < 4; ++e) sums[i][e] += a[e / 2][l] * b[e % 2][l];
        }
      }
    }
  }

  // Writes the sums as `T` or as they are, to rows that are `pitch` apart.
  template <class Out>
  __device__ __forceinline__ void Store(Out* to, int pitch) const {
#pragma unroll
    for (int i = 0; i < kRowGroups * kColumnGroups; ++i) {
#pragma unroll
      for (int e = 0; e < 4; e += 2) {
        Out* const pair = to + (i / kColumnGroups * kMmaRows + e * 4 + FragmentRow()) * pitch +
                          i % kColumnGroups * kMmaColumns + FragmentColumn();
        if constexpr (math::Half<Out>) {
          *reinterpret_cast<std::uint32_t*>(pair) = PackHalves<T>(sums[i][e], sums[i][e + 1]);
        } else {
          *reinterpret_cast<Pack<Out, 2>*>(pair) =
              Pack<Out, 2>::From([&](int j) { return sums[i][e + j]; });
        }
      }
    }
  }

  std::array<SumOf<T>, 4> sums[kRowGroups * kColumnGroups] = {};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
