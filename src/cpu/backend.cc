#include "cpu/engines.h"
#include "cpu/runtime/runtime.h"
#include "infini/ops/plugin.h"
#include "ops/operators.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

void Register(Registry& registry) {
  registry.AddRuntime(Device::Type::kCpu, MakeRuntime());
  lowering::AddOperators<Engines>(registry, Device::Type::kCpu);
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::cpu

TRIOPS_BACKEND(cpu, infini::ops::cpu::Register)
