#pragma once

// What a plan sets for the current thread while an operator is made or runs.

#include "infini/ops/config.h"
#include "infini/ops/error.h"
#include "infini/ops/handle.h"
#include "infini/ops/runtime.h"

namespace infini::ops::inline triops_abi::core {

// These set the thread's current `Config` or `Handle`, which `OperatorBase` hands to a backend, and
// return the previous one.
const Config* ExchangeCurrent(const Config* config);
const Handle* ExchangeCurrent(const Handle* handle);

template <class T>
class CurrentScope {
 public:
  explicit CurrentScope(const T& value) : outer_(ExchangeCurrent(&value)) {}
  CurrentScope(const CurrentScope&) = delete;
  CurrentScope& operator=(const CurrentScope&) = delete;
  ~CurrentScope() { ExchangeCurrent(outer_); }

 private:
  const T* outer_;
};

class DeviceScope {
 public:
  DeviceScope(Runtime& runtime, int device)
      : runtime_(runtime), device_(device), outer_(runtime.Select(device)) {}
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    try {
      if (outer_ != device_) runtime_.Select(outer_);
    } catch (const Error&) {  // The device is lost, and the next call on it will say so.
    }
  }

 private:
  Runtime& runtime_;
  int device_;
  int outer_;
};

// Runs `release` on `device`, for destructors, which must not throw. It selects the device first,
// since otherwise the vendor's runtime would create a context on device 0.
template <class Release>
void ReleaseOn(Runtime& runtime, int device, const Release& release) noexcept {
  try {
    const DeviceScope scope(runtime, device);
    release();
  } catch (const Error&) {  // The device is lost, and what it held with it.
  }
}

}  // namespace infini::ops::inline triops_abi::core
