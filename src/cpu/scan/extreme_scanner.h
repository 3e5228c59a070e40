#pragma once

// The running maximum or minimum. A task takes one segment, or a strip of adjacent columns. If the
// strips are fewer than the threads, they are cut into chunks for a reduce-then-scan: one pass
// finds the extreme of each chunk, and a second scans each chunk from the best of those before it.

#include <cstdint>

#include "math/reduce_spec.h"
#include "ops/row_layout.h"
#include "ops/scan/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::ExtremeScannerEngine`.
class ExtremeScanner {
 public:
  ExtremeScanner(const char* op, bool is_min, const Tensor& input, std::int64_t dim,
                 const Tensor& values, core::Workspace& workspace);

  void Run(const core::Context& context, const Tensor& input, const Tensor& values,
           const Tensor& indices) const;

 private:
  template <class Word, class Index>
  class Call;

  math::ReduceSpec spec_;
  base::RowLayout segments_;
  std::int64_t width_ = 1;  // The segments in a strip.
  std::int64_t strips_;
  std::int64_t max_chunks_;
  core::Workspace::Part<std::int64_t>
      winners_;  // The index of each extreme, as [chunks, segments].
};

}  // namespace infini::ops::inline triops_abi::cpu
