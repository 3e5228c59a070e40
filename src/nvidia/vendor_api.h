#pragma once

// The host side of the vendor interface, for CUDA. See src/gpu/README.md.

#include <cuda_runtime_api.h>

#include <cstddef>

#define TRIOPS_VENDOR nvidia
#define TRIOPS_GPU(name) cuda##name

namespace infini::ops::inline triops_abi::nvidia {

inline constexpr const char* kBackendName = "nvidia";

using DeviceProperties = cudaDeviceProp;

// Host memory that kernels can write while they run, at the same address.
inline cudaError_t AllocateMapped(void** memory, std::size_t size) {
  return cudaHostAlloc(memory, size, cudaHostAllocMapped | cudaHostAllocPortable);
}

// Makes `device` current for this thread. `outer` gets the argument that undoes that.
cudaError_t ExchangeDevice(int device, int* outer);

// False once a reset has ended the device's context.
bool IsActive(int device);

cudaError_t LaunchByAddress(const void* kernel, unsigned blocks, unsigned threads,
                            std::size_t shared_bytes, bool enable_pdl, void* stream,
                            void** arguments);

}  // namespace infini::ops::inline triops_abi::nvidia
