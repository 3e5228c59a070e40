#include "ops/normalize/row_views.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/tensor/layout.h"

namespace infini::ops::inline triops_abi::base {

Tensor RowMajorLike(const Tensor& model, DataType dtype) {
  return {nullptr, model.shape(), dtype, model.device()};
}

Tensor WithDimsLast(const Tensor& tensor, const Dims& dims) {
  InlineVector<std::int64_t> order;
  for (std::int64_t d = 0; d < static_cast<std::int64_t>(tensor.ndim()); ++d) {
    if (std::find(dims.begin(), dims.end(), d) == dims.end()) order.push_back(d);
  }
  for (const std::int64_t d : dims) order.push_back(d);
  std::sort(order.end() - dims.size(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(-std::abs(tensor.stride(a)), a) < std::pair(-std::abs(tensor.stride(b)), b);
  });
  return tensor.Permute(order);
}

std::optional<Tensor> WithLastMerged(const Tensor& tensor, std::size_t rank) {
  const Tensor::Shape& sizes = tensor.shape();
  const Tensor::Strides& steps = tensor.strides();
  const auto row = core::Layout::InOrder(Tensor::Shape(sizes.end() - rank, sizes.end()),
                                         {Tensor::Strides(steps.end() - rank, steps.end())});
  if (row.rank() > 1) return std::nullopt;
  Tensor::Shape shape(sizes.begin(), sizes.end() - rank);
  Tensor::Strides strides(steps.begin(), steps.end() - rank);
  shape.push_back(static_cast<Tensor::Size>(row.count()));
  strides.push_back(row.inner().strides[0]);
  return Tensor(nullptr, shape, tensor.dtype(), tensor.device(), strides);
}

bool HasDenseRows(const Tensor& tensor, std::size_t rank) {
  const std::optional<Tensor> rows = WithLastMerged(tensor, rank);
  return rows && (rows->size(-1) == 1 || rows->stride(-1) == 1);
}

Tensor WithoutDims(Tensor tensor, const Dims& dims) {
  for (std::size_t i = dims.size(); i-- > 0;) tensor = tensor.Squeeze(dims[i]);
  return tensor;
}

}  // namespace infini::ops::inline triops_abi::base
