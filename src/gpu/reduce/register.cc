#include "gpu/backend.h"
#include "gpu/engines.h"
#include "ops/reduce/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

static_assert(lowering::ReducerEngine<Engines::Reducer>);

void AddReductions(Registry& registry) { lowering::AddReductions<Engines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
