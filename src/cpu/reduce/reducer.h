#pragma once

// The reduce engine. A task takes a group of adjacent outputs, and one split of their elements. It
// reads them as rows or, if neighbours in memory belong to different outputs, as columns. Strided
// elements are packed into a buffer in the L1 cache, and short rows are transposed into columns
// there. Tasks that share outputs leave partial totals in the workspace, which are then merged in a
// tree. The tasks depend on the layout alone, so the number of threads affects no result.

#include <cstdint>
#include <memory>

#include "core/tensor/layout.h"
#include "cpu/reduce/loops.h"
#include "ops/reduce/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::ReducerEngine`.
class Reducer {
 public:
  Reducer(const base::ReducedLayout& layout, const math::ReduceSpec& spec,
          core::Workspace& workspace);

  void Run(const core::Context& context, const base::ReducedData& data) const;

 private:
  // Outputs that follow each other along `segment_`.
  struct Group {
    core::Offsets at;
    std::int64_t count;
    std::int64_t position;  // The number of its first output.
  };

  void SizeTasks();
  Group GroupAt(std::int64_t number) const;
  // Each reduces the elements from `begin` to `end` of `count` outputs, into `totals`.
  void ReduceColumns(const char* input, std::int64_t count, std::int64_t begin, std::int64_t end,
                     void* totals) const;
  void ReduceRows(const char* input, std::int64_t count, std::int64_t begin, std::int64_t end,
                  void* totals) const;
  void Write(const base::ReducedData& data, const Group& group, const void* totals) const;
  void WriteBounds(const base::ReducedData& data, const Group& group, const void* totals) const;
  template <class Word>
  void CopySelected(const base::ReducedData& data, const Group& group,
                    const std::int64_t* indices) const;

  math::ReduceSpec spec_;
  std::unique_ptr<ReduceLoops> loops_;
  std::int64_t element_size_;
  core::Layout reduced_;
  core::Layout runs_;  // `reduced_` without its innermost axis.
  // The kept axes: the one that groups lie along, and the others. If the innermost kept axis is too
  // short for vectors, it becomes the innermost of `segments_`, and `interleaved_` is its size:
  // that many consecutive tasks share their cache lines.
  core::Axis segment_;
  core::Layout segments_;
  std::int64_t interleaved_;
  bool reads_columns_;
  std::int64_t group_size_ = 0;
  std::int64_t groups_per_segment_ = 0;
  std::int64_t split_length_ = 0;
  std::int64_t splits_ = 0;
  core::Workspace::Part<char> partials_;  // Totals of [splits, outputs].
};

}  // namespace infini::ops::inline triops_abi::cpu
