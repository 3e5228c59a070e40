#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A view of one diagonal of a matrix. It is empty if the diagonal lies outside the matrix.
Tensor DiagonalOf(const Tensor& matrix, std::int64_t diagonal);

// `Triu` and `Tril` as a walk over matrices, row by row. The diagonal cuts row `r` in front of
// column `r + offset`, and the elements on one side of that edge are kept. If `out` is
// column-major, rows and columns are swapped here.
struct TriangleLayout {
  TriangleLayout(const Tensor& input, std::int64_t diagonal, bool is_upper, const Tensor& out);

  // How many elements of `in_place` must be visited. All later ones are kept.
  std::int64_t ChangedCount() const;

  // The first element of `box` in `tensor`, which is its operand `k`.
  core::Operand BoxOf(const Tensor& tensor, std::size_t k) const;

  std::int64_t element_size;  // In bytes.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t offset;  // From `-rows` to `columns`.
  bool keeps_right;

  // In both, operand 0 is `out`. Operand 1 is what is read: `input`, or `out` itself.
  core::Layout copying;
  core::Layout in_place;

  // The bounding box of the kept elements, as a copy from `input` to `out` in any order.
  core::Offsets box_start{};
  core::Layout box;
};

}  // namespace infini::ops::inline triops_abi::base
