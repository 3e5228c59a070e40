#pragma once

// The kinds of bad data in the lengths or the offsets of segments.

#include "core/runtime/fault.h"

namespace infini::ops::inline triops_abi::core {

// A length or a count. If it is not negative, it has made their sum overflow.
inline constexpr Fault::Kind kBadLength{-1};
// The sum of the lengths, and the size that they must fill or fit.
inline constexpr Fault::Kind kWrongTotalLength{-2};
// An offset, and the size that the offsets divide.
inline constexpr Fault::Kind kBadOffset{-3};

}  // namespace infini::ops::inline triops_abi::core
