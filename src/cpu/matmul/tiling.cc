#include "cpu/matmul/tiling.h"

#include <algorithm>
#include <limits>

#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::matmul {
namespace {

using Count = std::int64_t;
using Method = Tiling::Method;
using math::CeilDiv;

// With a side this short, a product is bound by memory, and a library's packing is pure loss.
constexpr Count kFew = 8;
// The elements of one operand in a tile of our own loops, and in one of many small matrices.
constexpr Count kTileElements = 16384;
constexpr Count kBatchElements = 4096;
// The sides of the library's tiles if they are staged, and if they are not.
constexpr Count kStagedSide = 768;
constexpr Count kDirectSide = Count{1} << 30;
// Enough for a large machine.
constexpr Count kWantedTasks = 128;

Method MethodFor(const base::MatmulLayout& layout) {
  const auto [shorter, longer] = std::minmax({layout.size(kM), layout.size(kN)});
  const Count k = layout.size(kK);
  if (IsFloatingPoint(layout.dtype) && longer > 32 && shorter > kFew && k > kFew)
    return Method::kOpenBlas;
  // Gemv may stage the smaller factor, or both if strips would leave their vectors mostly empty.
  const bool is_dense = layout.IsDense(layout.size(kM) >= layout.size(kN) ? kA : kB, kK);
  const bool is_narrow = layout.size(kN) <= 4 || !layout.IsDense(kB, kN);
  const Count min_k = shorter > 1 ? 128 : is_dense && longer >= kManyDots ? kShortestDot : 16;
  return k >= min_k && ((is_dense && shorter <= kFew && is_narrow) || longer == 1)
             ? Method::kGemv
             : Method::kRegisterTile;
}

Extents MicrokernelTile(const base::MatmulLayout& layout, Method method) {
  const Count rows = layout.size(kM);
  const Count columns = layout.size(kN);
  const Count k = std::max<Count>(layout.size(kK), 1);
  Extents tile;
  if (method == Method::kGemv) {
    tile[kK] = std::min(k, rows * columns == 1 ? kTileElements / 4 : kTileElements / kFew);
    tile[kM] = std::min(rows, 2 * kTileElements / tile[kK]);
    tile[kN] = std::min(columns, 2 * kTileElements / tile[kK]);
  } else {
    // A thin product streams long rows. Otherwise a tile of `b` stays in the cache.
    const Count long_row = std::max<Count>(1024, kBatchElements / std::max(rows, k));
    tile[kN] = std::min<Count>(columns, std::min(rows, k) <= kFew ? long_row : 128);
    tile[kK] = std::min({k, kTileElements / tile[kN], Count{512}});
    tile[kM] = std::min(rows, kTileElements / std::max(tile[kN], tile[kK]) / 4 * 4);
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
    max_splits = std::min(k / 2048, kWantedTasks * kTileElements / 2 / layout.outputs());
  } else {
    largest = MicrokernelTile(layout, method);
    const Count tiles = CeilDiv(layout.outputs(), area() * largest[kBatch]);
    max_splits = std::min({k / 128, k / largest[kK] / 2, kWantedTasks / tiles});
  }
  max_splits = std::clamp<Count>(max_splits, 1, kWantedTasks);
  const Count unit = method == Method::kOpenBlas ? 16 : largest[kK];
  k_per_split = std::max<Count>(CeilDiv(CeilDiv(k, max_splits), unit), 1) * unit;
  splits = std::max<Count>(CeilDiv(k, k_per_split), 1);

  // A core does about 8 multiplications of floats in the time that it moves a byte.
  const auto real = [&](std::size_t d) { return static_cast<double>(layout.size(d)); };
  const double elements = real(kM) * real(kN) + (real(kM) + real(kN)) * real(kK);
  const double bytes = real(kBatch) * (4 * elements + real(kM) * real(kN) * real(kK) / 8);
  useful_threads = static_cast<Count>(std::clamp(bytes / kBytesPerThread, 1.0, 4096.0));
}

Extents Tiling::TileFor(const base::MatmulLayout& layout, Count threads) const {
  if (method != Method::kOpenBlas) return largest;
  // What packing a row or a column costs, in rows or columns of arithmetic.
  constexpr double kPacking = 32;
  const auto side = [&](std::size_t d, Count count) {
    return std::min(CeilDiv<Count>(CeilDiv(layout.size(d), count), 16) * 16, largest[d]);
  };
  const Count fewest_rows = CeilDiv(layout.size(kM), largest[kM]);
  const Count fewest_columns = CeilDiv(layout.size(kN), largest[kN]);
  Extents best = largest;
  double least = std::numeric_limits<double>::infinity();
  for (Count down = fewest_rows; down < fewest_rows + threads; ++down) {
    const Count bands = layout.size(kBatch) * splits * down;
    const Count waves = CeilDiv(bands * fewest_columns, threads);
    const Count rows = side(kM, down);
    const Count columns = side(kN, waves * threads / bands);
    const double cost =
        static_cast<double>(waves) *
        (static_cast<double>(rows * columns) + kPacking * static_cast<double>(rows + columns));
    if (cost >= least) continue;
    least = cost;
    best[kM] = rows;
    best[kN] = columns;
  }
  return best;
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul
