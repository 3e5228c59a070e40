// The one place that knows which backends were built.

#include "built_backends.h"  // Generated: `RegisterBuiltBackends`.
#include "infini/ops/registry.h"

namespace infini::ops {

Registry& Registry::Global() {
  // Never destroyed: users' static destructors may still free buffers.
  static Registry* const registry = [] {
    auto built = std::make_unique<Registry>();
    RegisterBuiltBackends(*built);
    return built.release();
  }();
  return *registry;
}

std::vector<BackendInfo> Backends() { return Registry::Global().Describe(); }

Device BestDevice() {
  for (const BackendInfo& backend : Backends()) {
    if (backend.type != Device::Type::kCpu && !backend.devices.empty()) return {backend.type};
  }
  return {};
}

}  // namespace infini::ops
