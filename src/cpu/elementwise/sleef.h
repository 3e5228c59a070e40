#pragma once

#include "cpu/elementwise/map.h"
#include "infini/ops/data_type.h"
#include "ops/elementwise/formula.h"

namespace infini::ops::inline triops_abi::cpu {

// The loop over SLEEF's version of `function` for the chosen instruction set, or null.
Loop FindSleefLoop(base::Function function, DataType dtype);

}  // namespace infini::ops::inline triops_abi::cpu
