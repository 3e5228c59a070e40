#pragma once

// The host side of the vendor interface, for HIP. See src/gpu/README.md.

#include <hip/hip_runtime_api.h>

#include <cstddef>

#define TRIOPS_VENDOR amd
#define TRIOPS_GPU(name) hip##name

namespace infini::ops::inline triops_abi::amd {

inline constexpr const char* kBackendName = "amd";

using DeviceProperties = hipDeviceProp_t;

// Host memory that kernels can write while they run, at the same address. Unless it is coherent,
// the host sees their writes only after it has synchronised.
inline hipError_t AllocateMapped(void** memory, std::size_t size) {
  return hipHostMalloc(memory, size,
                       hipHostMallocMapped | hipHostMallocPortable | hipHostMallocCoherent);
}

// Makes `device` current for this thread. `outer` gets the argument that undoes that.
inline hipError_t ExchangeDevice(int device, int* outer) {
  const hipError_t status = hipGetDevice(outer);
  return status != hipSuccess || *outer == device ? status : hipSetDevice(device);
}

// False once a reset has ended the device's context. HIP has no contexts to end.
inline bool IsActive(int /*device*/) { return true; }

}  // namespace infini::ops::inline triops_abi::amd
