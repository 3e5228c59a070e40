#include "ops/mask/masked_layout.h"

#include <numeric>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {

MaskedLayout MaskedLayout::Of(const Tensor& input, const Tensor& mask, const Tensor* out) {
  const Tensor::Shape shape = core::BroadcastShapes(input.shape(), mask.shape()).value();
  Tensor flags = mask.Expand(shape);
  std::int64_t span = 1;
  while (flags.numel() > 0 && flags.ndim() > 0 && flags.stride(-1) == 0) {
    span *= static_cast<std::int64_t>(flags.size(-1));
    flags = flags.Select(-1, 0);
  }
  const Tensor::Strides input_strides = core::BroadcastStrides(input, shape.size());
  return {flags, span,
          core::Layout::InOrder(shape,
                                {input_strides, out != nullptr ? out->strides() : input_strides})};
}

std::int64_t MaskedLayout::RunLength() const {
  const core::Axis& inner = elements.inner();
  return inner.strides[kInput] == 1 && inner.strides[kOut] == 1 ? std::gcd(span, inner.size) : 1;
}

}  // namespace infini::ops::inline triops_abi::base
