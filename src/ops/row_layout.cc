#include "ops/row_layout.h"

#include <array>
#include <cstdlib>

#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::base {

RowLayout RowLayout::Of(const Tensor& input, std::int64_t dim,
                        std::initializer_list<const Tensor*> others) {
  Tensor::Shape shape = core::AtLeastVector(input).shape();
  const auto length = static_cast<std::int64_t>(shape.begin()[dim]);
  shape.erase(shape.begin() + dim);

  std::array<Tensor::Strides, core::kMaxOperands> strides;
  core::Offsets steps{};
  for (std::size_t k = 0; k < core::kMaxOperands; ++k) {
    const Tensor* const tensor = k == 0               ? &input
                                 : k <= others.size() ? others.begin()[k - 1]
                                                      : nullptr;
    strides[k] = tensor != nullptr ? tensor->strides() : Tensor::Strides(shape.size());
    if (strides[k].size() == shape.size()) continue;
    steps[k] = tensor->size(dim) > 1 ? tensor->stride(dim) : 0;
    strides[k].erase(strides[k].begin() + dim);
  }
  return {core::Layout::AnyOrder(shape, {strides[0], strides[1], strides[2], strides[3]}), length,
          steps};
}

bool RowLayout::IsColumnar(std::size_t operand) const {
  const std::int64_t row_stride = std::abs(starts.inner().strides[operand]);
  return row_stride != 0 && row_stride < std::abs(steps[operand]);
}

}  // namespace infini::ops::inline triops_abi::base
