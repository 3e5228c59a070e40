// The usual way to start the simplest kernel on an NVIDIA GPU.

#include <cuda_runtime.h>

#include <stdexcept>

namespace {

__global__ void Store(float* out) { *out = 0; }

}  // namespace

void BareLaunch(void* stream, void* out) {
  void* arguments[] = {&out};
  const cudaError_t status =
      cudaLaunchKernel(Store, 1, 256, arguments, 0, static_cast<cudaStream_t>(stream));
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}
