// The entry point of a GPU backend. It adds the runtime and every operator, under the device type
// that `kBackendName` names.

#include "gpu/operators.h"
#include "gpu/runtime/runtime.h"
#include "infini/ops/plugin.h"
#include "vendor_api.h"

#if __has_include("vendor_setup.h")
#include "vendor_setup.h"
#define TRIOPS_HAS_SETUP
#endif

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

void Register(Registry& registry) {
  const Device::Type type = Device::TypeNamed(kBackendName);
  registry.AddRuntime(type, MakeRuntime());
  AddOperators(registry, type);
#ifdef TRIOPS_HAS_SETUP
  SetUp(type);
#endif
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR

TRIOPS_BACKEND(TRIOPS_VENDOR, infini::ops::TRIOPS_VENDOR::Register)
