#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// Every access by index in one form. At each step of `walk`, with its offsets `at`, the element is
//
//   table[at[kTable] + axis.OffsetsAt(index[at[kIndex]])[0]]
//
// and a read puts it at `out[at[kOut]]`. An index with stride 0 merges into no other axis, so whole
// rows show as an inner axis that does not move the index.
struct IndexedLayout {
  static constexpr std::size_t kOut = 0;
  static constexpr std::size_t kIndex = 1;
  static constexpr std::size_t kTable = 2;

  static IndexedLayout Gather(const Tensor& input, const Tensor& index, std::int64_t dim,
                              const Tensor& out);
  static IndexedLayout IndexSelect(const Tensor& input, const Tensor& index, std::int64_t dim,
                                   const Tensor& out);
  static IndexedLayout Take(const Tensor& input, const Tensor& index, const Tensor& out);
  // The table is `out`, and `kOut` only orders the walk.
  static IndexedLayout IndexFill(const Tensor& out, const Tensor& index, std::int64_t dim);

  // How many elements, contiguous on both sides, each index stands for.
  std::int64_t RunLength() const;

  core::Layout walk;
  core::Layout axis;
  core::Layout indices;  // Each stored index once.
  DataType index_type;
  std::size_t element_size;
  bool wraps;  // Whether a negative index counts from the end.
};

}  // namespace infini::ops::inline triops_abi::base
