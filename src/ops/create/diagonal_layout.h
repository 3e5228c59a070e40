#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A view of one diagonal of a matrix. It is empty if that lies outside.
Tensor DiagonalOf(const Tensor& matrix, std::int64_t diagonal);

// `Triu` and `Tril` as a walk over matrices, row by row. Row `r` has an edge in front of column
// `r + offset`, and keeps the elements on one side of it. If `out` is denser down its columns than
// along its rows, the two have changed places.
struct TriangleLayout {
  TriangleLayout(const Tensor& input, std::int64_t diagonal, bool is_upper, const Tensor& out);

  // After so many elements of `in_place`, all stay.
  std::int64_t ChangedCount() const;

  // Operand `k` of `box`.
  core::Operand BoxOf(const Tensor& tensor, std::size_t k) const;

  std::int64_t element_size;  // In bytes.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t offset;  // From `-rows` to `columns`.
  bool keeps_right;

  // Both walk `out` and then what is read: `input`, or `out` itself.
  core::Layout copying;
  core::Layout in_place;

  // A copy, in any order, of just the rows and columns of which something stays.
  core::Offsets box_start{};
  core::Layout box;
};

}  // namespace infini::ops::inline triops_abi::base
