// Launches through the driver. The runtime's `cudaLaunchKernel` looks its kernel up on every call,
// at a cost that grows with the length of the kernel's name: 0.4 us for those of the map engine.

#include <array>
#include <cstdint>

#include "core/dispatch/plan_log.h"
#include "driver.h"
#include "shared_memory.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::nvidia {
namespace {

// An entry in a thread's direct-mapped cache of kernels.
struct Loaded {
  const void* kernel;
  CUcontext context;
  CUfunction function;
  bool supports_pdl;  // Whether it was compiled for an architecture that has `GridDependencySync`.
};

constexpr int kCacheBits = 8;

// Looks a kernel up. On a new thread, its calls to the runtime also bind a context.
cudaError_t Load(const void* kernel, Loaded& loaded) {
  // A kernel has 48 KiB of shared memory unless it asks for more.
  int max_bytes = 0;
  if (const cudaError_t status = QueryMaxSharedBytes(&max_bytes); status != cudaSuccess)
    return status;
  cudaFuncAttributes attributes{};
  if (const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel); status != cudaSuccess)
    return status;
  const int dynamic_bytes = max_bytes - static_cast<int>(attributes.sharedSizeBytes);
  if (const cudaError_t status =
          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic_bytes);
      status != cudaSuccess)
    return status;
  loaded.supports_pdl = attributes.ptxVersion >= 90;
  return cudaGetFuncBySymbol(&loaded.function, kernel);
}

}  // namespace

cudaError_t LaunchByAddress(const void* kernel, unsigned blocks, unsigned threads,
                            std::size_t shared_bytes, bool enable_pdl, void* stream,
                            void** arguments) {
  static const auto launch = TRIOPS_FIND_IN_DRIVER(cuLaunchKernelEx);
  static const auto get_context = TRIOPS_FIND_IN_DRIVER(cuCtxGetCurrent);
  if (launch == nullptr || get_context == nullptr) return cudaErrorInsufficientDriver;

  thread_local std::array<Loaded, 1 << kCacheBits> cache;
  Loaded& loaded =
      cache[reinterpret_cast<std::uintptr_t>(kernel) * 0x9e3779b97f4a7c15 >> (64 - kCacheBits)];
  CUcontext context = nullptr;
  if (get_context(&context) != CUDA_SUCCESS || loaded.kernel != kernel ||
      loaded.context != context) {
    loaded.kernel = nullptr;
    if (const cudaError_t status = Load(kernel, loaded); status != cudaSuccess) return status;
    if (const CUresult status = get_context(&loaded.context); status != CUDA_SUCCESS)
      return static_cast<cudaError_t>(status);
    loaded.kernel = kernel;
  }
  if (const char* name = nullptr;
      core::Notes::AreWanted() && cudaFuncGetName(&name, kernel) == cudaSuccess)
    core::Notes::Add(name);
  CUlaunchAttribute pdl{};
  pdl.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  pdl.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{blocks,
                              1,
                              1,
                              threads,
                              1,
                              1,
                              static_cast<unsigned>(shared_bytes),
                              static_cast<CUstream>(stream),
                              &pdl,
                              enable_pdl && loaded.supports_pdl ? 1U : 0U};
  // The driver and the runtime number their errors alike.
  return static_cast<cudaError_t>(launch(&config, loaded.function, arguments, nullptr));
}

}  // namespace infini::ops::inline triops_abi::nvidia
