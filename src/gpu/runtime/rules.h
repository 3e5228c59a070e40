#pragma once

// Where a vendor's runtime needs more care than CUDA's, its vendor_rules.h replaces these rules.

#include <cstdint>

#include "vendor_api.h"

#if __has_include("vendor_rules.h")
#include "vendor_rules.h"
#else
namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct RuntimeRules {
  // The memory pool releases what it holds beyond this whenever the device is synchronised.
  static constexpr std::uint64_t kPooledBytes = std::uint64_t{256} << 20;

  // Whether the BLAS and solver libraries can create a handle while a stream is being captured. If
  // they cannot, `IsAnyStreamCapturing` is called before a handle is created. That call may
  // invalidate the captures that it finds.
  static constexpr bool kCreatesHandlesInCapture = true;
  static bool IsAnyStreamCapturing() { return false; }

  // These throw if the backend cannot work. The process is checked when the backend is loaded and
  // for each plan, and a device for its first plan.
  static void CheckProcess() {}
  static void CheckDevice(int /*device*/) {}
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
#endif
