#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::HasStageValue`.
void StageValue(const core::Context& context, core::Operand value, DataType dtype,
                std::uint64_t* staged);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
