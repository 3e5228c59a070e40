// Register-tile GEMM without shared memory, chosen for a short K. Each thread computes 1 x 4 or 4 x
// 4 outputs straight from global memory, and the cache serves the loads that it shares with its
// neighbours. Consecutive threads go along N, then M, then the batch. A thread loads four steps of
// K at a time, accumulates them, and ends with the epilogue. Every sum runs along K in order, so
// neither the tile's shape nor alignment changes a result.

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/matmul/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

// Loads `kThreadTile` elements, with zeros from `count` on. A packed load takes all or none.
template <bool kIsPacked, bool kMayBePack = false, class T>
__device__ __forceinline__ auto LoadFragment(const T* from, std::int64_t stride, int count,
                                             [[maybe_unused]] bool is_pack = false) {
  using Packed = Pack<T, kThreadTile>;
  if constexpr (kIsPacked) {
    return *reinterpret_cast<const Packed*>(from);
  } else {
    std::array<T, kThreadTile> fragment{};
    if constexpr (kMayBePack) {
      if (is_pack && count > 0) {
        const Packed pack = *reinterpret_cast<const Packed*>(from);
#pragma unroll
        for (int i = 0; i < kThreadTile; ++i) fragment[i] = pack[i];
        return fragment;
      }
    }
#pragma unroll
    for (int i = 0; i < kThreadTile; ++i) {
      if (i < count) fragment[i] = from[i * stride];
    }
    return fragment;
  }
}

// With `kIsPacked`, `a`, `b` and `out` all have aligned, vectorised accesses. Otherwise a 4 x 4
// tile vectorises `b` and `out` as `packs` allows. A 1 x 4 tile does not, as in a small call the
// branch would keep its loads from overlapping.
template <class T, int kRows, bool kIsPacked>
__global__ void __launch_bounds__(kStreamingThreads)
    GemmRegisterTile(const std::array<bool, 4> packs, const ThreadTileGrid grid,
                     const base::MatmulData data) {
  using Sum = SumOf<T>;
  const unsigned thread = blockIdx.x * kStreamingThreads + threadIdx.x;
  if (thread >= grid.count) return;
  const auto stride = [&](std::size_t operand, std::size_t d) {
    return grid.axes[d].strides[operand];
  };
  const auto by_columns = grid.columns.Divide(thread);
  const auto by_rows = grid.rows.Divide(by_columns.quotient);
  const unsigned row = by_rows.remainder * kRows;
  const unsigned column = by_columns.remainder * kThreadTile;
  const auto origin = [&](std::size_t operand) {
    return static_cast<T*>(data.pointers[operand]) + by_rows.quotient * stride(operand, kBatch) +
           (operand == kB ? 0 : row * stride(operand, kM)) +
           (operand == kA ? 0 : column * stride(operand, kN));
  };
  const int height = static_cast<int>(grid.axes[kM].size - row);
  const int width = kIsPacked ? kThreadTile : static_cast<int>(grid.axes[kN].size - column);

  // The main loop. The loads of two iterations are in flight where the registers allow.
  [[maybe_unused]] constexpr int kUnroll = kIsPacked || kRows == 1 ? 2 : 1;
  Sum sums[kRows][kThreadTile] = {};
  const T* a = origin(kA);
  const T* b = origin(kB);
  // Prefetch, so that later iterations hit the cache. The threads of row i fetch row i of `b`.
  if (kRows == 1 && grid.prefetches) {
    const auto k = static_cast<unsigned>(grid.axes[kK].size);
    Prefetch(a + (k - 1) * stride(kA, kK));
    Prefetch(a + k / 2 * stride(kA, kK));
    if (row < k) Prefetch(b + row * stride(kB, kK));
  }
#pragma unroll kUnroll
  for (int left = static_cast<int>(grid.axes[kK].size); left > 0; left -= kThreadTile) {
    decltype(LoadFragment<kIsPacked>(a, 0, 0)) x[kRows], y[kThreadTile];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      x[r] =
          LoadFragment<kIsPacked>(a + (r < height ? r : 0) * stride(kA, kM), stride(kA, kK), left);
    }
#pragma unroll
    for (int l = 0; l < kThreadTile; ++l) {
      y[l] = LoadFragment<kIsPacked, (kRows > 1)>(b + l * stride(kB, kK), stride(kB, kN),
                                                  l < left ? width : 0, packs[kB]);
    }
#pragma unroll
    for (int l = 0; l < kThreadTile; ++l) {
#pragma unroll
      for (int i = 0; i < kRows * kThreadTile; ++i) {
        sums[i / kThreadTile][i % kThreadTile] += Sum{math::Widen<Halves>(x[i / kThreadTile][l])} *
                                                  Sum{math::Widen<Halves>(y[l][i % kThreadTile])};
      }
    }
    a += kThreadTile * stride(kA, kK);
    b += kThreadTile * stride(kB, kK);
  }

  // The epilogue.
  const bool has_addend = data.pointers[kAddend] != nullptr;
  const T* const addend = has_addend ? origin(kAddend) : nullptr;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (r >= height) break;
    const auto result = [&](int c) {
      const std::int64_t at = r * stride(kAddend, kM) + c * stride(kAddend, kN);
      return Epilogue(data, sums[r][c], has_addend, has_addend ? addend + at : nullptr);
    };
    T* const out = origin(kOut) + r * stride(kOut, kM);
    if (kIsPacked || (kRows > 1 && packs[kOut])) {
      Pack<T, kThreadTile>::From(result).Store(out);
    } else {
#pragma unroll
      for (int c = 0; c < kThreadTile; ++c) {
        if (c < width) out[c * stride(kOut, kN)] = result(c);
      }
    }
  }
}

