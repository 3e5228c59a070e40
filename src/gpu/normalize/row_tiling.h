#pragma once

// How the row kernels divide their work. A row is cut into chunks, each of which a group of
// threads, its lanes, holds in registers. Which lane gets which element decides the order of a sum,
// so it depends only on the row's length and on whether its elements are adjacent.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "gpu/primitives/offset_calculator.h"
#include "math/divider.h"
#include "ops/row_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The elements of a pack, in every dtype, so that a half type is summed as float32 is.
inline constexpr int kRowPack = 4;
inline constexpr std::size_t kRowOperands = 3;

struct RowTiling {
  // The lanes take turns, so each has `items` of a chunk's elements, and the first few a turn more.
  struct Share {
    int count;
    int items;
    int longer_lanes;
  };

  std::int64_t rows;
  unsigned chunks;  // Of a row.
  Share usual;      // Of each chunk but the last.
  Share last;
  int lanes;  // A power of two up to a warp, or whole warps. Those have a block alone.
  int packs;  // The most that a lane has.
  // The elements of a turn: a pack, or 1, which coalesces rows whose packs could not be aligned.
  int turn;
  int rows_per_block;
  // Whether neighbouring threads and blocks take neighbouring rows, as those are interleaved.
  bool is_columnar;
  // A thread's number is split into lane and row at this bit, and a block's into chunk and rows by
  // this divisor.
  int thread_shift;
  math::Divider<std::uint32_t> minor_blocks;
};

using RowOffsets = std::array<std::int64_t, kRowOperands>;

// Locates rows that lie along one or two axes, in a tenth of the instructions of an
// `OffsetCalculator`. A lane has too few elements to hide those.
struct RowMatrix {
  constexpr RowOffsets operator()(std::uint32_t row) const {
    const auto [outer, inner] = inner_size.Divide(row);
    RowOffsets offsets{};
    for (std::size_t k = 0; k < kRowOperands; ++k)
      offsets[k] = std::int64_t{outer} * outer_strides[k] + std::int64_t{inner} * inner_strides[k];
    return offsets;
  }

  math::Divider<std::uint32_t> inner_size;
  std::array<std::uint32_t, kRowOperands> inner_strides, outer_strides;
};

// Packed kernels load and store whole packs. The others take any layout.
template <bool kIsPacked>
struct RowGrid {
  constexpr RowOffsets StartsOf(std::int64_t row) const {
    return matrix(static_cast<std::uint32_t>(row));
  }

  RowTiling tiling;
  RowMatrix matrix;
};

template <>
struct RowGrid<false> : RowGrid<true> {
  constexpr RowOffsets StartsOf(std::int64_t row) const {
    return is_matrix ? RowGrid<true>::StartsOf(row) : starts(static_cast<std::uint64_t>(row));
  }

  bool is_matrix;
  OffsetCalculator<Index64, kRowOperands> starts;
};

// What a kernel's registers and block size allow.
struct RowLimits {
  int packs;          // Of a lane.
  int whole_lanes;    // Of a row that is one chunk.
  int chunked_lanes;  // Of a chunk of a longer row.
  bool has_packed_kernel = true;
};

// A row of one chunk takes one launch. Longer ones write their chunks' statistics to the workspace,
// merge those, and read the rows again.
enum class RowPass { kWhole, kPartials, kApply, kCooperative };

class RowPlan {
 public:
  // A chunk's statistics take `partial_bytes`.
  RowPlan(const base::RowLayout& layout, const RowLimits& limits, std::size_t partial_bytes,
          core::Workspace& workspace);

  const RowGrid<false>& grid() const { return grid_; }
  const RowTiling& tiling() const { return grid_.tiling; }
  std::int64_t blocks() const;
  unsigned threads() const {
    return static_cast<unsigned>(tiling().lanes * tiling().rows_per_block);
  }

  // Whether the layout allows packs, and each of `arrays` is aligned to one.
  bool AllowsPacks(std::initializer_list<core::Operand> arrays) const;

  // There is room for one partial of each chunk, and after those for what merging them makes.
  template <class Partial>
  Partial* partials(const core::Context& context) const {
    return tiling().chunks > 1 ? reinterpret_cast<Partial*>(partials_.In(context)) : nullptr;
  }

 private:
  RowGrid<false> grid_{};
  bool allows_packs_;
  core::Workspace::Part<char> partials_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
