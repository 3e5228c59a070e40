#pragma once

#include <cstdint>
#include <type_traits>

#include "math/types.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// What a scan of `T` accumulates in.
template <class T>
using TotalOf =
    std::conditional_t<math::Half<T>, float, std::conditional_t<sizeof(T) < 4, std::uint32_t, T>>;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
