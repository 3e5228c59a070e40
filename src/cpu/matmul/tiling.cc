// Picks the method, the tile and the split-K of a product on the CPU.

#include "cpu/matmul/tiling.h"

#include <algorithm>
#include <limits>

#include "cpu/matmul/tuning.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::matmul {
namespace {

using Count = std::int64_t;
using Method = Tiling::Method;
using math::CeilDiv;

Method MethodFor(const base::MatmulLayout& layout) {
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  const Count k = layout.size(kK);
  if (IsFloatingPoint(layout.dtype) && longer > kMaxSmallSide && shorter > kMaxThinSide &&
      k > kMaxThinSide)
    return Method::kOpenBlas;
  // GEMV needs the larger factor to be contiguous along K. It may stage the smaller one, and for a
  // single dot product both.
  const bool is_dense = layout.IsDense(layout.size(kM) >= layout.size(kN) ? kA : kB, kK);
  const bool is_narrow = layout.size(kN) <= kMaxNarrowN || !layout.IsDense(kB, kN);
  const Count min_k = shorter > 1                       ? kMinGemvKOfSeveralVectors
                      : is_dense && longer >= kManyDots ? kMinGemvKOfManyDots
                                                        : kMinGemvK;
  return k >= min_k && ((is_dense && shorter <= kMaxThinSide && is_narrow) || longer == 1)
             ? Method::kGemv
             : Method::kRegisterTile;
}

Extents MicrokernelTile(const base::MatmulLayout& layout, Method method) {
  const Count rows = layout.size(kM);
  const Count columns = layout.size(kN);
  const Count k = std::max<Count>(layout.size(kK), 1);
  Extents tile;
  if (method == Method::kGemv) {
    tile[kK] = std::min(k, rows * columns == 1 ? kDotTileK : kGemvTileK);
    tile[kM] = std::min(rows, kGemvTileElements / tile[kK]);
    tile[kN] = std::min(columns, kGemvTileElements / tile[kK]);
  } else {
    // A thin product streams long rows. Otherwise a tile of `b` stays in the cache.
    const Count long_row = std::max(kThinGemmTileN, kBatchElements / std::max(rows, k));
    tile[kN] = std::min(columns, std::min(rows, k) <= kMaxThinSide ? long_row : kGemmTileN);
    tile[kK] = std::min({k, kTileElements / tile[kN], kGemmTileK});
    tile[kM] = std::min(
        rows, kTileElements / std::max(tile[kN], tile[kK]) / kRegisterTileRows * kRegisterTileRows);
  }
  const Count matrix = std::max({tile[kM] * tile[kN], tile[kM] * k, k * tile[kN]});
  tile[kBatch] =
      tile[kK] < k ? 1 : std::clamp<Count>(kBatchElements / matrix, 1, layout.size(kBatch));
  return tile;
}

bool CanReadInPlace(const base::MatmulLayout& layout, Method method, std::size_t operand) {
  if (method == Method::kOpenBlas)
    return operand == kAddend || layout.AsBlasMatrix(operand).has_value();
  if (operand == kOut || operand == kAddend) return layout.IsDense(operand, kN);
  if (method == Method::kGemv) return layout.IsDense(operand, kK);
  return operand == kA || layout.IsDense(kB, kN) || layout.size(kK) == 0;
}

}  // namespace

// The register-tile GEMM vectorises along N. So a matrix-vector product is transposed if its matrix
// is column-major, or if its rows are too short for GEMV, and are then staged as columns.
bool IsBetterTransposed(const base::MatmulLayout& layout) {
  if (layout.size(kN) != 1 || layout.size(kM) == 1) return false;
  return layout.stride(kA, kM) == 1 ||
         (layout.size(kM) >= kManyDots && layout.size(kK) < kMinGemvKOfManyDots);
}

Tiling::Tiling(const base::MatmulLayout& layout) : method(MethodFor(layout)) {
  const bool converts = ElementSize(layout.dtype) < 4;
  for (std::size_t operand = 0; operand < is_staged.size(); ++operand)
    is_staged[operand] = converts || !CanReadInPlace(layout, method, operand);
  const Count k = layout.size(kK);
  const auto area = [&] { return largest[kM] * largest[kN]; };
  Count max_splits = 0;
  if (method == Method::kOpenBlas) {
    const Count side = std::ranges::count(is_staged, true) > 0 ? kStagedSide : kDirectSide;
    for (std::size_t d = 0; d < largest.size(); ++d)
      largest[d] = std::min(layout.size(d), d == kBatch ? 1 : side);
    max_splits = std::min(k / kMinBlasSplitK, kMaxBlasPartials / layout.outputs());
  } else {
    largest = MicrokernelTile(layout, method);
    const Count tiles = CeilDiv(layout.outputs(), area() * largest[kBatch]);
    max_splits =
        std::min({k / kMinSplitK, k / largest[kK] / kMinTilesPerSplit, kWantedTasks / tiles});
  }
  max_splits = std::clamp<Count>(max_splits, 1, kWantedTasks);
  const Count unit = method == Method::kOpenBlas ? kBlasGranule : largest[kK];
  k_per_split = std::max<Count>(CeilDiv(CeilDiv(k, max_splits), unit), 1) * unit;
  splits = std::max<Count>(CeilDiv(k, k_per_split), 1);

  // The cost in bytes of memory traffic, as if the elements were floats.
  const auto real = [&](std::size_t d) { return static_cast<double>(layout.size(d)); };
  const double elements = real(kM) * real(kN) + (real(kM) + real(kN)) * real(kK);
  const double bytes = real(kBatch) * (sizeof(float) * elements +
                                       real(kM) * real(kN) * real(kK) / kMultipliesPerByte);
  useful_threads =
      static_cast<Count>(std::clamp(bytes / kBytesPerThread, 1.0, double{kMaxThreads}));
}

Extents Tiling::TileFor(const base::MatmulLayout& layout, Count threads) const {
  if (method != Method::kOpenBlas) return largest;

  const auto side = [&](std::size_t d, Count count) {
    return std::min(CeilDiv(CeilDiv(layout.size(d), count), kBlasGranule) * kBlasGranule,
                    largest[d]);
  };
  const Count fewest_rows = CeilDiv(layout.size(kM), largest[kM]);
  const Count fewest_columns = CeilDiv(layout.size(kN), largest[kN]);
  // Tries each number of row bands, and keeps the tile whose waves of tasks take the least time.
  Extents best = largest;
  double least = std::numeric_limits<double>::infinity();
  for (Count down = fewest_rows; down < fewest_rows + threads; ++down) {
    const Count bands = layout.size(kBatch) * splits * down;
    const Count waves = CeilDiv(bands * fewest_columns, threads);
    const Count rows = side(kM, down);
    const Count columns = side(kN, waves * threads / bands);
    const double cost =
        static_cast<double>(waves) *
        (static_cast<double>(rows * columns) + kPackingCost * static_cast<double>(rows + columns));
    if (cost >= least) continue;
    least = cost;
    best[kM] = rows;
    best[kN] = columns;
  }
  return best;
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul
