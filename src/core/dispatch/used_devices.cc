#include "core/dispatch/used_devices.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>

namespace infini::ops::inline triops_abi::core {
namespace {

struct Used {
  std::mutex mutex;
  std::vector<Device> devices;
};

// Never destroyed, as it is read at exit.
Used& TheUsed() {
  static Used* used = [] {
    pthread_atfork(nullptr, nullptr, [] { new (used) Used; });
    return new Used;
  }();
  return *used;
}

}  // namespace

void NoteUsed(Device device) {
  if (device.IsHost()) return;
  auto& [mutex, devices] = TheUsed();
  const std::lock_guard lock(mutex);
  if (std::ranges::count(devices, device) == 0) devices.push_back(device);
}

std::vector<Device> UsedDevices() {
  const std::lock_guard lock(TheUsed().mutex);
  return TheUsed().devices;
}

}  // namespace infini::ops::inline triops_abi::core
