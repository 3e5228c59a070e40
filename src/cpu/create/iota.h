#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "math/progression.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::HasIota`.
void Iota(const core::Context& context, core::Operand out, std::int64_t count, std::int64_t stride,
          math::Progression values);

}  // namespace infini::ops::inline triops_abi::cpu
