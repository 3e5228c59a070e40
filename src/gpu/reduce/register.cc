#include "gpu/backend.h"
#include "gpu/engines.h"
#include "ops/reduce/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

static_assert(lowering::ReducerEngine<Engines::Reducer>);

void AddReduce(Registry& registry) { lowering::AddReduce<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
