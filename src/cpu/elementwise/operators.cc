#include "cpu/backend.h"
#include "cpu/engines.h"
#include "ops/elementwise/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

void AddPointwise(Registry& registry) { lowering::AddPointwise<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
