#pragma once

// Registers the operators that only move elements.

#include "infini/ops/registry.h"
#include "ops/copy/lowering.h"
#include "ops/index/lowering.h"
#include "ops/mask/lowering.h"

namespace infini::ops::inline triops_abi::lowering {

// All but `Copy`, which a device extends with transfers. These instantiate no kernel.
template <class Engines>
void AddMoves(Registry& registry, Device::Type type) {
  registry.Add<ops::Where, Where<Engines>>(type);
  registry.Add<ops::MaskedFill, MaskedFill<Engines>>(type);
  registry.Add<ops::Fill, Fill<Engines>>(type);
  registry.Add<ops::Zero, Zero<Engines>>(type);
  registry.Add<ops::FillSliceWithIndex, FillSliceWithIndex<Engines>>(type);
  registry.Add<ops::IndexFill, IndexFill<Engines>>(type);
  registry.Add<Gather, ReadAlong<Engines, Gather, base::IndexedLayout::Gather>>(type);
  registry.Add<IndexSelect, ReadAlong<Engines, IndexSelect, base::IndexedLayout::IndexSelect>>(
      type);
  registry.Add<ops::Take, Take<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
