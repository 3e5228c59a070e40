#pragma once

#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// What dispatch needs to know of a GPU. Methods and grids may depend on it, but the order of a
// float sum may not, as that must be the same on every card. Such a choice uses
// `kReferenceBusyThreads`.
struct DeviceInfo {
  // Describes the current device, which in a plan's constructor is that of the tensors. It takes a
  // lock, so read it when the plan is made, and not in a call.
  static const DeviceInfo& Current();

  // How many threads fill the GPU: those at full occupancy, to the nearest power of two.
  std::int64_t BusyThreads() const;

  int multiprocessors;
  int threads_per_multiprocessor;
};

// The `BusyThreads` of an H100 SXM, which has 132 multiprocessors of 2048 threads.
inline constexpr std::int64_t kReferenceBusyThreads = 1 << 18;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
