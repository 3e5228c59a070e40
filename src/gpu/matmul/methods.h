#pragma once

// The portable kernels of products. If there are too few outputs to fill the device, dots and tiles
// cut the depth into parts, whose sums a second kernel adds in a fixed order.

#include <array>
#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "math/divider.h"
#include "ops/matmul/matmul_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas {

using base::kAddend, base::kLeft, base::kOut, base::kRight;
using base::kBatch, base::kColumn, base::kDepth, base::kRow;
using Divider = math::Divider<std::uint32_t>;

// Groups of `lanes` threads, one for each part of each output.
struct Groups {
  Groups(const base::ProductLayout& layout, unsigned lanes, std::int64_t parts);

  std::array<core::Axis, 3> axes;
  Divider parts, columns, rows;
  std::uint32_t count;
  unsigned lane_bits;
};

// The sums of the parts, which adjoin for each output.
class PartialSums {
 public:
  PartialSums(const base::ProductLayout& layout, std::int64_t parts, core::Workspace& workspace);

  // Null if there is one part.
  void* In(const core::Context& context) const { return parts_ > 1 ? sums_.In(context) : nullptr; }
  void Finish(const core::Context& context, const base::ProductData& data) const;

 private:
  DataType dtype_;
  std::int64_t parts_;
  std::optional<Groups> groups_;
  core::Workspace::Part<char> sums_;
};

// Each output is a dot product that a few lanes read in packs. See gemv.cu.
class Dots {
 public:
  static bool Serves(const base::ProductLayout& layout);

  Dots(const base::ProductLayout& layout, core::Workspace& workspace);
  void Run(const core::Context& context, const base::ProductData& data) const;

 private:
  base::ProductLayout layout_;
  bool reads_packs_;
  Groups groups_;
  PartialSums partial_;
};

inline constexpr unsigned kTileThreads = 128;
// A thread sums this many rows by this many columns.
inline constexpr int kCell = 4;

struct CellGrid {
  std::array<core::Axis, 4> axes;
  Divider columns, rows;  // Of cells.
  std::uint32_t count;
  bool prefetches;  // It shortens a small call, and would slow a large one.
};

// A thread for each cell, with no shared memory. See gemm_register_tile.cu.
class Cells {
 public:
  static bool Serves(const base::ProductLayout& layout);

  explicit Cells(const base::ProductLayout& layout);
  void Run(const core::Context& context, const base::ProductData& data) const;

 private:
  DataType dtype_;
  std::array<bool, 4> has_packs_{};  // By operand.
  bool is_tall_;                     // Whether a cell has `kCell` rows, or else one.
  CellGrid grid_{};
};

// How the tile of one operand lies in shared memory, and is copied. It is a series of runs, which
// span its first `merged + 1` axes in `order`.
struct Image {
  std::array<std::int64_t, 4> strides;  // In global memory, by axis.
  std::array<int, 4> pitches;           // In shared memory, by axis.
  int offset;                           // In shared memory.

  // The rest are in the order of the copy. An axis that is broadcast has an extent of 1.
  std::array<std::uint8_t, 3> order;
  std::uint8_t merged;
  bool has_packs;  // Whether every run of a tile is aligned to a pack if its first is.
  std::array<std::int64_t, 3> steps;
  std::array<int, 3> shared_steps;
  Divider elements_in_run, packs_in_run, runs_in_plane;
  int planes;
};

struct Tiling {
  std::array<std::int64_t, 4> sizes;
  std::array<int, 4> tile;
  Divider parts, column_tiles, row_tiles;
  std::int64_t part_depth;
  // A thread's number is its item, its cell's row and column, and its slice of the depth.
  Divider cell_rows, cell_columns;
  int slice_bits;
  std::array<Image, 4> images;

  std::int64_t blocks;
  int shared_bytes, addend_bytes;
};

Tiling TileProduct(const base::ProductLayout& layout);

// Tiles in shared memory, for any shape and strides. See gemm_smem_tile.cu.
class Tiles {
 public:
  Tiles(const base::ProductLayout& layout, core::Workspace& workspace)
      : dtype_(layout.dtype),
        tiling_(TileProduct(layout)),
        partial_(layout, tiling_.parts.divisor(), workspace) {}

  void Run(const core::Context& context, const base::ProductData& data) const;

 private:
  DataType dtype_;
  Tiling tiling_;
  PartialSums partial_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas
