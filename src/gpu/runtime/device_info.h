#pragma once

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// What dispatch needs to know of a GPU. It may pick methods and grids by this, but never the order
// of a float sum, which must be the same on every card: that uses `kReferenceBusyThreads`.
struct DeviceInfo {
  // That of the current device, which in a plan's constructor is the tensors'. It takes a lock, so
  // read it when the plan is made, and not in a call.
  static const DeviceInfo& Current();

  // How many threads fill the GPU: those at full occupancy, to the nearest power of two.
  std::int64_t BusyThreads() const;

  int multiprocessors;
  int threads_per_multiprocessor;
};

// The `BusyThreads` of an H100 SXM, which has 132 multiprocessors of 2048 threads.
inline constexpr std::int64_t kReferenceBusyThreads = 1 << 18;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
