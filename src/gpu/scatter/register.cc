#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/scatter/scatterer.h"
#include "ops/scatter/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct ScatterEngines : Engines {
  using Scatterer = TRIOPS_VENDOR::Scatterer;
};
static_assert(lowering::ScatterEngine<ScatterEngines::Scatterer>);

void AddScatters(Registry& registry) {
  lowering::AddScatter<ScatterEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
