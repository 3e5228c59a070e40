#include "ops/index/indexed_layout.h"

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using core::Layout;

// Indexes one dimension of `table`, which has at least one, while walking `shape`.
IndexedLayout Along(std::int64_t dim, const Tensor& table, const Tensor& index,
                    const Tensor::Shape& shape, const Tensor::Strides& out_strides,
                    const Tensor::Strides& index_strides, bool wraps) {
  Tensor::Strides table_strides = table.strides();
  table_strides[static_cast<std::size_t>(dim)] = 0;
  return {Layout::AnyOrder(shape, {out_strides, index_strides, table_strides}),
          Layout::InOrder({table.size(dim)}, {{table.stride(dim)}}),
          IndexedLayout::Stored(index),
          index.dtype(),
          table.element_size(),
          wraps};
}

// The strides of an index vector that lies along `dim`.
Tensor::Strides VectorStrides(const Tensor& index, std::int64_t dim, std::size_t rank) {
  Tensor::Strides strides(rank);
  if (index.ndim() == 1) strides[static_cast<std::size_t>(dim)] = index.strides()[0];
  return strides;
}

}  // namespace

IndexedLayout IndexedLayout::Gather(const Tensor& input, const Tensor& index, std::int64_t dim,
                                    const Tensor& out) {
  if (index.numel() == 0) return Take(input, index, out);  // Its rank may be any.
  const Tensor dense = core::AtLeastVector(out);
  return Along(dim, core::AtLeastVector(input), index, dense.shape(), dense.strides(),
               core::AtLeastVector(index).strides(), false);
}

IndexedLayout IndexedLayout::IndexSelect(const Tensor& input, const Tensor& index, std::int64_t dim,
                                         const Tensor& out) {
  const Tensor dense = core::AtLeastVector(out);
  return Along(dim, core::AtLeastVector(input), index, dense.shape(), dense.strides(),
               VectorStrides(index, dim, dense.ndim()), false);
}

IndexedLayout IndexedLayout::Take(const Tensor& input, const Tensor& index, const Tensor& out) {
  return {Layout::AnyOrder(out.shape(), {out.strides(), index.strides()}),
          Layout::InOrder(input),
          Stored(index),
          index.dtype(),
          input.element_size(),
          true};
}

IndexedLayout IndexedLayout::IndexFill(const Tensor& out, const Tensor& index, std::int64_t dim) {
  const Tensor table = core::AtLeastVector(out);
  Tensor::Shape shape = table.shape();
  shape[static_cast<std::size_t>(dim)] = table.numel() == 0 ? 0 : index.numel();
  // Constructing a `Tensor` throws if the number of elements overflows.
  const Tensor walked{nullptr, shape, out.dtype()};
  return Along(dim, table, index, walked.shape(), table.strides(),
               VectorStrides(index, dim, table.ndim()), true);
}

Layout IndexedLayout::Stored(const Tensor& index) {
  Tensor::Shape shape = index.shape();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (index.strides()[d] == 0 && shape[d] > 1) shape[d] = 1;
  }
  return Layout::AnyOrder(shape, {index.strides()});
}

std::int64_t IndexedLayout::RunLength() const {
  const core::Offsets& strides = walk.inner().strides;
  const bool is_run = strides[kOut] == 1 && strides[kIndex] == 0 && strides[kTable] == 1;
  return is_run ? walk.inner().size : 1;
}

}  // namespace infini::ops::inline triops_abi::base
