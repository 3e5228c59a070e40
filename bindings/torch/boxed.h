#pragma once

// The arguments of a call, as PyTorch's dispatcher gives them to a boxed kernel.

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace triops_torch {

using Boxed = c10::ArrayRef<c10::IValue>;

// An absent optional tensor may come as None or as an undefined tensor.
inline bool IsAbsent(const c10::IValue& given) {
  return given.isNone() || (given.isTensor() && !given.toTensor().defined());
}

// Whether it is a wrapped number, such as the 2 of `x + 2`, which comes as a 0-dim tensor on the
// host.
inline bool IsNumber(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->is_wrapped_number();
}

}  // namespace triops_torch
