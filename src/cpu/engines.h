#pragma once

#include <cstdint>

#include "core/context.h"
#include "core/operand.h"
#include "cpu/index/indexed.h"
#include "cpu/map/map.h"
#include "cpu/reduce/reducer.h"
#include "math/progression.h"

namespace infini::ops::inline triops_abi::cpu {

// See src/base/lowering/README.md.
struct Engines {
  static constexpr bool kIsHost = true;

  using Map = cpu::Map;
  using Indexed = cpu::Indexed;
  using Reducer = cpu::Reducer;

  static void Iota(const core::Context& context, core::Operand out, std::int64_t count,
                   std::int64_t stride, math::Progression values = {});
};

}  // namespace infini::ops::inline triops_abi::cpu
