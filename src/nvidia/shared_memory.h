#pragma once

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::nvidia {

// The most shared memory that a block can ask for on the current device: 64 KiB or more.
inline cudaError_t QueryMaxSharedBytes(int* bytes) {
  int device = 0;
  if (const cudaError_t status = cudaGetDevice(&device); status != cudaSuccess) return status;
  return cudaDeviceGetAttribute(bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
}

}  // namespace infini::ops::inline triops_abi::nvidia
