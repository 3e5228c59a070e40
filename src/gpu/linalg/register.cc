#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/linalg/host_eig.h"
#include "gpu/linalg/small_matrices.h"
#include "gpu/linalg/solver.h"
#include "ops/linalg/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct LinalgEngines : Engines {
  using SmallMatrices = TRIOPS_VENDOR::SmallMatrices;
  using Solver = TRIOPS_VENDOR::Solver;
};
static_assert(lowering::SmallMatricesEngine<LinalgEngines::SmallMatrices>);
static_assert(lowering::SolverEngine<LinalgEngines::Solver>);

void AddSolvers(Registry& registry) {
  SetHostRegistry(registry);
  lowering::AddLinalg<LinalgEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
