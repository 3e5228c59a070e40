#include "base/lowering/pointwise.h"
#include "cpu/backend.h"
#include "cpu/engines.h"

namespace infini::ops::inline triops_abi::cpu {

void AddPointwise(Registry& registry) { lowering::AddPointwise<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
