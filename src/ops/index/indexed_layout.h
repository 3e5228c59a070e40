#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// The canonical form of every access by index. `walk` has the three operands `kOut`, `kIndex` and
// `kTable`. At each of its steps, with the offsets `at`, the element is
//
//   table[at[kTable] + axis.OffsetsAt(index[at[kIndex]])[0]]
//
// and a read stores it to `out[at[kOut]]`. An index that selects a whole row shows as an inner axis
// of `walk` along which the stride of `kIndex` is 0.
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

  // Visits each stored element of `index` once, even if the tensor is broadcast.
  static core::Layout Stored(const Tensor& index);

  // How many elements each index selects that are contiguous in both the table and `out`.
  std::int64_t RunLength() const;

  core::Layout walk;
  core::Layout axis;     // What an index counts along: one dimension, or all for `Take`.
  core::Layout indices;  // The `Stored` indices.
  DataType index_type;
  std::size_t element_size;
  bool wraps;  // Whether a negative index counts from the end.
};

}  // namespace infini::ops::inline triops_abi::base
