#include "gpu/backend.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include "core/dispatch/profiler.h"
#include "infini/ops/plugin.h"

namespace infini::ops::inline triops_abi::nvidia {
namespace {

void RegisterWithRanges(Registry& registry) {
  Register(registry);
#ifdef NVTX_VERSION
  static constexpr core::Profiler kRanges{[](const char* name) { nvtxRangePushA(name); },
                                          [] { nvtxRangePop(); }};
  core::SetProfiler(&kRanges);
#endif
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::nvidia

TRIOPS_BACKEND(nvidia, infini::ops::nvidia::RegisterWithRanges)
