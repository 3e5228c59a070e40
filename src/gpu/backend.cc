#include "gpu/backend.h"

#include "gpu/engines.h"
#include "gpu/runtime/runtime.h"
#include "ops/copy/lowering.h"
#include "ops/create/lowering.h"
#include "ops/elementwise/lowering.h"
#include "ops/index/lowering.h"
#include "ops/mask/where_lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void Register(Registry& registry) {
  registry.AddRuntime(kDeviceType, MakeRuntime());
  lowering::AddElementwise<Engines>(registry, kDeviceType);
  lowering::AddCopy<Engines>(registry, kDeviceType);
  lowering::AddCreate<Engines>(registry, kDeviceType);
  lowering::AddIndex<Engines>(registry, kDeviceType);
  lowering::AddWhere<Engines>(registry, kDeviceType);
  AddCompactions(registry);
  AddProducts(registry);
  AddReduce(registry);
  AddRankings(registry);
  AddScan(registry);
  AddScatters(registry);
  AddSolvers(registry);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
