#include "infini/ops/tensor.h"

#include <algorithm>

#include "core/runtime/fail.h"
#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi {
namespace {

constexpr const char* kWho = "tensor";

}  // namespace

Tensor::Tensor(const void* data, const Shape& shape, DataType dtype, Device device)
    : Tensor(data, shape, dtype, device, core::RowMajorStrides(shape)) {}

Tensor::Tensor(const void* data, const Shape& shape, DataType dtype, Device device,
               const Strides& strides)
    : data_(const_cast<void*>(data)),
      shape_(shape),
      strides_(strides),
      dtype_(dtype),
      device_(device) {
  Validate();
}

// Whatever passes here can be counted and addressed in int64 everywhere else.
void Tensor::Validate() {
  if (static_cast<std::size_t>(dtype_) >= kDataTypes.size())
    core::Fail(kWho, "dtype {} does not exist", static_cast<int>(dtype_));
  if (ndim() > kMaxRank)
    core::Fail(kWho, "has {} dimensions; expected at most {}", ndim(), kMaxRank);
  if (strides_.size() != ndim()) {
    core::Fail(kWho, "has {} strides; expected {}, one for each dimension of {}", strides_.size(),
               ndim(), core::Bracketed(shape_));
  }
  auto bytes = static_cast<std::int64_t>(element_size());
  auto span = bytes;
  bool overflow = false;
  numel_ = 1;
  for (std::size_t d = 0; d < ndim(); ++d) {
    const Size size = std::max<Size>(shape_[d], 1);
    const auto stride = static_cast<Size>(strides_[d]);
    std::int64_t reach = 0;
    overflow |= __builtin_mul_overflow(bytes, size, &bytes);
    overflow |= __builtin_mul_overflow(strides_[d] < 0 ? 0 - stride : stride, size - 1, &reach);
    overflow |= __builtin_mul_overflow(reach, element_size(), &reach);
    overflow |= __builtin_add_overflow(span, reach, &span);
    numel_ *= shape_[d];
  }
  if (overflow) {
    core::Fail(kWho, "the size in bytes of {}{} with strides {} overflows 64 bits",
               ops::ToString(dtype_), core::Bracketed(shape_), core::Bracketed(strides_));
  }
}

std::size_t Tensor::Axis(std::int64_t dim) const {
  if (ndim() == 0) core::Fail<IndexError>(kWho, "dim is {}, but there are no dimensions", dim);
  return core::WrapDim(kWho, dim, ndim());
}

bool Tensor::IsContiguous() const {
  if (numel_ == 0) return true;
  Stride expected = 1;
  for (std::size_t d = ndim(); d-- > 0;) {
    if (shape_[d] != 1 && strides_[d] != expected) return false;
    expected *= static_cast<Stride>(shape_[d]);
  }
  return true;
}

std::string Tensor::ToString() const {
  const bool plain = strides_ == core::RowMajorStrides(shape_);
  return fmt::format("{}{}{} on {}", ops::ToString(dtype_), core::Bracketed(shape_),
                     plain ? "" : " with strides " + core::Bracketed(strides_), device_.ToString());
}

Tensor Tensor::WithData(const void* data) const {
  Tensor view = *this;
  view.data_ = const_cast<void*>(data);
  return view;
}

std::size_t TensorSpec::size_in_bytes() const {
  return Tensor{nullptr, shape, dtype}.numel() * ElementSize(dtype);
}

}  // namespace infini::ops::inline triops_abi
