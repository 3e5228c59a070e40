#pragma once

#include "infini/ops/registry.h"
#include "ops/sets/histogram.h"
#include "ops/sets/unique.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
void AddSets(Registry& registry, Device::Type type) {
  registry.Add<ops::Unique, Unique<Engines>>(type);
  registry.Add<ops::UniqueConsecutive, UniqueConsecutive<Engines>>(type);
  registry.Add<ops::Bincount, Bincount<Engines>>(type);
  registry.Add<ops::Histc, Histc<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
