#pragma once

// What the examples share.

#include <infini/ops.h>

#include <cstdio>
#include <functional>

namespace example {

using namespace infini::ops;

inline void PrintDevice(Device device) {
  for (const BackendInfo& backend : Backends()) {
    if (backend.type == device.type())
      std::printf("device: %s (%s)\n", device.ToString().c_str(), backend.devices[0].c_str());
  }
}

// Calls `run` with the device that the first argument names, or else the best one. `run` returns
// whether its results were right.
inline int Main(int argc, char** argv, const std::function<bool(Device)>& run) try {
  return run(argc > 1 ? Device{Device::TypeNamed(argv[1])} : BestDevice()) ? 0 : 1;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace example
