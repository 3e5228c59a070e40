#include "ops/subscript/subscript.h"

#include <algorithm>
#include <utility>

#include "core/tensor/shape.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi::base {

Subscript::Subscript(const char* op, const Tensor& input, const IndexList& indices) {
  const Check check(op);
  std::size_t dim = 0;
  std::size_t largest_mask = 0;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::optional<Tensor>& index = indices[i];
    const std::size_t end = dim + (index && IsMask(*index) ? index->ndim() : 1);
    if (end > input.ndim()) {
      check.Fail<IndexError>(
          "indices take {} dimensions or more; expected at most {}, as input has", end,
          input.ndim());
    }
    const std::size_t first = std::exchange(dim, end);
    if (!index) {
      kept.push_back(first);
      continue;
    }
    // A gap between two indices moves the block to the front.
    place = masks + integers == 0 ? first : indices[i - 1] ? place : 0;
    if (IsMask(*index)) {
      const Tensor::Shape sizes(input.shape().begin() + first, input.shape().begin() + end);
      if (index->shape() != sizes) {
        check.Fail<IndexError>("indices[{}] is a mask of shape {}; expected {}, as input has there",
                               i, core::Bracketed(index->shape()), core::Bracketed(sizes));
      }
      largest_mask = std::max(largest_mask, index->numel());
      ++masks;
      continue;
    }
    if (index->dtype() != DataType::kInt32 && index->dtype() != DataType::kInt64) {
      check.Fail<IndexError>("indices[{}] has dtype {}; expected int32, int64, bool or uint8", i,
                             ToString(index->dtype()));
    }
    if (integers++ == 0) {
      block = index->shape();
    } else if (auto both = core::BroadcastShapes(block, index->shape())) {
      block = *std::move(both);
    } else {
      check.Fail<IndexError>("indices[{}] has shape {}; expected one that broadcasts with {}", i,
                             core::Bracketed(index->shape()), core::Bracketed(block));
    }
  }
  if (masks + integers == 0) check.Fail<IndexError>("indices has no tensor; expected at least one");
  for (; dim < input.ndim(); ++dim) kept.push_back(dim);
  if (masks > 0) {
    if (block.empty()) block.push_back(1);
    is_sized_by_data = block.back() == 1;
    if (is_sized_by_data) block.back() = largest_mask;
  }
  selection.resize(kept.size() + block.size());
  std::ranges::copy(block, selection.begin() + place);
  for (std::size_t i = 0; i < kept.size(); ++i) selection[DimOfKept(i)] = input.shape()[kept[i]];
}

std::optional<std::size_t> Subscript::LengthOf(const Tensor& values) const {
  const std::size_t from_end = selection.size() - LengthDim();
  if (from_end > values.ndim()) return std::nullopt;
  const std::size_t size = values.shape()[values.ndim() - from_end];
  return size == 1 ? std::nullopt : std::optional(size);
}

LoneMask::LoneMask(const Subscript& subscript, const Tensor& input, const IndexList& indices)
    : entry(subscript.place), aligned(indices[entry].value()) {
  Tensor::Shape shape(input.ndim(), 1);
  Tensor::Strides strides(input.ndim());
  std::ranges::copy(aligned.shape(), shape.begin() + entry);
  std::ranges::copy(aligned.strides(), strides.begin() + entry);
  aligned = {nullptr, shape, aligned.dtype(), aligned.device(), strides};
  selects_rows = input.numel() > 0;
  for (const std::size_t dim : subscript.kept) {
    if (dim < entry && input.shape()[dim] > 1) selects_rows = false;
    if (selects_rows) row_size *= static_cast<std::int64_t>(input.shape()[dim]);
  }
}

}  // namespace infini::ops::inline triops_abi::base
