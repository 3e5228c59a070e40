// Plans the tiles of gemm_smem_tile.cu. A block's threads first cover the register tiles of one
// matrix, then further matrices of the batch while shared memory lasts, and then slices of K.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>

#include "gpu/matmul/kernels.h"
#include "gpu/matmul/tuning.h"
#include "gpu/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

using math::CeilDiv;
using Extents = std::array<int, 4>;

// The most dynamic shared memory that a kernel gets without opting in.
constexpr int kMaxSharedBytes = 48 << 10;
// Slices are added by shuffles, within a logical warp.
constexpr std::int64_t kMaxSlices = 32;

std::int64_t FloorPowerOfTwo(std::int64_t n) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(n, 1))));
}

// Returns `size` if that is at most `most`, or else a power of two, which keeps tiles aligned.
int TileExtent(std::int64_t size, std::int64_t most) {
  return static_cast<int>(size <= most ? size : FloorPowerOfTwo(most));
}

Extents ChooseTile(const base::MatmulLayout& layout, std::int64_t budget) {
  const auto size = static_cast<std::int64_t>(ElementSize(layout.dtype));
  const std::int64_t k = std::max<std::int64_t>(layout.size(kK), 1);
  const auto thread_tiles = [](std::int64_t extent) {
    return CeilDiv<std::int64_t>(extent, kThreadTile);
  };
  const std::int64_t threads =
      std::min<std::int64_t>(kTileThreads, budget / (kThreadTile * kThreadTile * size));
  const std::int64_t longest =
      std::max<std::int64_t>(budget / std::min(k * size, kMinTileKBytes), kThreadTile);
  const std::int64_t width =
      std::max(threads / thread_tiles(layout.size(kM)),
               threads / (k <= kMaxThinSide ? kThinThreadRows : kThreadRows));

  Extents tile;
  tile[kN] = TileExtent(layout.size(kN), std::min(longest, kThreadTile * width));
  tile[kM] = TileExtent(layout.size(kM),
                        std::min(longest, kThreadTile * (threads / thread_tiles(tile[kN]))));
  const std::int64_t bytes_per_k = (tile[kM] + tile[kN]) * size;
  tile[kK] = TileExtent(k, budget / bytes_per_k);
  const std::int64_t items = std::min(threads / (thread_tiles(tile[kM]) * thread_tiles(tile[kN])),
                                      budget / (bytes_per_k * tile[kK]));
  const std::int64_t most = tile[kK] < k                 ? 1
                            : items >= 2 * kBatchGranule ? items / kBatchGranule * kBatchGranule
                                                         : FloorPowerOfTwo(items);
  tile[kBatch] = static_cast<int>(std::min(layout.size(kBatch), most));
  return tile;
}

