#pragma once

// The reduce engine: dispatch.cc fills a `ReduceConfig`, and reducer.cu has the kernels.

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

// Maps owners to outputs. A segment is a run of `length` outputs along the innermost kept axis. An
// owner stands for the outputs that a thread accumulates: one if it reads rows, or up to four of
// one segment if it reads columns. Several threads may work for the same owner.
struct OutputMap {
  using Starts = OffsetCalculator<Width<std::uint32_t, std::int64_t, Tensor::kMaxRank>, 3>;

  std::uint32_t owners;
  math::Divider<std::uint32_t> owners_per_segment;
  std::int64_t length;
  Starts::Offsets strides;
  Starts starts;
};

// How threads map to data. The innermost reduced axis is cut into chunks, and a step is the reading
// of one chunk. From its lowest bits up, a thread's index has these fields:
//
//   column   which of several adjacent owners, if it reads columns
//   lane     which part of a chunk; the lanes read a chunk together
//   slice    which of the steps that this block takes for its outputs
//   group    which further owners
struct ReduceConfig {
  unsigned column_bits, lane_bits, slice_bits;  // The bit at which each field ends.
  int lanes;
  int chunk_length;
  unsigned steps_per_split;
  unsigned splits;                     // The blocks that share each output.
  math::Divider<std::uint32_t> tiles;  // The blocks of one split.
  std::uint64_t steps;
  // An output's elements are runs along the innermost reduced axis, of `length` elements or
  // `chunks` chunks each. `runs` gives where each starts.
  bool has_many_runs;
  math::Divider<std::uint64_t> length;
  math::Divider<std::uint64_t> chunks;
  std::int64_t stride;
  std::int64_t index_stride;
  OffsetCalculator<Index64, 2> runs;
};

// See `lowering::ReducerEngine`.
class Reducer {
 public:
  Reducer(const base::ReducedLayout& layout, const math::ReduceSpec& spec,
          core::Workspace& workspace);

  void Run(const core::Context& context, const base::ReducedData& data) const;

 private:
  // What a thread reads in a step: elements of a row, or rows of its columns.
  struct ItemsPerThread {
    int row_elements;
    int column_rows;
    std::size_t total_size;
  };
  static ItemsPerThread ItemsPerThreadOf(const math::ReduceSpec& spec);

  // Sizes the columns and the lanes of `config_`, and then its slices and splits.
  void ShapeChunks(const base::ReducedLayout& layout, const ItemsPerThread& items);
  void DistributeSteps();

  math::ReduceSpec spec_;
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
