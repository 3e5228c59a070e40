#pragma once

#include <cstdint>

#include "base/count_nonzero.h"
#include "support/library.h"

namespace infini::ops::testing {

// For tensors that are too large for a model on the host.
inline std::int64_t Nonzeros(const Tensor& tensor) {
  std::int64_t count = -1;
  const Buffer result(sizeof(count), tensor.device());
  CountNonzero::Call(tensor, result.View({}, DataType::kInt64));
  result.CopyToHost(&count, sizeof(count));
  return count;
}

}  // namespace infini::ops::testing
