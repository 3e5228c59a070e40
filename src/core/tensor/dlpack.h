#pragma once

// Conversions between `Tensor` and DLPack's structs, as triops.h declares them. What is malformed
// throws an `Error` whose message lacks its subject, as in "has 30 dimensions; expected ...".

#include <cstdint>

#include "infini/ops/dlpack.h"
#include "infini/ops/tensor.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::core {

inline void* DataOf(const triops_tensor& tensor) {
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.data);
  return start == 0 ? nullptr : reinterpret_cast<void*>(start + tensor.byte_offset);
}

triops_dtype ToDlpack(DataType dtype);
DataType FromDlpack(triops_dtype dtype);
Tensor FromDlpack(const triops_tensor& tensor);

}  // namespace infini::ops::inline triops_abi::core
