#include "base/lowering/catalog.h"
#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/map/run.h"

namespace infini::ops::TRIOPS_VENDOR {

void AddEqualities(Registry& registry) { lowering::AddEqualities<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::TRIOPS_VENDOR
