#pragma once

#include <cstddef>
#include <optional>

#include "base/index.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

inline bool IsMask(const Tensor& index) {
  return index.dtype() == DataType::kBool || index.dtype() == DataType::kUInt8;
}

// The shapes of `input[indices]`, by NumPy's rules, and the words that the lowerings use.
//
//   block      The shape to which the indices broadcast. A mask counts as a vector.
//   length     The last size of the block, which for a mask is its number of true elements.
//   selection  The result of the subscript: the kept dimensions, with the block among them.
struct Subscript {
  // Throws if the indices do not fit `input`, or each other.
  Subscript(const char* op, const Tensor& input, const IndexList& indices);

  bool IsLoneMask() const { return masks == 1 && integers == 0; }
  // The dimension of the selection that has the length. The block must have one.
  std::size_t LengthDim() const { return place + block.size() - 1; }
  // The length that `values` need, unless they are broadcast along it.
  std::optional<std::size_t> LengthOf(const Tensor& values) const;

  // The dimension of the selection that is `kept[i]` of the input.
  std::size_t DimOfKept(std::size_t i) const { return i < place ? i : i + block.size(); }
  // The strides that a tensor of the selection's rank has along the block.
  Tensor::Strides BlockStrides(const Tensor::Strides& strides) const {
    return {strides.begin() + place, strides.begin() + place + block.size()};
  }

  Tensor::Shape block;
  Tensor::Shape selection;
  InlineVector<std::size_t> kept;  // The dimensions of the input that no index takes.
  std::size_t place = 0;           // The dimension of the selection at which the block begins.
  std::size_t integers = 0;
  std::size_t masks = 0;
  // Whether only masks tell the length. `block` and `selection` then have its upper bound.
  bool is_sized_by_data = false;
};

// A subscript whose only index is a mask.
struct LoneMask {
  LoneMask(const Subscript& subscript, const Tensor& input, const IndexList& indices);

  std::size_t entry;  // Its place in the list, which is the first dimension that it takes.
  Tensor aligned;     // Its layout, with the rank of the input.
  // Whether the input has elements, and the selection is those under the mask in row-major order,
  // in rows of `row_size` for each true element.
  bool selects_rows = true;
  std::int64_t row_size = 1;
};

}  // namespace infini::ops::inline triops_abi::base
