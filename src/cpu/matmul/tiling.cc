// Picks the method, the tile and the split-K of a product on the CPU.

#include "cpu/matmul/tiling.h"

#include <algorithm>
#include <limits>

#include "cpu/matmul/amx.h"
#include "cpu/matmul/tuning.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::matmul {
namespace {

using Count = std::int64_t;
using Method = Tiling::Method;
using math::CeilDiv;

bool IsLargeFloatProduct(const base::MatmulLayout& layout) {
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  return IsFloatingPoint(layout.dtype) && longer > kMaxSmallSide && shorter > kMaxThinSide &&
         layout.size(kK) > kMaxThinSide;
}

bool CanUseAmx(const base::MatmulLayout& layout) {
  return layout.TypeOf(kA) == DataType::kBFloat16 && amx::IsAvailable();
}

bool HasFewRows(const base::MatmulLayout& layout) {
  return layout.size(kM) <=
         (ElementSize(layout.dtype) == 2 ? kMaxSkinnyRowsOfHalves : kMaxSkinnyRows);
}

// GEMV is as fast for one row that needs no conversion.
bool SuitsSkinny(const base::MatmulLayout& layout) {
  return IsFloatingPoint(layout.dtype) && HasFewRows(layout) && layout.size(kN) >= kMinSkinnyN &&
         layout.size(kK) >= kMinSkinnyK && layout.IsDense(kB, kK) &&
         (layout.size(kM) > 1 || ElementSize(layout.dtype) == 2);
}

bool SuitsSkinnyByRows(const base::MatmulLayout& layout) {
  return IsFloatingPoint(layout.dtype) && ElementSize(layout.dtype) == 2 &&
         layout.size(kM) <= kMaxThinSide && layout.size(kN) >= kGemmTileN &&
         layout.size(kK) > kMaxThinSide && layout.IsDense(kB, kN) &&
         layout.size(kN) * layout.size(kK) >= kBatchElements;
}

bool LiesAlongN(const base::MatmulLayout& layout) {
  return layout.IsDense(kB, kN) && !layout.IsDense(kB, kK);
}

// The size of K elements of the sums' dtype.
Count RowBytes(const base::MatmulLayout& layout) {
  return layout.size(kK) * static_cast<Count>(ElementSize(base::SumType(layout.dtype)));
}

// Only one of our own methods may serve a given `b`, whatever M is, as each sums in its own order.
Method MethodForIndependentRows(const base::MatmulLayout& layout) {
  static_assert(kMaxSkinnyRows >= kMaxSmallSide, "Small products must not need OpenBLAS.");
  if (CanUseAmx(layout)) return Method::kAmx;
  if (layout.rows == base::MatmulRows::kGrouped) return Method::kSkinny;
  if (!HasFewRows(layout)) return Method::kOpenBlas;
  return LiesAlongN(layout) || RowBytes(layout) < kMinSkinnyRowBytes ? Method::kRegisterTile
                                                                     : Method::kSkinny;
}

Method MethodFor(const base::MatmulLayout& layout) {
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  const Count k = layout.size(kK);
  if (layout.rows != base::MatmulRows::kAny && k > 0) return MethodForIndependentRows(layout);
  if (IsLargeFloatProduct(layout) && CanUseAmx(layout)) return Method::kAmx;
  if (SuitsSkinny(layout)) return Method::kSkinny;
  if (SuitsSkinnyByRows(layout)) return Method::kSkinnyByRows;
  if (IsLargeFloatProduct(layout)) return Method::kOpenBlas;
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

// The cuts of K order the sums, so they must not look at M.
Extents IndependentTile(const base::MatmulLayout& layout) {
  const Count granules = std::min(kTransposedTileBytes / kTransposedGranule / RowBytes(layout),
                                  kMaxTransposedGranules);
  const Count width =
      std::min(layout.size(kN),
               LiesAlongN(layout) ? kIndependentTileN : ((granules - 1) | 1) * kTransposedGranule);
  return {1, layout.size(kM), width,
          std::min({layout.size(kK), kTileElements / width, kIndependentTileK})};
}

Extents MicrokernelTile(const base::MatmulLayout& layout, Method method) {
  const Count rows = layout.size(kM);
  const Count columns = layout.size(kN);
  const Count k = std::max<Count>(layout.size(kK), 1);
  if (method == Method::kSkinnyByRows) {
    const Count width =
        std::min(kSkinnyByRowsSums / rows / kBlasGranule * kBlasGranule, kSkinnyByRowsTileN);
    return {1, rows, std::min(columns, width), std::min(k, kSkinnyByRowsTileK)};
  }
  if (layout.rows == base::MatmulRows::kIndependent && layout.size(kK) > 0)
    return IndependentTile(layout);
  Extents tile;
  if (method == Method::kGemv) {
    tile[kK] = std::min(k, rows * columns == 1 ? kDotTileK : kGemvTileK);
    // The tiles are about equal, and hold whole groups of the four rows that GEMV takes at a time.
    for (const std::size_t d : {kM, kN}) {
      const Count even =
          CeilDiv(layout.size(d), CeilDiv(layout.size(d), kGemvTileElements / tile[kK]));
      tile[d] = std::min(layout.size(d), CeilDiv<Count>(even, 4) * 4);
    }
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
  if (method == Method::kAmx) return operand == kB;
  if (method == Method::kSkinny && operand == kB) return layout.IsDense(kB, kK);
  if (method == Method::kSkinnyByRows) return operand == kB;
  if (ElementSize(layout.TypeOf(operand)) < 4) return false;
  if (method == Method::kOpenBlas)
    return operand == kAddend || layout.AsBlasMatrix(operand).has_value();
  if (operand == kOut || operand == kAddend) return layout.IsDense(operand, kN);
  if (method != Method::kRegisterTile) return layout.IsDense(operand, kK);
  return operand == kA || layout.IsDense(kB, kN) || layout.size(kK) == 0;
}

// Whether the method's tiles take one matrix, and are sized for the number of threads.
bool HasLargeTiles(Method method) {
  return method == Method::kSkinny || method == Method::kAmx || method == Method::kOpenBlas;
}

Extents LargeTile(Method method, const std::array<bool, 4>& is_staged) {
  if (method == Method::kAmx) return {1, kAmxTileM, kAmxTileN, kAmxTileK};
  if (method == Method::kSkinny) {
    return {1, kSkinnyTileM, is_staged[kB] ? kGemmTileN : kSkinnyTileN,
            is_staged[kB] ? kGemmTileK : kSkinnyTileK};
  }
  const Count side = std::ranges::count(is_staged, true) > 0 ? kStagedSide : kDirectSide;
  return {1, side, side, side};
}

}  // namespace

bool IsBetterTransposed(const base::MatmulLayout& layout) {
  if (layout.rows != base::MatmulRows::kAny) return false;
  // AMX rearranges neither factor if its `b` is contiguous along K, and its `a` along M.
  if (MethodFor(layout) == Method::kAmx) {
    return layout.IsDense(kA, kK) && (!layout.IsDense(kB, kK) || layout.size(kN) <= kMaxSmallSide);
  }
  if (SuitsSkinny(layout.Transposed())) return true;
  // The register-tile GEMM vectorises along N. So a matrix-vector product is transposed if its
  // matrix is column-major, or if its rows are too short for GEMV, and are then staged as columns.
  if (layout.size(kN) != 1 || layout.size(kM) == 1) return false;
  return layout.stride(kA, kM) == 1 ||
         (layout.size(kM) >= kManyDots && layout.size(kK) < kMinGemvKOfManyDots);
}

Tiling::Tiling(const base::MatmulLayout& layout) : method(MethodFor(layout)) {
  for (std::size_t operand = 0; operand < is_staged.size(); ++operand)
    is_staged[operand] = !CanReadInPlace(layout, method, operand);
  const Count k = layout.size(kK);
  const auto area = [&] { return largest[kM] * largest[kN]; };
  Count max_splits = 0;
  if (HasLargeTiles(method)) {
    largest = LargeTile(method, is_staged);
    for (std::size_t d = 0; d < largest.size(); ++d)
      largest[d] = std::min(layout.size(d), largest[d]);
    // Only the first of these does not depend on M, as our own kernels need for independent rows.
    if (method == Method::kSkinny && layout.rows == base::MatmulRows::kIndependent &&
        layout.size(kN) < kMinSkinnyN)
      max_splits = std::min(k / kMinSkinnySplitK, kWantedIndependentTasks);
    if (method == Method::kOpenBlas ||
        (method == Method::kAmx && layout.rows == base::MatmulRows::kAny))
      max_splits = std::min(k / kMinBlasSplitK, kMaxBlasPartials / layout.outputs());
  } else {
    largest = MicrokernelTile(layout, method);
    // Independent rows are all in one tile, so its height cancels out.
    const Count tiles = CeilDiv(layout.outputs(), area() * largest[kBatch]);
    const Count tasks =
        layout.rows == base::MatmulRows::kAny ? kWantedTasks : kWantedIndependentTasks;
    max_splits = std::min({k / kMinSplitK, k / largest[kK] / kMinTilesPerSplit, tasks / tiles});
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
  const double factor =
      method == Method::kSkinny || method == Method::kAmx ? kWeightTrafficFactor : 1;
  useful_threads =
      static_cast<Count>(std::clamp(factor * bytes / kBytesPerThread, 1.0, double{kMaxThreads}));
}

Extents Tiling::TileFor(const base::MatmulLayout& layout, Count threads) const {
  if (!HasLargeTiles(method)) return largest;

  const Count row_granule = method == Method::kAmx ? kMinAmxBandRows : kBlasGranule;
  const Count column_granule = method == Method::kSkinny ? kSkinnyTileRows : kBlasGranule;
  const auto side = [&](std::size_t d, Count count) {
    const Count granule = d == kM ? row_granule : column_granule;
    return std::min(CeilDiv(CeilDiv(layout.size(d), count), granule) * granule, largest[d]);
  };
  const Count fewest_rows = CeilDiv(layout.size(kM), largest[kM]);
  const Count fewest_columns = CeilDiv(layout.size(kN), largest[kN]);
  // Tries each number of row bands, and keeps the tile whose waves of tasks take the least time.
  Extents best = largest;
  double least = std::numeric_limits<double>::infinity();
  const Count most_rows =
      std::min(fewest_rows + threads - 1, CeilDiv(layout.size(kM), row_granule));
  for (Count down = fewest_rows; down <= most_rows; ++down) {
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
