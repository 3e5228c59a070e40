#include "cpu/backend.h"

#include "cpu/engines.h"
#include "cpu/runtime/runtime.h"
#include "infini/ops/plugin.h"
#include "ops/copy/lowering.h"
#include "ops/create/lowering.h"
#include "ops/elementwise/lowering.h"
#include "ops/index/lowering.h"
#include "ops/mask/where_lowering.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

void Register(Registry& registry) {
  registry.AddRuntime(kDeviceType, MakeRuntime());
  lowering::AddElementwise<Engines>(registry, kDeviceType);
  lowering::AddCopy<Engines>(registry, kDeviceType);
  lowering::AddCreate<Engines>(registry, kDeviceType);
  lowering::AddIndex<Engines>(registry, kDeviceType);
  lowering::AddWhere<Engines>(registry, kDeviceType);
  AddCompactions(registry);
  AddProducts(registry);
  AddRankings(registry);
  AddReduce(registry);
  AddScan(registry);
  AddScatters(registry);
  AddSolvers(registry);
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::cpu

TRIOPS_BACKEND(cpu, infini::ops::cpu::Register)
