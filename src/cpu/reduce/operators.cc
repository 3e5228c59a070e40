#include "base/lowering/reducing.h"
#include "base/lowering/reducing_maps.h"
#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/reduce/reducer.h"

namespace infini::ops::inline triops_abi::cpu {

void AddReductions(Registry& registry) {
  lowering::AddReductions<Engines>(registry, kDeviceType);
  lowering::AddReducingMaps<Engines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
