#include "cpu/backend.h"
#include "cpu/engines.h"
#include "cpu/linalg/small_matrices.h"
#include "cpu/linalg/solver.h"
#include "ops/linalg/lowering.h"

namespace infini::ops::inline triops_abi::cpu {

struct LinalgEngines : Engines {
  using SmallMatrices = cpu::SmallMatrices;
  using Solver = cpu::Solver;
};
static_assert(lowering::SmallMatricesEngine<LinalgEngines::SmallMatrices>);
static_assert(lowering::SolverEngine<LinalgEngines::Solver>);

void AddSolvers(Registry& registry) { lowering::AddLinalg<LinalgEngines>(registry, kDeviceType); }

}  // namespace infini::ops::inline triops_abi::cpu
