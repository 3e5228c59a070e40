#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "cpu/matmul/tiling.h"

namespace infini::ops::inline triops_abi::cpu {

class OpenBlas;

namespace matmul {

// Consecutive rows of a grouped product, which all take one matrix of `b`.
struct Band {
  std::int64_t matrix, first_row, rows;
};

// The CPU's `MatmulEngine`; see ops/matmul/engine.h.
class Matmul {
 public:
  Matmul(const char* op, int device, const base::MatmulLayout& layout, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MatmulData& data) const;

  // For a layout with grouped rows, in place of `Run`. No band has more than `band_rows`.
  void RunBands(const core::Context& context, const base::MatmulData& data,
                std::span<const Band> bands) const;
  std::int64_t band_rows() const { return tiling_.largest[kM]; }

 private:
  struct Tile;

  Tile Whole(const base::MatmulData& data) const;
  std::int64_t StagedBytes(std::size_t operand) const;
  void MultiplyTile(const core::Context& context, const Tile& tile, std::int64_t slot) const;
  void* Scratch(const core::Context& context, std::size_t operand, std::int64_t slot) const;
  template <class Multiply>
  void WithStagedOutput(const core::Context& context, const Tile& tile, std::int64_t slot,
                        const Multiply& multiply) const;
  void Accumulate(const core::Context& context, Tile tile, std::int64_t slot) const;
  bool IsStagedByColumns(std::size_t operand) const;
  void ReduceSplits(const core::Context& context, Tile whole, const Tile& splits,
                    const Extents& extents, std::int64_t threads) const;

  bool is_transposed_;
  base::MatmulLayout layout_;
  Tiling tiling_;
  DataType sum_;
  std::uint64_t one_;  // The bits of 1 in that dtype.
  Microkernel kernel_;
  std::int64_t slots_;  // The number of threads that have scratch memory.
  const OpenBlas* library_ = nullptr;
  std::array<std::int64_t, 4> slot_bytes_{};  // By operand, as is `scratch_`.
  std::array<core::Workspace::Part<char>, 4> scratch_;
  core::Workspace::Part<char> partials_;
};

}  // namespace matmul

using matmul::Matmul;

}  // namespace infini::ops::inline triops_abi::cpu
