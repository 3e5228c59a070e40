#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/mask/compactor.h"
#include "ops/mask/compaction_lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct MaskEngines : Engines {
  using Compactor = TRIOPS_VENDOR::Compactor;
};
static_assert(lowering::CompactorEngine<MaskEngines::Compactor>);

void AddCompactions(Registry& registry) {
  lowering::AddCompactions<MaskEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
