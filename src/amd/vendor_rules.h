#pragma once

// What ROCm needs beyond CUDA's rules. src/gpu/runtime/rules.h describes the members.

#include <cstdint>
#include <limits>

namespace infini::ops::inline triops_abi::amd {

struct RuntimeRules {
  // A pool that releases memory has been reported to zero live data, on gfx1030 with ROCm 7.2.
  static constexpr std::uint64_t kPooledBytes = std::numeric_limits<std::uint64_t>::max();

  // A new handle calls `hipMemset`, which fails while any stream of the process is being captured,
  // in any mode. hipBLASLt then ends the process.
  static constexpr bool kCreatesHandlesInCapture = false;
  static bool IsAnyStreamCapturing();

  static void CheckProcess();
  static void CheckDevice(int device);
};

}  // namespace infini::ops::inline triops_abi::amd
