#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "gpu/elementwise/map.h"
#include "gpu/index/indexed.h"
#include "gpu/reduce/reducer.h"
#include "math/progression.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See src/ops/README.md.
struct Engines {
  static constexpr bool kIsHost = false;

  using Map = TRIOPS_VENDOR::Map;
  using Indexed = TRIOPS_VENDOR::Indexed;
  using Reducer = TRIOPS_VENDOR::Reducer;

  static void Iota(const core::Context& context, core::Operand out, std::int64_t count,
                   std::int64_t stride, math::Progression values = {});

  // Writes the converted bits to `staged[0]`, and 1 to `staged[1]`; if they overflow, poison and 0.
  static void StageValue(const core::Context& context, core::Operand value, DataType dtype,
                         std::uint64_t* staged);
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
