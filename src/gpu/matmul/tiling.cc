// Picks the tile of a product. The threads of a block go to its cells, then to further matrices of
// the batch while shared memory lasts, and then to slices of the depth.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>

#include "gpu/matmul/methods.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas {
namespace {

using math::CeilDiv;
using Extents = std::array<int, 4>;

// For the tiles of both factors: enough loads in flight, and room for 8 blocks on a processor.
constexpr std::int64_t kFactorBytes = 20 << 10;
constexpr int kMaxSharedBytes = 48 << 10;
// Of a long depth, a tile takes at least this much at a time.
constexpr std::int64_t kDepthBytes = 128;
constexpr std::int64_t kMaxSlices = 32;
// A few times what a device runs at once.
constexpr std::int64_t kWantedBlocks = 2048;

std::int64_t PowerBelow(std::int64_t n) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(n, 1))));
}

// All of `size`, or else a power of two, which keeps the tiles aligned.
int Cut(std::int64_t size, std::int64_t most) {
  return static_cast<int>(size <= most ? size : PowerBelow(most));
}

Extents ChooseTile(const base::ProductLayout& layout, std::int64_t budget) {
  const auto size = static_cast<std::int64_t>(ElementSize(layout.dtype));
  const std::int64_t depth = std::max<std::int64_t>(layout.size(kDepth), 1);
  const auto cells = [](std::int64_t extent) { return CeilDiv<std::int64_t>(extent, kCell); };
  const std::int64_t threads =
      std::min<std::int64_t>(kTileThreads, budget / (kCell * kCell * size));
  const std::int64_t longest =
      std::max<std::int64_t>(budget / std::min(depth * size, kDepthBytes), kCell);
  // With little depth, long rows of `out` matter more than a square tile.
  const std::int64_t width =
      std::max(threads / cells(layout.size(kRow)), depth <= 8 ? threads / 2 : threads / 8);

  Extents tile;
  tile[kColumn] = Cut(layout.size(kColumn), std::min(longest, kCell * width));
  tile[kRow] = Cut(layout.size(kRow), std::min(longest, kCell * (threads / cells(tile[kColumn]))));
  const std::int64_t layer = (tile[kRow] + tile[kColumn]) * size;
  tile[kDepth] = Cut(depth, budget / layer);
  const std::int64_t items = std::min(threads / (cells(tile[kRow]) * cells(tile[kColumn])),
                                      budget / (layer * tile[kDepth]));
  const std::int64_t most = tile[kDepth] < depth ? 1
                            : items >= 16        ? items / 8 * 8
                                                 : PowerBelow(items);
  tile[kBatch] = static_cast<int>(std::min(layout.size(kBatch), most));
  return tile;
}

