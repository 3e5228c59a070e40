// Instantiates the lowerings. It is slow to compile, and so is apart from the entry point, which
// differs between static and shared builds.

#include "gpu/operators.h"

#include "gpu/engines.h"
#include "gpu/linalg/host_eig.h"
#include "ops/operators.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void AddOperators(Registry& registry, Device::Type type) {
  SetHostRegistry(registry);
  lowering::AddOperators<Engines>(registry, type);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
