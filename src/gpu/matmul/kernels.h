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

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {

using base::kAddend, base::kA, base::kOut, base::kB;
using base::kBatch, base::kN, base::kK, base::kM;
using Divider = math::Divider<std::uint32_t>;

// GemvGrid of `lanes` threads, one for each part of each output.
struct GemvGrid {
  GemvGrid(const base::MatmulLayout& layout, unsigned lanes, std::int64_t splits);

  std::array<core::Axis, 3> axes;
  Divider splits, columns, rows;
  std::uint32_t count;
  unsigned lane_bits;
};

// The sums of the parts, which adjoin for each output.
class SplitK {
 public:
  SplitK(const base::MatmulLayout& layout, std::int64_t splits, core::Workspace& workspace);

  // Null if there is one part.
  void* In(const core::Context& context) const { return splits_ > 1 ? sums_.In(context) : nullptr; }
  void Reduce(const core::Context& context, const base::MatmulData& data) const;

 private:
  DataType dtype_;
  std::int64_t splits_;
  std::optional<GemvGrid> grid_;
  core::Workspace::Part<char> sums_;
};

// Each output is a dot product that a few lanes read in packs. See gemv.cu.
class Gemv {
 public:
  Gemv(const base::MatmulLayout& layout, core::Workspace& workspace);
  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  base::MatmulLayout layout_;
  bool reads_packs_;
  GemvGrid grid_;
  SplitK split_k_;
};

inline constexpr unsigned kTileThreads = 128;
// A thread sums this many rows by this many columns.
inline constexpr int kThreadTile = 4;

struct ThreadTileGrid {
  std::array<core::Axis, 4> axes;
  Divider columns, rows;  // Of cells.
  std::uint32_t count;
  bool prefetches;  // It shortens a small call, and would slow a large one.
};

// A thread for each cell, with no shared memory. See gemm_register_tile.cu.
class RegisterTileGemm {
 public:
  explicit RegisterTileGemm(const base::MatmulLayout& layout);
  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  DataType dtype_;
  std::array<bool, 4> has_packs_{};  // By operand.
  bool is_tall_;                     // Whether a cell has `kThreadTile` rows, or else one.
  ThreadTileGrid grid_{};
};

// How the tile of one operand lies in shared memory, and is copied. It is a series of runs, which
// span its first `merged + 1` axes in `order`.
struct SharedTile {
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

struct SmemTiling {
  std::array<std::int64_t, 4> sizes;
  std::array<int, 4> tile;
  Divider splits, column_tiles, row_tiles;
  std::int64_t k_per_split;
  // A thread's number is its item, its cell's row and column, and its slice of the depth.
  Divider thread_rows, thread_columns;
  int slice_bits;
  std::array<SharedTile, 4> shared;

  std::int64_t blocks;
  int shared_bytes, addend_bytes;
};

SmemTiling PlanSmemTiling(const base::MatmulLayout& layout);

// SmemTileGemm in shared memory, for any shape and strides. See gemm_smem_tile.cu.
class SmemTileGemm {
 public:
  SmemTileGemm(const base::MatmulLayout& layout, core::Workspace& workspace)
      : dtype_(layout.dtype),
        tiling_(PlanSmemTiling(layout)),
        split_k_(layout, tiling_.splits.divisor(), workspace) {}

  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  DataType dtype_;
  SmemTiling tiling_;
  SplitK split_k_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
