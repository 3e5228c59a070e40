#include "ops/linalg/linear_system.h"

namespace infini::ops::inline triops_abi::base {
namespace {

Tensor WithBatch(const Tensor& matrices, Tensor::Shape shape, bool left) {
  shape.push_back(matrices.size(-2));
  shape.push_back(matrices.size(-1));
  return left ? matrices.Expand(shape) : matrices.Expand(shape).Transpose(-2, -1);
}

}  // namespace

Tensor::Shape BatchOf(const Tensor& matrices) {
  Tensor::Shape batch;
  for (std::size_t d = 0; d + 2 < matrices.ndim(); ++d) batch.push_back(matrices.shape()[d]);
  return batch;
}

Tensor AsColumns(const Tensor& vectors) {
  Tensor::Shape shape = vectors.shape();
  Tensor::Strides strides = vectors.strides();
  shape.push_back(1);
  strides.push_back(1);
  return {vectors.data(), shape, vectors.dtype(), vectors.device(), strides};
}

LinearSystem::LinearSystem(const Tensor& a, const Tensor& b, const Tensor& x, bool left)
    : a(a), b(x.ndim() < a.ndim() ? AsColumns(b) : b), x(x.ndim() < a.ndim() ? AsColumns(x) : x) {
  const Tensor::Shape batch = BatchOf(this->x);
  for (Tensor* view : {&this->a, &this->b, &this->x}) *view = WithBatch(*view, batch, left);
}

}  // namespace infini::ops::inline triops_abi::base
