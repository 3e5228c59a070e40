// The baseline for the host's cost of a call: `cudaLaunchKernel` of a kernel that stores one word.

#include <cuda_runtime.h>

#include <stdexcept>

namespace infini::ops::bench {
namespace {

__global__ void Store(float* out) { *out = 0; }

}  // namespace

void BareLaunch(void* stream, void* out) {
  void* arguments[] = {&out};
  const cudaError_t status =
      cudaLaunchKernel(Store, 1, 256, arguments, 0, static_cast<cudaStream_t>(stream));
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace infini::ops::bench
