#pragma once

#include <memory>

#include "infini/ops/runtime.h"

namespace infini::ops::inline triops_abi::cpu {

std::unique_ptr<Runtime> MakeRuntime();

}  // namespace infini::ops::inline triops_abi::cpu
