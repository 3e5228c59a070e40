#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/data_type.h"
#include "infini/ops/merge.h"
#include "infini/ops/scalar.h"
#include "ops/index/indexed_layout.h"

namespace infini::ops::inline triops_abi::detail {
struct WriteByIndex;
}  // namespace infini::ops::inline triops_abi::detail

namespace infini::ops::inline triops_abi::base {

// The one form to which all scatter operators are lowered, and the words that their engines use.
//
//   segment      An independent one-dimensional scatter. Only indices of one segment can collide.
//   position     Where an index stands in its segment. For a store, the highest position wins.
//   destination  What an index names; `dest` in the code. A segment has its own destinations.
//   slice        The elements that one index stands for: the dimensions in which it has stride 0.
//   store        `Merge::kReplace`, as opposed to a sum or another reduction.
//
// With `g` the offsets of a segment, `s` those of an element of the slice, and `p` a position:
//
//   dest = index[g[kIndex] + p * positions.strides[kIndex]]
//   out[g[kOut] + destinations.OffsetsAt(dest)[kOut] + s[kOut]]
//       is combined with source[g[kSource] + p * positions.strides[kSource] + s[kSource]]
//
// So `index_add` of N rows into a [V, D] table has one segment, N positions, V destinations and a
// slice of D. `scatter_add` of [B, N] into [B, V] has B segments and a slice of one element.
struct ScatterLayout {
  // The operands, as subscripts of strides and offsets. `input` is addressed as `out` is.
  static constexpr std::size_t kOut = 0;
  static constexpr std::size_t kIndex = 1;
  static constexpr std::size_t kSource = 2;

  // The pointers of one call. In place, `input` equals `out`.
  struct Data {
    void* out;
    const void* input;
    const void* index;
    const void* source;
    Scalar alpha = 1;  // Scales the source of a sum. It fits `math::AccumulateType(dtype)`.
  };

  // `scatter` and its kin: the index has the shape of the source, or of a corner of it.
  static ScatterLayout Elements(const detail::WriteByIndex& write);
  // `index_add` and `index_copy`: the index is a vector.
  static ScatterLayout Slices(const detail::WriteByIndex& write);
  // `put`: an index is a row-major position in `out`. The index and the source must be contiguous.
  static ScatterLayout Flat(const detail::WriteByIndex& write);

  // The same accesses for the `Indexed` engine, which checks indices and fills with one value.
  IndexedLayout AsIndexed() const;

  // How many source elements are scattered.
  std::int64_t count() const { return segments.count() * positions.size * slice.count(); }
  bool IsEmpty() const { return count() == 0 || destinations.count() == 0; }
  std::int64_t element_size() const { return static_cast<std::int64_t>(ElementSize(dtype)); }

  // A row is the innermost part of a slice that is contiguous in both `out` and the source.
  std::int64_t RowLength() const;
  // For methods that move single elements: each element of the slice gets a segment of its own.
  core::Layout ElementSegments() const;

  core::Layout segments;  // In the memory order of `out`, as `slice` is.
  core::Axis positions;
  core::Layout slice;
  core::Layout destinations;  // It has several axes only for `put` into a strided tensor.
  core::Layout whole;         // All of `out` (operand 0) and `input` (operand 1), for a copy.
  // Whether `input` has the strides of `out`, and segments, destinations and slice cover all of it.
  // A method that visits every destination can then copy `input` in the same pass.
  bool covers_out;
  DataType dtype;
  DataType index_type;
  Merge merge;
  bool include_self;  // Whether a destination's old value takes part in its reduction.
  bool wraps;         // Whether a negative index counts from the end.
};

}  // namespace infini::ops::inline triops_abi::base
