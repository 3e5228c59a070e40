#pragma once

#include <memory>

#include "infini/ops/runtime.h"

namespace infini::ops::cpu {

std::unique_ptr<Runtime> MakeRuntime();

}  // namespace infini::ops::cpu
