#include "base/lowering/catalog.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/map/run.h"

namespace infini::ops::cpu {

void AddOrderings(Registry& registry) { lowering::AddOrderings<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::cpu
