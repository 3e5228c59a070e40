#pragma once

// Our own kernels for products. If there are too few outputs to fill the GPU, the GEMV and the
// shared-memory GEMM use split-K, and a second kernel adds the partial sums in a fixed order.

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

// A grid with one group of `lanes` threads, a power of two, for each split of each output.
struct GemvGrid {
  GemvGrid(const base::MatmulLayout& layout, unsigned lanes, std::int64_t splits);

  std::array<core::Axis, 3> axes;
  Divider splits, columns, rows;
  std::uint32_t count;
  unsigned lane_bits;
};

// The partial sums of split-K, laid out as [output][split], and the kernel that adds them.
class SplitK {
 public:
  SplitK(const base::MatmulLayout& layout, std::int64_t splits, core::Workspace& workspace);

  // Null if K is not split, and then `Reduce` does nothing.
  void* In(const core::Context& context) const { return splits_ > 1 ? sums_.In(context) : nullptr; }
  void Reduce(const core::Context& context, const base::MatmulData& data) const;

 private:
  DataType dtype_;
  std::int64_t splits_;
  std::optional<GemvGrid> grid_;
  core::Workspace::Part<char> sums_;
};

// See gemv.cu.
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

// Whether the operand is contiguous along `axis`, in whole packs that are aligned if `data` is.
bool HasPacksAlong(const base::MatmulLayout& layout, std::size_t operand, base::MatmulAxis axis,
                   const void* data = nullptr);

// See gemm_skinny.cu. With `is_transposed`, the few rows are the columns of `b`.
class SkinnyGemm {
 public:
  SkinnyGemm(const base::MatmulLayout& layout, bool is_transposed);
  void Run(const core::Context& context, base::MatmulData data) const;

 private:
  base::MatmulLayout layout_;
  bool is_transposed_;
  int multiprocessors_;
  std::size_t max_shared_bytes_;
};

// See gemm_small.cu.
class SmallGemm {
 public:
  explicit SmallGemm(const base::MatmulLayout& layout) : layout_(layout) {}
  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  base::MatmulLayout layout_;
};

inline constexpr unsigned kTileThreads = 128;
// In both GEMMs, a thread's register tile has this many rows and columns.
inline constexpr int kThreadTile = 4;

struct ThreadTileGrid {
  std::array<core::Axis, 4> axes;
  Divider columns, rows;  // The number of register tiles along N and M.
  std::uint32_t count;
  bool prefetches;  // Prefetching shortens a small call, and slows a large one.
};

// See gemm_register_tile.cu.
class RegisterTileGemm {
 public:
  explicit RegisterTileGemm(const base::MatmulLayout& layout);
  void Run(const core::Context& context, const base::MatmulData& data) const;

 private:
  DataType dtype_;
  std::array<bool, 4> has_packs_{};  // By operand.
  bool is_tall_;                     // Whether a register tile has `kThreadTile` rows, and not one.
  ThreadTileGrid grid_{};
};

// The layout of one operand's tile in shared memory, and the loop nest that copies it. The nest has
// three levels, innermost first: the elements of a run, the runs of a plane, and the planes. All
// strides are in elements.
struct SharedTile {
  std::array<std::int64_t, 4> strides;  // In global memory, by axis.
  std::array<int, 4> pitches;           // In shared memory, by axis.
  int offset;                           // In shared memory.

  // The arrays below are indexed by level, and `order` gives each level's axis. A broadcast axis
  // has extent 1. The first `merged` + 1 levels are contiguous in both memories, and form one run.
  std::array<std::uint8_t, 3> order;
  std::uint8_t merged;
  bool has_packs;  // Whether every run of a tile is aligned to a pack if its first is.
  std::array<std::int64_t, 3> steps;
  std::array<int, 3> shared_steps;
  Divider elements_in_run, packs_in_run, runs_in_plane;
};

struct SmemTiling {
  std::array<std::int64_t, 4> sizes;
  std::array<int, 4> tile;
  Divider splits, column_tiles, row_tiles;
  std::int64_t k_per_split;
  // From its high bits to its low ones, `threadIdx.x` holds a matrix of the tile, the row and the
  // column of a register tile, and a slice of K.
  Divider thread_rows, thread_columns;
  int slice_bits;
  std::array<SharedTile, 4> shared;

  std::int64_t blocks;
  int shared_bytes, addend_bytes;
};

SmemTiling PlanSmemTiling(const base::MatmulLayout& layout);

// See gemm_smem_tile.cu.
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
