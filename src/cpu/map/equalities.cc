#include "base/lowering/catalog.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/map/run.h"

namespace infini::ops::cpu {

void AddEqualities(Registry& registry) { lowering::AddEqualities<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::cpu