// The image keeps the order of the operand's memory. Lines and matrices are an odd number of packs
// apart, which spreads them over the banks, unless they adjoin and need no such help.
Image MakeImage(const base::ProductLayout& layout, const Extents& tile, std::size_t operand,
                int& end) {
  const auto pack = static_cast<int>(kPackBytes / ElementSize(layout.dtype));
  Image image{};
  image.offset = end;
  for (std::size_t d = 0; d < tile.size(); ++d) image.strides[d] = layout.stride(operand, d);
  const auto extent = [&](std::size_t d) { return image.strides[d] == 0 ? 1 : tile[d]; };
  const auto [rows, columns] = base::kMatrixAxes[operand];
  std::array<std::size_t, 3> order{columns, rows, kBatch};
  std::ranges::sort(order, {}, [&](std::size_t d) {
    return std::tuple(extent(d) == 1, std::abs(image.strides[d]), d);
  });

  std::array<int, 3> counts{extent(order[0]), 1, 1};
  int span = counts[0];
  image.pitches[order[0]] = span > 1 ? 1 : 0;
  image.has_packs = image.strides[order[0]] == 1;
  for (std::size_t level = 1; level < order.size(); ++level) {
    const std::size_t d = order[level];
    const std::size_t before = order[level - 1];
    if (extent(d) == 1) break;
    const bool adjoins = image.merged + 1U == level && tile[before] == layout.size(before) &&
                         image.strides[d] == image.strides[order[0]] * span;
    if (adjoins && span % (2 * pack) != 0) {
      ++image.merged;
      counts[0] *= extent(d);
    } else {
      span = (CeilDiv(span, pack) | 1) * pack;
      counts[level] = extent(d);
      image.has_packs &= image.strides[d] % pack == 0;
    }
    image.pitches[d] = span;
    span *= extent(d);
  }
  for (std::size_t level = 0; level < order.size(); ++level) {
    image.order[level] = static_cast<std::uint8_t>(order[level]);
    image.steps[level] = image.strides[order[level]];
    image.shared_steps[level] = image.pitches[order[level]];
  }
  image.elements_in_run = Divider(counts[0]);
  image.packs_in_run = Divider(CeilDiv(counts[0], pack));
  image.runs_in_plane = Divider(counts[1]);
  image.planes = counts[2];
  end += CeilDiv(span, pack) * pack;
  return image;
}

}  // namespace

Tiling TileProduct(const base::ProductLayout& layout) {
  const auto size = static_cast<int>(ElementSize(layout.dtype));
  Tiling tiling{};
  // `out` takes the place of the factors once they are used up, and the addend comes last.
  for (std::int64_t budget = kFactorBytes;
       tiling.shared_bytes == 0 || tiling.shared_bytes + tiling.addend_bytes > kMaxSharedBytes;
       budget /= 2) {
    tiling.tile = ChooseTile(layout, budget);
    int out = 0;
    int end = 0;
    for (const std::size_t k : {kOut, kLeft, kRight})
      tiling.images[k] = MakeImage(layout, tiling.tile, k, k == kOut ? out : end);
    end = std::max(end, out);
    tiling.shared_bytes = end * size;
    tiling.images[kAddend] = MakeImage(layout, tiling.tile, kAddend, end);
    tiling.addend_bytes = end * size - tiling.shared_bytes;
  }

  const Extents& tile = tiling.tile;
  std::array<std::int64_t, 4> counts;
  for (std::size_t d = 0; d < counts.size(); ++d) {
    tiling.sizes[d] = layout.size(d);
    counts[d] = CeilDiv<std::int64_t>(layout.size(d), tile[d]);
  }
  const std::int64_t tiles = counts[kBatch] * counts[kRow] * counts[kColumn];
  const std::int64_t steps =
      std::max<std::int64_t>(CeilDiv(counts[kDepth], CeilDiv(kWantedBlocks, tiles)), 2);
  const std::int64_t parts = std::max<std::int64_t>(CeilDiv(counts[kDepth], steps), 1);
  tiling.part_depth = steps * tile[kDepth];
  tiling.parts = Divider(parts);
  tiling.blocks = tiles * parts;
  // A grid that is too large is refused at the launch.
  tiling.row_tiles = Divider(std::min(counts[kRow], kMaxBlocks * 2));
  tiling.column_tiles = Divider(std::min(counts[kColumn], kMaxBlocks * 2));

  tiling.cell_rows = Divider(CeilDiv(tile[kRow], kCell));
  tiling.cell_columns = Divider(CeilDiv(tile[kColumn], kCell));
  const std::int64_t cells =
      std::int64_t{tile[kBatch]} * tiling.cell_rows.divisor() * tiling.cell_columns.divisor();
  // Joining the slices costs as much as a few steps of depth.
  const std::int64_t slices =
      PowerBelow(std::min({kTileThreads / cells, kMaxSlices, std::int64_t{tile[kDepth] / 8}}));
  tiling.slice_bits = std::countr_zero(static_cast<std::uint64_t>(slices));
  return tiling;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas
