#include "gpu/backend.h"

#include "gpu/copy/host_transfer.h"
#include "gpu/engines.h"
#include "gpu/runtime/runtime.h"
#include "ops/create/lowering.h"
#include "ops/moving.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

void Register(Registry& registry) {
  registry.AddRuntime(kDeviceType, MakeRuntime());
  registry.Add<ops::Copy, Copy>(kDeviceType);
  lowering::AddMoves<Engines>(registry, kDeviceType);
  AddPointwise(registry);
  AddCross(registry);
  AddCompactions(registry);
  lowering::AddConstructions<Engines>(registry, kDeviceType);
  AddProducts(registry);
  AddCat(registry);
  AddTriangles(registry);
  AddReductions(registry);
  AddRankings(registry);
  AddScans(registry);
  AddScatters(registry);
  AddSolvers(registry);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
