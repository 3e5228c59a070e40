#include "gpu/runtime/device_info.h"

#include <cmath>
#include <map>
#include <mutex>

#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

const DeviceInfo& DeviceInfo::Current() {
  static std::mutex mutex;
  static auto* const known = new std::map<int, DeviceInfo>;
  int device = 0;
  Check(TRIOPS_GPU(GetDevice)(&device), "query the device");
  const std::lock_guard lock(mutex);
  if (!known->contains(device)) {
    DeviceProperties properties{};
    Check(TRIOPS_GPU(GetDeviceProperties)(&properties, device), "query the device");
    (*known)[device] = {properties.multiProcessorCount, properties.maxThreadsPerMultiProcessor};
  }
  return known->at(device);
}

std::int64_t DeviceInfo::BusyThreads() const {
  return std::int64_t{1} << std::lround(std::log2(multiprocessors * threads_per_multiprocessor));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
