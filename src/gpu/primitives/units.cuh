#pragma once

#include "gpu/primitives/move.cuh"
#include "math/types.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Calls `visitor` with a zero of the type that is as wide as the unit of `runs`.
template <class Visitor>
void VisitUnit(const Runs& runs, const Visitor& visitor) {
  if (runs.unit_bytes() == kPackBytes) return visitor(uint4{});
  math::VisitWord(runs.unit_bytes(), visitor);
}

template <class Word>
__device__ void StoreUnit(Word* to, Word unit) {
  *to = unit;
}

__device__ inline void StoreUnit(uint4* to, uint4 unit) {
  StoreVector(to, uint4{unit.x, unit.y, unit.z, unit.w});
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
