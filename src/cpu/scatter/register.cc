#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/scatter/scatterer.h"
#include "ops/scatter/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

struct ScatterEngines : Engines {
  using Scatterer = cpu::Scatterer;
};
static_assert(lowering::ScatterEngine<ScatterEngines::Scatterer>);

void AddScatters(Registry& registry) {
  lowering::AddScatter<ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
