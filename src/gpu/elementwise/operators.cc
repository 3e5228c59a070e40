#include "gpu/backend.h"
#include "gpu/engines.h"
#include "ops/elementwise/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void AddPointwise(Registry& registry) { lowering::AddPointwise<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
