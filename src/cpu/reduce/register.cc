#include "cpu/backend.h"
#include "cpu/engines.h"
#include "ops/reduce/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

static_assert(lowering::ReducerEngine<Engines::Reducer>);

void AddReduce(Registry& registry) { lowering::AddReduce<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
