#pragma once

// What a test can see and do behind the back of the emulated backend.

#include <atomic>
#include <cstdint>

namespace emulator {

inline constexpr int kDevices = 2;

struct Controls {
  // This many allocations, launches, copies and creations succeed, and the next one fails.
  std::atomic<std::int64_t> until_failure = -1;
  // Blocks of memory, streams, events, pools and graphs.
  std::atomic<std::int64_t> live = 0;
  std::atomic<std::int64_t> launches[kDevices] = {};

  // That of the devices, as HIP names it.
  std::atomic<const char*> architecture = "gfx942:sramecc+:xnack-";
  // 2 for ROCm 6, and 3 for ROCm 7.
  std::atomic<int> hipsolver_version = 3;
  // The solvers' workspace queries ask for this much more than they need.
  std::atomic<int> extra_work_bytes = 0;
  // Whether another library is capturing a stream.
  std::atomic<bool> has_foreign_capture = false;
};

}  // namespace emulator

extern "C" [[gnu::visibility("default")]] emulator::Controls* EmulatorControls();
