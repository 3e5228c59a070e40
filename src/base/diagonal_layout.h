#pragma once

#include <cstdint>

#include "core/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::base {

// A view of one diagonal of a matrix. It is empty if that lies outside.
Tensor DiagonalOf(const Tensor& matrix, std::int64_t diagonal);

// `Triu` and `Tril` as a walk over matrices, row by row. Row `r` has an edge in front of column
// `r + offset`, and keeps the elements on one side of it. If `out` is denser down its columns than
// along its rows, the two have changed places.
struct TriangleLayout {
  TriangleLayout(const Tensor& input, std::int64_t diagonal, bool is_upper, const Tensor& out);

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t offset;  // From `-rows` to `columns`.
  bool keeps_right;

  // Both walk `out` and then what is read: `input`, or `out` itself.
  core::Layout copying;
  core::Layout in_place;
};

}  // namespace infini::ops::base
