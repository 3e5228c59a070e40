#pragma once

// How the row kernels divide their work. A row is cut into chunks, each of which a group of
// threads, its lanes, holds in registers. Which lane gets which element decides the order of a sum,
// so it depends only on the row's length and on whether its elements are adjacent.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>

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
  std::int64_t rows;
  std::int64_t length;
  std::int64_t chunks;  // Of a row.
  int chunk;            // The elements of each but the last.
  int lanes;            // A power of two up to a warp, or whole warps. Those have a block alone.
  int packs;            // The most that a lane has. Its pack u is number `lane + u * lanes`.
  int rows_per_block;
  // Whether lanes take turns element by element, and not pack by pack. That coalesces rows whose
  // packs could not be aligned.
  bool is_striped;
  // Whether neighbouring threads and blocks take neighbouring rows, as those are interleaved.
  bool is_columnar;
  // A thread's number is split into lane and row at this bit, and a block's into chunk and rows by
  // this divisor.
  int thread_shift;
  math::Divider<std::uint32_t> minor_blocks;
};

// Packed kernels load and store whole packs, and have small parameters. The others take any layout.
template <bool kIsPacked>
using RowWidth = std::conditional_t<kIsPacked, Width<std::uint32_t, std::int64_t, 3>, Index64>;

template <bool kIsPacked>
struct RowGrid {
  RowTiling tiling;
  OffsetCalculator<RowWidth<kIsPacked>, kRowOperands> starts;
};

// What a kernel's registers and block size allow.
struct RowLimits {
  int packs;          // Of a lane.
  int whole_lanes;    // Of a row that is one chunk.
  int chunked_lanes;  // Of a chunk of a longer row.
};

// A row of one chunk takes one launch. Longer ones write their chunks' statistics to the workspace,
// merge those, and read the rows again.
enum class RowPass { kWhole, kPartials, kApply, kCooperative };

class RowPlan {
 public:
  // A chunk's statistics take `partial_bytes`.
  RowPlan(const base::RowLayout& layout, const RowLimits& limits, std::size_t partial_bytes,
          core::Workspace& workspace);

  const RowTiling& tiling() const { return strided_.tiling; }
  std::int64_t blocks() const;
  unsigned threads() const {
    return static_cast<unsigned>(tiling().lanes * tiling().rows_per_block);
  }

  template <bool kIsPacked>
  const RowGrid<kIsPacked>& grid() const {
    if constexpr (kIsPacked) {
      return *packed_;
    } else {
      return strided_;
    }
  }

  // Whether the layout allows packs, and each of `arrays` is aligned to one.
  bool AllowsPacks(std::initializer_list<core::Operand> arrays) const;

  // There is room for one partial of each chunk, and after those for what merging them makes.
  template <class Partial>
  Partial* partials(const core::Context& context) const {
    return tiling().chunks > 1 ? reinterpret_cast<Partial*>(partials_.In(context)) : nullptr;
  }

 private:
  RowGrid<false> strided_;
  std::optional<RowGrid<true>> packed_;
  core::Workspace::Part<char> partials_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
