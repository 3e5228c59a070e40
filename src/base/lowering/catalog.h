#pragma once

// Which class serves which operator. The groups are separate so that a backend can compile them
// side by side.

#include "base/lowering/comparing.h"
#include "base/lowering/filling.h"
#include "base/lowering/indexing.h"
#include "base/lowering/selecting.h"
#include "infini/ops/registry.h"
#include "math/functors.h"

namespace infini::ops::lowering {

template <class Engines>
void AddOrderings(Registry& registry, Device::Type type) {
  registry.Add<Lt, Compare<Engines, Lt, math::Less>>(type);
  registry.Add<Gt, Compare<Engines, Gt, math::Less, Sides::kSwapped>>(type);
  registry.Add<Le, Compare<Engines, Le, math::LessEqual>>(type);
  registry.Add<Ge, Compare<Engines, Ge, math::LessEqual, Sides::kSwapped>>(type);
}

template <class Engines>
void AddEqualities(Registry& registry, Device::Type type) {
  registry.Add<Eq, Compare<Engines, Eq, math::Equal>>(type);
  registry.Add<Ne, Compare<Engines, Ne, math::NotEqual>>(type);
}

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

}  // namespace infini::ops::lowering
