#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/matmul/matmul.h"
#include "ops/matmul/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct MatmulEngines : Engines {
  using Matmul = TRIOPS_VENDOR::Matmul;
};
static_assert(lowering::MatmulEngine<MatmulEngines::Matmul>);

void AddProducts(Registry& registry) { lowering::AddMatmul<MatmulEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
