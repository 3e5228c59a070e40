#include "cpu/backend.h"

#include "cpu/engines.h"
#include "cpu/runtime/runtime.h"
#include "infini/ops/plugin.h"
#include "ops/create/lowering.h"
#include "ops/moving.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

void Register(Registry& registry) {
  registry.AddRuntime(kDeviceType, MakeRuntime());
  registry.Add<Copy, lowering::Copy<Engines>>(kDeviceType);
  lowering::AddMoves<Engines>(registry, kDeviceType);
  AddPointwise(registry);
  AddCross(registry);
  AddCompactions(registry);
  lowering::AddConstructions<Engines>(registry, kDeviceType);
  AddProducts(registry);
  AddCat(registry);
  AddTriangles(registry);
  AddRankings(registry);
  AddReductions(registry);
  AddScans(registry);
  AddScatters(registry);
  AddSolvers(registry);
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::cpu

TRIOPS_BACKEND(cpu, infini::ops::cpu::Register)
