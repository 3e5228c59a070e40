// Selects devices without making contexts that the program did not ask for. A thread that has never
// set a device has no context, although `cudaGetDevice` says 0. Going "back" by `cudaSetDevice(0)`
// would create one there, at hundreds of megabytes. So the driver binds and unbinds such a thread.

#include <map>
#include <mutex>

#include "driver.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::nvidia {
namespace {

constexpr int kNoContext = -1;

struct Driver {
  decltype(cuCtxGetCurrent)* get_current = TRIOPS_FIND_IN_DRIVER(cuCtxGetCurrent);
  decltype(cuCtxSetCurrent)* set_current = TRIOPS_FIND_IN_DRIVER(cuCtxSetCurrent);
  decltype(cuDevicePrimaryCtxRetain)* retain = TRIOPS_FIND_IN_DRIVER(cuDevicePrimaryCtxRetain);
  decltype(cuDevicePrimaryCtxGetState)* get_state =
      TRIOPS_FIND_IN_DRIVER(cuDevicePrimaryCtxGetState);

  std::mutex mutex;
  std::map<int, CUcontext> primary_contexts;  // Each is retained once, for good.
};

// Only a process that has found a device comes here, so the driver is there.
Driver& TheDriver() {
  static auto* const driver = new Driver;
  return *driver;
}

CUresult BindPrimaryContext(Driver& driver, int device) {
  const std::lock_guard lock(driver.mutex);
  CUcontext& context = driver.primary_contexts[device];
  const CUresult status = context != nullptr ? CUDA_SUCCESS : driver.retain(&context, device);
  return status == CUDA_SUCCESS ? driver.set_current(context) : status;
}

}  // namespace

// The driver and the runtime number their errors alike.
cudaError_t ExchangeDevice(int device, int* outer) {
  Driver& driver = TheDriver();
  CUcontext current = nullptr;
  if (const CUresult status = driver.get_current(&current); status != CUDA_SUCCESS)
    return static_cast<cudaError_t>(status);
  if (current == nullptr) {
    *outer = kNoContext;
    return static_cast<cudaError_t>(BindPrimaryContext(driver, device));
  }
  if (const cudaError_t status = cudaGetDevice(outer); status != cudaSuccess) return status;
  if (device == kNoContext) return static_cast<cudaError_t>(driver.set_current(nullptr));
  return *outer == device ? cudaSuccess : cudaSetDevice(device);
}

bool IsActive(int device) {
  unsigned flags = 0;
  int is_active = 0;
  return TheDriver().get_state(device, &flags, &is_active) == CUDA_SUCCESS && is_active != 0;
}

}  // namespace infini::ops::inline triops_abi::nvidia
