#pragma once

#include <cstddef>
#include <cstdint>

#include "base/scatter.h"
#include "core/tensor/layout.h"
#include "infini/ops/scalar.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::base {

// Every write by index in one form. With `l` the offsets of a line, `s` those of an element of the
// slice, and `p` a position on the line:
//
//   target = index[l[kIndex] + p * along.strides[kIndex]]
//   out[l[kOut] + axis.OffsetsAt(target)[kOut] + s[kOut]]
//       merges source[l[kSource] + p * along.strides[kSource] + s[kSource]]
//
// Only the positions of one line can meet, and the highest is the last write. The slice has the
// dimensions in which the index has stride 0, so one index stands for all of it.
struct ScatterLayout {
  static constexpr std::size_t kOut = 0;
  static constexpr std::size_t kIndex = 1;
  static constexpr std::size_t kSource = 2;

  // The memory of one call. `input` is `out` in place.
  struct Data {
    void* out;
    const void* input;
    const void* index;
    const void* source;
    Scalar alpha = 1;  // Scales what `kAdd` adds. It fits the type in which that is summed.
  };

  // For an index with the shape of the source, or of a corner of it.
  static ScatterLayout Elements(const detail::WriteByIndex& write);
  // For a vector of indices.
  static ScatterLayout Slices(const detail::WriteByIndex& write);
  // For row-major positions. The index and the source are taken to be contiguous.
  static ScatterLayout Flat(const detail::WriteByIndex& write);

  // The same walk for `Indexed`, which checks the indices and fills with one value.
  IndexedLayout AsIndexed() const;

  // How many elements are written, duplicates included.
  std::int64_t count() const { return segments.count() * positions.size * slice.count(); }

  core::Layout segments;  // In the memory order of `out`, as the slice is.
  core::Axis positions;
  core::Layout slice;
  core::Layout
      destinations;    // The targets of a line. Only `Flat` makes more than one axis of them.
  core::Layout whole;  // All of `out` (operand 0) and `input` (operand 1), for a copy.
  // Whether `input` has the strides of `out`, and lines, targets and slice make up all of it. Then
  // a pass over the targets needs no copy before it.
  bool covers_out;
  DataType dtype;
  DataType index_type;
  Merge merge;
  bool include_self;
  bool wraps;  // Whether a negative index counts from the end.
};

}  // namespace infini::ops::inline triops_abi::base
