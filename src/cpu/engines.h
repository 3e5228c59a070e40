#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "cpu/elementwise/map.h"
#include "cpu/index/indexed.h"
#include "cpu/reduce/reducer.h"
#include "math/progression.h"

namespace infini::ops::inline triops_abi::cpu {

// See src/ops/README.md.
struct Engines {
  static constexpr bool kIsHost = true;

  using Map = cpu::Map;
  using Indexed = cpu::Indexed;
  using Reducer = cpu::Reducer;

  static void Iota(const core::Context& context, core::Operand out, std::int64_t count,
                   std::int64_t stride, math::Progression values = {});
};

}  // namespace infini::ops::inline triops_abi::cpu
