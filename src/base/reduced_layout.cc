#include "base/reduced_layout.h"

#include <cstdlib>

namespace infini::ops::base {

ReducedLayout ReducedLayout::Of(const Tensor& input, const Dims& dims, const Tensor& out) {
  Tensor::Strides kept_strides = input.strides();
  Tensor::Shape shape;
  Tensor::Strides strides;
  for (std::size_t i = dims.size(); i-- > 0;) {
    shape.push_back(input.size(dims[i]));
    strides.push_back(input.stride(dims[i]));
    kept_strides.erase(kept_strides.begin() + dims[i]);
  }
  return {core::Layout::AnyOrder(out.shape(), {kept_strides, out.strides()}),
          core::Layout::AnyOrder(shape, {strides})};
}

bool ReducedLayout::IsAcrossOutputs() const {
  const std::int64_t across = std::abs(kept.inner().strides[kInput]);
  const std::int64_t within = std::abs(reduced.inner().strides[kInput]);
  return across != 0 && (within == 0 || across < within);
}

}  // namespace infini::ops::base
