#pragma once

#include "cpu/copy/concat.h"
#include "cpu/create/iota.h"
#include "cpu/create/triangle_mask.h"
#include "cpu/elementwise/cross.h"
#include "cpu/elementwise/map.h"
#include "cpu/index/indexed.h"
#include "cpu/reduce/reducer.h"

namespace infini::ops::inline triops_abi::cpu {

// See src/ops/README.md.
struct Engines {
  static constexpr bool kIsHost = true;

  using Map = cpu::Map;
  using CrossProduct = cpu::CrossProduct;
  using Concat = cpu::Concat;
  using TriangleMask = cpu::TriangleMask;
  using Indexed = cpu::Indexed;
  using Reducer = cpu::Reducer;

  static constexpr auto& Iota = cpu::Iota;
};

}  // namespace infini::ops::inline triops_abi::cpu
