#pragma once

#include <cstddef>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// A copy between a host tensor and its staging tensor on a device. That has the same dtype, shape
// and order in memory, but no gaps, so each stored element crosses the bus once, unchanged.
struct TransferLayout {
  static constexpr std::size_t kStaging = 0;
  static constexpr std::size_t kHost = 1;

  TransferLayout(const Tensor& host, bool to_host);

  bool to_host;
  Tensor staging;     // It has no data.
  core::Layout walk;  // Visits both tensors from their lowest addresses upwards.
  // From each tensor's first element to its lowest address, in bytes.
  std::ptrdiff_t host_start;
  std::ptrdiff_t staging_start;
};

}  // namespace infini::ops::inline triops_abi::base
