#include "cpu/matmul/tiling.h"

#include <algorithm>
#include <limits>

#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::blas {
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

Method MethodFor(const base::ProductLayout& layout) {
  const auto [shorter, longer] = std::minmax({layout.size(kRow), layout.size(kColumn)});
  const Count depth = layout.size(kDepth);
  if (IsFloatingPoint(layout.dtype) && longer > 32 && shorter > kFew && depth > kFew)
    return Method::kLibrary;
  // Dots may stage the smaller factor, or both if strips would leave their vectors mostly empty.
  const bool is_dense =
      layout.IsDense(layout.size(kRow) >= layout.size(kColumn) ? kLeft : kRight, kDepth);
  const bool is_narrow = layout.size(kColumn) <= 4 || !layout.IsDense(kRight, kColumn);
  const Count least_depth = shorter > 1 ? 128 : is_dense && longer >= kManyDots ? kShortestDot : 16;
  return depth >= least_depth && ((is_dense && shorter <= kFew && is_narrow) || longer == 1)
             ? Method::kDots
             : Method::kStrips;
}

Extents OwnTile(const base::ProductLayout& layout, Method method) {
  const Count rows = layout.size(kRow);
  const Count columns = layout.size(kColumn);
  const Count depth = std::max<Count>(layout.size(kDepth), 1);
  Extents tile;
  if (method == Method::kDots) {
    tile[kDepth] = std::min(depth, rows * columns == 1 ? kTileElements / 4 : kTileElements / kFew);
    tile[kRow] = std::min(rows, 2 * kTileElements / tile[kDepth]);
    tile[kColumn] = std::min(columns, 2 * kTileElements / tile[kDepth]);
  } else {
    // A thin product streams long rows. Otherwise a tile of `b` stays in the cache.
    const Count long_row = std::max<Count>(1024, kBatchElements / std::max(rows, depth));
    tile[kColumn] = std::min<Count>(columns, std::min(rows, depth) <= kFew ? long_row : 128);
    tile[kDepth] = std::min({depth, kTileElements / tile[kColumn], Count{512}});
    tile[kRow] = std::min(rows, kTileElements / std::max(tile[kColumn], tile[kDepth]) / 4 * 4);
  }
  const Count matrix =
      std::max({tile[kRow] * tile[kColumn], tile[kRow] * depth, depth * tile[kColumn]});
  tile[kBatch] =
      tile[kDepth] < depth ? 1 : std::clamp<Count>(kBatchElements / matrix, 1, layout.size(kBatch));
  return tile;
}

bool Suits(const base::ProductLayout& layout, Method method, std::size_t operand) {
  if (method == Method::kLibrary)
    return operand == kAddend || layout.ForLibrary(operand).has_value();
  if (operand == kOut || operand == kAddend) return layout.IsDense(operand, kColumn);
  if (method == Method::kDots) return layout.IsDense(operand, kDepth);
  return operand == kLeft || layout.IsDense(kRight, kColumn) || layout.size(kDepth) == 0;
}

}  // namespace

Tiling::Tiling(const base::ProductLayout& layout) : method(MethodFor(layout)) {
  const bool converts = ElementSize(layout.dtype) < 4;
  for (std::size_t k = 0; k < is_staged.size(); ++k)
    is_staged[k] = converts || !Suits(layout, method, k);
  const Count depth = layout.size(kDepth);
  const auto area = [&] { return largest[kRow] * largest[kColumn]; };
  Count most_parts = 0;
  if (method == Method::kLibrary) {
    const Count side = std::ranges::count(is_staged, true) > 0 ? kStagedSide : kDirectSide;
    for (std::size_t d = 0; d < largest.size(); ++d)
      largest[d] = std::min(layout.size(d), d == kBatch ? 1 : side);
    most_parts = std::min(depth / 2048, kWantedTasks * kTileElements / 2 / layout.outputs());
  } else {
    largest = OwnTile(layout, method);
    const Count tiles = CeilDiv(layout.outputs(), area() * largest[kBatch]);
    most_parts = std::min({depth / 128, depth / largest[kDepth] / 2, kWantedTasks / tiles});
  }
  most_parts = std::clamp<Count>(most_parts, 1, kWantedTasks);
  const Count unit = method == Method::kLibrary ? 16 : largest[kDepth];
  part_depth = std::max<Count>(CeilDiv(CeilDiv(depth, most_parts), unit), 1) * unit;
  parts = std::max<Count>(CeilDiv(depth, part_depth), 1);

  // A core does about 8 multiplications of floats in the time that it moves a byte.
  const auto real = [&](std::size_t d) { return static_cast<double>(layout.size(d)); };
  const double elements = real(kRow) * real(kColumn) + (real(kRow) + real(kColumn)) * real(kDepth);
  const double bytes =
      real(kBatch) * (4 * elements + real(kRow) * real(kColumn) * real(kDepth) / 8);
  useful_threads = static_cast<Count>(std::clamp(bytes / kBytesPerThread, 1.0, 4096.0));
}

Extents Tiling::TileFor(const base::ProductLayout& layout, Count threads) const {
  if (method != Method::kLibrary) return largest;
  // What packing a row or a column costs, in rows or columns of arithmetic.
  constexpr double kPacking = 32;
  const auto side = [&](std::size_t d, Count count) {
    return std::min(CeilDiv<Count>(CeilDiv(layout.size(d), count), 16) * 16, largest[d]);
  };
  const Count fewest_rows = CeilDiv(layout.size(kRow), largest[kRow]);
  const Count fewest_columns = CeilDiv(layout.size(kColumn), largest[kColumn]);
  Extents best = largest;
  double least = std::numeric_limits<double>::infinity();
  for (Count down = fewest_rows; down < fewest_rows + threads; ++down) {
    const Count bands = layout.size(kBatch) * parts * down;
    const Count waves = CeilDiv(bands * fewest_columns, threads);
    const Count rows = side(kRow, down);
    const Count columns = side(kColumn, waves * threads / bands);
    const double cost =
        static_cast<double>(waves) *
        (static_cast<double>(rows * columns) + kPacking * static_cast<double>(rows + columns));
    if (cost >= least) continue;
    least = cost;
    best[kRow] = rows;
    best[kColumn] = columns;
  }
  return best;
}

}  // namespace infini::ops::inline triops_abi::cpu::blas
