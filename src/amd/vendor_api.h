#pragma once

// The host side of the vendor interface, for HIP. See src/gpu/README.md.

#include <hip/hip_runtime_api.h>

#include <cstddef>

#include "infini/ops/device.h"

#define TRIOPS_VENDOR amd
#define TRIOPS_GPU(name) hip##name

namespace infini::ops::inline triops_abi::amd {

inline constexpr const char* kBackendName = "amd";
inline constexpr Device::Type kDeviceType = Device::Type::kAmd;

using DeviceProperties = hipDeviceProp_t;

// Host memory that kernels can write while they run, at the same address. Unless it is coherent,
// the host sees their writes only after it has synchronised.
inline hipError_t AllocateMapped(void** memory, std::size_t size) {
  return hipHostMalloc(memory, size,
                       hipHostMallocMapped | hipHostMallocPortable | hipHostMallocCoherent);
}

inline hipError_t FreeMapped(void* memory) { return hipHostFree(memory); }

}  // namespace infini::ops::inline triops_abi::amd