// Lays out an operand's tile at `end` in shared memory, in the order of its strides, and advances
// `end`. Rows and matrices are padded to an odd number of packs, against bank conflicts. Those that
// are contiguous merge into one run instead, unless their length is an even number of packs.
SharedTile MakeSharedTile(const base::MatmulLayout& layout, const Extents& tile,
                          std::size_t operand, int& end) {
  const auto pack = static_cast<int>(kPackBytes / ElementSize(layout.dtype));
  SharedTile shared{};
  shared.offset = end;
  for (std::size_t d = 0; d < tile.size(); ++d) shared.strides[d] = layout.stride(operand, d);
  const auto extent = [&](std::size_t d) { return shared.strides[d] == 0 ? 1 : tile[d]; };
  const auto [rows, columns] = base::kMatrixAxes[operand];
  std::array<std::size_t, 3> order{columns, rows, kBatch};
  std::ranges::sort(order, {}, [&](std::size_t d) {
    return std::tuple(extent(d) == 1, std::abs(shared.strides[d]), d);
  });

  std::array<int, 3> counts{extent(order[0]), 1, 1};
  int span = counts[0];
  shared.pitches[order[0]] = span > 1 ? 1 : 0;
  shared.has_packs = shared.strides[order[0]] == 1;
  for (std::size_t level = 1; level < order.size(); ++level) {
    const std::size_t d = order[level];
    const std::size_t before = order[level - 1];
    if (extent(d) == 1) break;
    const bool adjoins = shared.merged + 1U == level && tile[before] == layout.size(before) &&
                         shared.strides[d] == shared.strides[order[0]] * span;
    if (adjoins && span % (2 * pack) != 0) {
      ++shared.merged;
      counts[0] *= extent(d);
    } else {
      span = (CeilDiv(span, pack) | 1) * pack;
      counts[level] = extent(d);
      shared.has_packs &= shared.strides[d] % pack == 0;
    }
    shared.pitches[d] = span;
    span *= extent(d);
  }
  for (std::size_t level = 0; level < order.size(); ++level) {
    shared.order[level] = static_cast<std::uint8_t>(order[level]);
    shared.steps[level] = shared.strides[order[level]];
    shared.shared_steps[level] = shared.pitches[order[level]];
  }
  shared.elements_in_run = Divider(counts[0]);
  shared.packs_in_run = Divider(CeilDiv(counts[0], pack));
  shared.runs_in_plane = Divider(counts[1]);
  end += CeilDiv(span, pack) * pack;
  return shared;
}

}  // namespace

SmemTiling PlanSmemTiling(const base::MatmulLayout& layout) {
  const auto size = static_cast<int>(ElementSize(layout.dtype));
  SmemTiling tiling{};
  // Halve the budget until all tiles fit. `out` overlays `a` and `b`, and the addend comes last.
  for (std::int64_t budget = kTileBudgetBytes;
       tiling.shared_bytes == 0 || tiling.shared_bytes + tiling.addend_bytes > kMaxSharedBytes;
       budget /= 2) {
    tiling.tile = ChooseTile(layout, budget);
    int out = 0;
    int end = 0;
    for (const std::size_t operand : {kOut, kA, kB})
      tiling.shared[operand] =
          MakeSharedTile(layout, tiling.tile, operand, operand == kOut ? out : end);
    end = std::max(end, out);
    tiling.shared_bytes = end * size;
    tiling.shared[kAddend] = MakeSharedTile(layout, tiling.tile, kAddend, end);
    tiling.addend_bytes = end * size - tiling.shared_bytes;
  }

  const Extents& tile = tiling.tile;
  std::array<std::int64_t, 4> counts;
  for (std::size_t d = 0; d < counts.size(); ++d) {
    tiling.sizes[d] = layout.size(d);
    counts[d] = CeilDiv<std::int64_t>(layout.size(d), tile[d]);
  }
  const std::int64_t tiles = counts[kBatch] * counts[kM] * counts[kN];
  const std::int64_t steps = std::max<std::int64_t>(
      CeilDiv(counts[kK], CeilDiv(kSplitKBlocks, tiles)), kMinIterationsPerSplit);
  const std::int64_t splits = std::max<std::int64_t>(CeilDiv(counts[kK], steps), 1);
  tiling.k_per_split = steps * tile[kK];
  tiling.splits = Divider(splits);
  tiling.blocks = tiles * splits;
  // A grid that is too large is refused at the launch.
  tiling.row_tiles = Divider(std::min(counts[kM], kMaxBlocks * 2));
  tiling.column_tiles = Divider(std::min(counts[kN], kMaxBlocks * 2));

  tiling.thread_rows = Divider(CeilDiv(tile[kM], kThreadTile));
  tiling.thread_columns = Divider(CeilDiv(tile[kN], kThreadTile));
  const std::int64_t thread_tiles =
      std::int64_t{tile[kBatch]} * tiling.thread_rows.divisor() * tiling.thread_columns.divisor();

  const std::int64_t slices =
      FloorPowerOfTwo(std::min({kTileThreads / thread_tiles, kMaxSlices, tile[kK] / kMinSliceK}));
  tiling.slice_bits = std::countr_zero(static_cast<std::uint64_t>(slices));
  return tiling;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