// Whether the operand's rows consist of whole packs, which are aligned if its pointer is.
bool HasPacks(const base::MatmulLayout& layout, std::size_t operand) {
  const auto [rows, columns] = base::kMatrixAxes[operand];
  return layout.stride(operand, columns) == 1 &&
         (layout.size(columns) | layout.stride(operand, rows) | layout.stride(operand, kBatch)) %
                 kThreadTile ==
             0;
}

}  // namespace

RegisterTileGemm::RegisterTileGemm(const base::MatmulLayout& layout)
    : dtype_(layout.dtype),
      is_tall_(std::min(layout.size(kM), layout.size(kN)) >= kMinSideForSquareTile &&
               !core::IsSmallCall(layout.outputs(), kRegisterTileSmallCallWeight)) {
  for (const std::size_t operand : {kOut, kA, kB}) has_packs_[operand] = HasPacks(layout, operand);
  const auto rows = math::CeilDiv<std::int64_t>(layout.size(kM), is_tall_ ? kThreadTile : 1);
  const auto columns = math::CeilDiv<std::int64_t>(layout.size(kN), kThreadTile);
  grid_ = {layout.axes, Divider(columns), Divider(rows),
           static_cast<std::uint32_t>(layout.size(kBatch) * rows * columns),
           layout.size(kK) >= kMinPrefetchedK &&
               core::IsSmallCall(layout.outputs(), kRegisterTileSmallCallWeight)};
}

void RegisterTileGemm::Run(const core::Context& context, const base::MatmulData& data) const {
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    std::array<bool, 4> packs = has_packs_;
    for (const std::size_t operand : {kOut, kA, kB}) {
      const auto address = reinterpret_cast<std::uintptr_t>(data.pointers[operand]);
      packs[operand] &= address % alignof(Pack<T, kThreadTile>) == 0;
    }
    const bool all = packs[kOut] && packs[kA] && packs[kB];
    Launch(context,
           is_tall_ ? (all ? GemmRegisterTile<T, kThreadTile, true>
                           : GemmRegisterTile<T, kThreadTile, false>)
                    : (all ? GemmRegisterTile<T, 1, true> : GemmRegisterTile<T, 1, false>),
           {math::CeilDiv(grid_.count, kStreamingThreads), kStreamingThreads}, packs, grid_, data);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
