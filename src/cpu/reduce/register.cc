#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/reduce/reducer.h"
#include "ops/reduce/lowering.h"
#include "ops/reduce/map_reduce_lowering.h"

namespace infini::ops::inline triops_abi::cpu {

void AddReductions(Registry& registry) {
  lowering::AddReductions<Engines>(registry, kDeviceType);
  lowering::AddReducingMaps<Engines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
