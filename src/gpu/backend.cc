#include "gpu/backend.h"

#include "gpu/engines.h"
#include "gpu/linalg/host_eig.h"
#include "gpu/runtime/runtime.h"
#include "ops/operators.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void Register(Registry& registry) {
  registry.AddRuntime(kDeviceType, MakeRuntime());
  SetHostRegistry(registry);
  lowering::AddOperators<Engines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
