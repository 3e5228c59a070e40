#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/mask/compactor.h"
#include "ops/mask/compaction_lowering.h"

namespace infini::ops::inline triops_abi::cpu {

struct MaskEngines : Engines {
  using Compactor = cpu::Compactor;
};
static_assert(lowering::CompactorEngine<MaskEngines::Compactor>);

void AddCompactions(Registry& registry) {
  lowering::AddCompactions<MaskEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::cpu
