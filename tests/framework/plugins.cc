// The libraries that plugin_test.cc loads, one for each definition.

#include <infini/ops.h>

#if defined(TRIOPS_PLUGIN_good)

namespace {

class GoodRuntime final : public infini::ops::Runtime {
  std::string DeviceName(int /*device*/) override { return "Good"; }
};

void Register(infini::ops::Registry& registry) {
  registry.AddRuntime(infini::ops::Device::TypeNamed("good"), std::make_unique<GoodRuntime>());
}

}  // namespace

TRIOPS_BACKEND(good, Register)

#elif defined(TRIOPS_PLUGIN_newer)

extern "C" const infini::ops::BackendEntry* triops_backend() {
  static constexpr infini::ops::BackendEntry kEntry{infini::ops::kBackendVersion + 1, nullptr};
  return &kEntry;
}

#elif defined(TRIOPS_PLUGIN_other_sdk)

extern "C" const char* triops_sdk_id() { return "0.1.0+other"; }

TRIOPS_BACKEND(other_sdk, nullptr)

#endif
