#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/matmul/matmul.h"
#include "ops/matmul/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

struct MatmulEngines : Engines {
  using Matmul = cpu::Matmul;
};
static_assert(lowering::MatmulEngine<MatmulEngines::Matmul>);

void AddProducts(Registry& registry) { lowering::AddMatmul<MatmulEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
