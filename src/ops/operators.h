#pragma once

#include "core/dispatch/lowerings.h"
#include "infini/ops/registry.h"
#include "ops/attention/lowering.h"
#include "ops/copy/lowering.h"
#include "ops/create/lowering.h"
#include "ops/elementwise/lowering.h"
#include "ops/engines.h"
#include "ops/index/lowering.h"
#include "ops/linalg/lowering.h"
#include "ops/mask/lowering.h"
#include "ops/matmul/lowering.h"
#include "ops/moe/lowering.h"
#include "ops/normalize/lowering.h"
#include "ops/ragged/lowering.h"
#include "ops/random/lowering.h"
#include "ops/reduce/lowering.h"
#include "ops/sampling/lowering.h"
#include "ops/scan/lowering.h"
#include "ops/scatter/lowering.h"
#include "ops/search/lowering.h"
#include "ops/select/lowering.h"
#include "ops/sets/lowering.h"
#include "ops/sort/lowering.h"
#include "ops/subscript/lowering.h"

namespace infini::ops::inline triops_abi::lowering {

// Registers every operator of the catalogue for a backend, except those for which the backend has
// already added a class of its own.
template <CompleteEngines Engines>
void AddOperators(Registry& registry, Device::Type type) {
  const core::LoweringScope scope;
  AddElementwise<Engines>(registry, type);
  AddCopy<Engines>(registry, type);
  AddCreate<Engines>(registry, type);
  AddRandom<Engines>(registry, type);
  AddIndex<Engines>(registry, type);
  AddScatter<Engines>(registry, type);
  AddMask<Engines>(registry, type);
  AddSubscript<Engines>(registry, type);
  AddSort<Engines>(registry, type);
  AddSelect<Engines>(registry, type);
  AddSets<Engines>(registry, type);
  AddSearch<Engines>(registry, type);
  AddSampling<Engines>(registry, type);
  AddScan<Engines>(registry, type);
  AddReduce<Engines>(registry, type);
  AddNormalize<Engines>(registry, type);
  AddRagged<Engines>(registry, type);
  AddMoe<Engines>(registry, type);
  AddMatmul<Engines>(registry, type);
  AddLinalg<Engines>(registry, type);
  AddAttention<Engines>(registry, type);
}

}  // namespace infini::ops::inline triops_abi::lowering
