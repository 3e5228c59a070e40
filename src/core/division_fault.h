#pragma once

#include "core/fault.h"

namespace infini::ops::core {

// An integer division by zero. It has no value and no limit.
inline constexpr Fault::Kind kDivisionByZero{-1};

}  // namespace infini::ops::core
