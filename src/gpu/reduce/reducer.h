#pragma once

// The reducing engine. A thread loads about 64 bytes at a step, and folds them into a total for
// each of its outputs. The threads of a block that share an output then merge their totals, and if
// several blocks share it, a second kernel merges theirs. There are two ways to read (readers.cuh):
//
//   rows      one output for a thread, and 16-byte packs along the reduction
//   columns   four outputs for a thread; also for rows that are too short for packs
//
// Who adds what, and in which order, follows from the layout alone. The pointer's alignment decides
// only how the elements get into the registers.

#include <cstddef>
#include <cstdint>

#include "gpu/primitives/offset_calculator.h"
#include "math/divider.h"
#include "ops/reduce/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr int kColumnsPerThread = 4;
// The largest blocks that read rows and columns.
inline constexpr unsigned kMaxRowThreads = 512;
inline constexpr unsigned kMaxColumnThreads = 128;

// The outputs, as lines along the innermost kept axis. An owner has one output, or up to four of
// one line if it reads columns.
struct OutputMap {
  using Starts = OffsetCalculator<Width<std::uint32_t, std::int64_t, Tensor::kMaxRank>, 3>;

  std::uint32_t owners;
  math::Divider<std::uint32_t> owners_per_segment;
  std::int64_t length;
  Starts::Offsets strides;
  Starts starts;
};

// From the lowest bits of its index up, a thread has
//
//   a column   for another owner than its neighbours, if it reads columns
//   a lane     in a chunk of the innermost reduced axis, which the lanes read together
//   a slice    of the chunks, or steps, that this block takes of its outputs
//   a group    for other owners again
struct ReduceConfig {
  unsigned column_bits, lane_bits, slice_bits;  // Where each field ends.
  int lanes;
  int chunk_length;
  unsigned steps_per_split;
  unsigned splits;                     // Blocks that share an output.
  math::Divider<std::uint32_t> tiles;  // Blocks that do not.
  std::uint64_t steps;
  // The runs of the innermost reduced axis.
  bool has_many_runs;
  math::Divider<std::uint64_t> length;
  math::Divider<std::uint64_t> chunks;
  std::int64_t stride;
  std::int64_t index_stride;
  OffsetCalculator<Index64, 2> runs;
};

class Reducer {
 public:
  Reducer(const base::ReducedLayout& layout, const math::Recipe& spec, core::Workspace& workspace);

  void Run(const core::Context& context, const base::ReducedData& data) const;

 private:
  // What the kernels of the recipe take at a step: elements of a row or rows of a column.
  struct ItemsPerThread {
    int row_elements;
    int column_rows;
    std::size_t total_size;
  };
  static ItemsPerThread ItemsPerThreadOf(const math::Recipe& spec);

  // Sizes the columns and the lanes of `config_`, and then its slices and splits.
  void ShapeChunks(const base::ReducedLayout& layout, const ItemsPerThread& items);
  void DistributeSteps();

  math::Recipe spec_;
  bool reads_columns_;
  // Whether a thread's loads are whole aligned packs, if the input's pointer is aligned.
  bool has_packs_ = false;
  // The offsets of the input's first element in memory, and of the end of its last.
  std::int64_t lowest_ = 0;
  std::int64_t end_ = 1;
  unsigned threads_ = 0;
  std::int64_t blocks_ = 0;
  std::int64_t outputs_;
  OutputMap map_{};
  ReduceConfig config_{};
  core::Workspace::Part<char> partials_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
