#pragma once

// What a backend provides for the moe family. problems.h says what each engine computes. For a bad
// id, the CPU throws before it writes to an output. A GPU records a fault: a partition then leaves
// the slot out, and a `Combiner` gives NaN for its token.

#include "ops/moe/problems.h"
#include "ops/search/engine.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
concept MoeEngines = EngineOfProblem<typename Engines::ExpertRouter, base::RoutingProblem> &&
                     EngineOfProblem<typename Engines::Partitioner, base::PartitionProblem> &&
                     EngineOfProblem<typename Engines::Permuter, base::PermuteProblem> &&
                     EngineOfProblem<typename Engines::Combiner, base::CombineProblem>;

}  // namespace infini::ops::inline triops_abi::lowering
