#pragma once

// How tile_scan.cuh cuts a scan into tiles. A tile is a box of [rows, length, columns] that one
// block holds in shared memory, as `rows * length` positions of `columns` elements each. The
// positions are divided into slices, and a thread takes one column of one slice.
//
// Short segments lie whole in a tile, as many as fit. Long ones are cut into pieces, with a tile
// for each; the tiles of the same segments form a chain.

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/primitives/offset_calculator.h"
#include "math/divider.h"
#include "ops/scan/scan_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kCacheLineBytes = 128;

struct ScanTile {
  std::array<std::int64_t, 2> at;  // The offsets of its first element in input and output.
  std::uint32_t rows, length, columns;
  // Which piece of which chain it is.
  std::uint32_t piece;
  std::uint32_t chain;
};

// The order in which a block visits a tile of one operand, with the smallest stride innermost. A
// thread finds its first element by division, and then strides along the outermost axis.
struct TileWalk {
  bool is_flat;          // The tile has the same layout in global and in shared memory.
  bool is_transposed;    // The inner axis is the length, and the middle one the columns.
  bool has_packs;        // Each run of the inner axis is whole packs, aligned as the first.
  bool loops_over_rows;  // Or else the middle axis, as there is only one row.
  math::Divider<std::uint32_t> inner, middle;
  std::int64_t inner_stride, middle_stride, row_stride;
  std::uint32_t inner_pitch, middle_pitch, row_pitch;  // The strides in shared memory.
  // How much of the outermost axis the block covers at once: [0] with elements, [1] with packs.
  math::Divider<std::uint32_t> loop_steps[2];
};

struct ScanTiling {
  // Tile numbers have 32 bits. This many tiles hold terabytes, unless nearly all axes are tiny.
  static constexpr std::int64_t kMaxTiles = 1 << 30;

  struct Bytes {
    int input;  // The size of an input element.
    int out;    // The size of an output element.
    int smem;   // About the most shared memory that a tile may take.
    // Whether combining two totals is costly, so that a thread should have all the items that fit.
    bool has_costly_totals = false;
  };

  ScanTiling(const base::ScanLayout& layout, Bytes bytes);

  constexpr bool IsChained() const { return pieces.divisor() > 1; }

  // The earlier pieces of a chain have lower numbers.
  constexpr ScanTile Tile(std::uint32_t number) const {
    const auto [rest, column_group] = column_groups.Divide(number);
    const auto [row_groups_before, piece] = pieces.Divide(rest);
    const auto [batch_index, row_group] = row_groups.Divide(row_groups_before);
    ScanTile tile{};
    tile.at = batch(batch_index);
    tile.piece = piece;
    tile.chain = row_groups_before * column_groups.divisor() + column_group;
    const auto enter = [&tile](const Extent& extent, std::uint32_t group) {
      const auto first = std::int64_t{group} * extent.step;
      for (std::size_t k = 0; k < 2; ++k) tile.at[k] += first * extent.strides[k];
      return extent.size - first < extent.step ? static_cast<std::uint32_t>(extent.size - first)
                                               : extent.step;
    };
    tile.rows = enter(rows, row_group);
    tile.length = enter(along, piece);
    tile.columns = enter(columns, column_group);
    return tile;
  }

  struct Extent {
    std::int64_t size;
    std::int64_t strides[2];
    std::uint32_t step;  // The size of a whole tile along this axis.
  };

  Extent rows{}, along{}, columns{};
  math::Divider<std::uint32_t> column_groups, pieces, row_groups;
  std::int64_t count = 0;

  std::uint32_t pitch = 1;  // The stride between positions in shared memory.
  std::uint32_t slices = 1;
  std::uint32_t items = 1;  // The positions in a slice.
  math::Divider<std::uint32_t> by_columns, by_length, by_items;
  std::size_t shared_bytes = 0;

  // See look_back.cuh.
  std::uint32_t radix_bits = 0;
  std::int64_t node_count = 0;

  // Each of the first `prefetching_tiles` blocks prefetches a later tile into L2.
  std::uint32_t prefetching_tiles = 0;
  std::uint32_t prefetch_distance = 0;
  math::Divider<std::uint32_t> cache_lines_per_run;

  TileWalk input_walk{}, out_walk{};
  OffsetCalculator<Width<std::uint32_t, std::int64_t, Tensor::kMaxRank>, 2> batch;

 private:
  void ChooseTileShape(Bytes bytes, std::int64_t elements);
  void PlanPrefetch(Bytes bytes);
  TileWalk WalkOf(std::size_t operand, int size) const;
  bool IsTransposed(std::size_t operand) const;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
