#include "base/lowering/pointwise.h"
#include "cpu/backend.h"
#include "cpu/engines.h"

namespace infini::ops::cpu {

void AddPointwise(Registry& registry) { lowering::AddPointwise<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::cpu
