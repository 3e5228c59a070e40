#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// Views tensors as a batch of rows that lie along one dimension. Operand 0 is the input.
struct RowLayout {
  // `dim` is counted from the front. Each of `others` has the shape of `input`, but for its size in
  // `dim`, which it may lack. A null one has strides of zero.
  static RowLayout Of(const Tensor& input, std::int64_t dim,
                      std::initializer_list<const Tensor*> others);

  std::int64_t count() const { return starts.count(); }

  // Whether the rows of `operand` are interleaved in memory, as the columns of a row-major matrix
  // are: the stride between rows is smaller than the step within one.
  bool IsColumnar(std::size_t operand) const;

  core::Layout starts;  // The first element of each row, in the memory order of the input.
  std::int64_t length;  // The number of elements in an input row.
  core::Offsets steps;  // Each operand's stride within a row, or 0 if it has one element there.
};

}  // namespace infini::ops::inline triops_abi::base
