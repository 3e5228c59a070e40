#pragma once

// Shows each call as an NVTX range in NVIDIA's profilers. See src/gpu/README.md.

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include "core/dispatch/profiler.h"
#include "infini/ops/device.h"

namespace infini::ops::inline triops_abi::nvidia {

inline void SetUp(Device::Type /*type*/) {
#ifdef NVTX_VERSION
  static constexpr core::Profiler kRanges{[](const char* name) { nvtxRangePushA(name); },
                                          [] { nvtxRangePop(); }};
  core::SetProfiler(&kRanges);
#endif
}

}  // namespace infini::ops::inline triops_abi::nvidia
