#include "cpu/backend.h"

#include "base/lowering/catalog.h"
#include "cpu/engines.h"
#include "cpu/runtime.h"

extern "C" [[gnu::visibility("default")]] void triops_register_cpu(
    infini::ops::Registry& registry) {
  using namespace infini::ops;
  registry.AddRuntime(cpu::kDeviceType, cpu::MakeRuntime());
  registry.Add<Copy, lowering::Copy<cpu::Engines>>(cpu::kDeviceType);
  lowering::AddMoves<cpu::Engines>(registry, cpu::kDeviceType);
  cpu::AddOrderings(registry);
  cpu::AddEqualities(registry);
  cpu::AddCompactions(registry);
  cpu::AddReductions(registry);
}
