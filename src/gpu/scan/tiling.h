#pragma once

// How a scan is cut into tiles. A tile is a box of [rows, length, columns] that one block holds in
// shared memory, as its image: `rows * length` places of `columns` elements each. A thread takes
// one column of one slice of the places.
//
// Short lines lie whole in a tile, as many as fit. Long ones are cut into pieces, a tile for each.

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/primitives/offset_calculator.h"
#include "math/divider.h"
#include "ops/scan/scan_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// What one request brings into the cache.
inline constexpr unsigned kCacheLineBytes = 128;

struct ScanTile {
  std::array<std::int64_t, 2> at;  // Its first element in the input and in the output.
  std::uint32_t rows, length, columns;
  std::uint32_t piece;
  std::uint32_t chain;  // The same for the pieces of the same lines.
};

// The order in which a block visits a tile of one operand: the densest axis first. A thread finds
// an element by division, and then sweeps on from there along the outermost axis.
struct TileWalk {
  bool is_flat;          // Memory has the tile just as the image does.
  bool is_transposed;    // The inner axis is the length, and the middle one the columns.
  bool has_packs;        // Each run of the inner axis is whole packs, aligned as the first.
  bool loops_over_rows;  // Or else the middle axis, as there is only one row.
  math::Divider<std::uint32_t> inner, middle;
  std::int64_t inner_stride, middle_stride, row_stride;
  std::uint32_t inner_pitch, middle_pitch, row_pitch;  // The same in the image.
  // How far a sweep steps, which is as far as the block's threads reach: with elements, with packs.
  math::Divider<std::uint32_t> loop_steps[2];
};

struct ScanTiling {
  // So many hold terabytes, unless nearly all axes are tiny and cannot be merged.
  static constexpr std::int64_t kMaxTiles = 1 << 30;

  struct Bytes {
    int input;  // Of an element.
    int out;
    int smem;  // About the most that it may take.
  };

  ScanTiling(const base::ScanLayout& layout, Bytes bytes);

  constexpr bool IsChained() const { return pieces.divisor() > 1; }

  // A tile's earlier pieces have lower numbers.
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
    std::uint32_t step;  // A whole tile's size.
  };

  Extent rows{}, along{}, columns{};
  math::Divider<std::uint32_t> column_groups, pieces, row_groups;
  std::int64_t count = 0;

  std::uint32_t pitch = 1;  // From one place of the image to the next.
  std::uint32_t slices = 1;
  std::uint32_t items = 1;  // The places of a slice.
  math::Divider<std::uint32_t> by_columns, by_length, by_items;
  std::size_t shared_bytes = 0;

  // See look_back.cuh.
  std::uint32_t radix_bits = 0;
  std::int64_t node_count = 0;

  // The first `prefetching_tiles` blocks ask the cache for the input of the tile this far
  // `prefetch_distance`.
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
