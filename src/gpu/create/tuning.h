#pragma once

// The thresholds of the GPU's `TriangleMask`. Measured on an H100 SXM.

#include <cstddef>
#include <cstdint>

#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::create_tuning {

// If the input allows only units narrower than this, and the output wider ones, it is faster to
// copy with the map engine and then clear in place. The lower limit holds for rows of fewer than
// `kShortRow` elements that mostly change, where the clearing pass has much to do. On an H200, one
// pass over a misaligned input takes up to 3 times as long.
inline constexpr std::size_t kMinUnitBytes = 8;
inline constexpr std::size_t kMinShortRowUnitBytes = 4;
inline constexpr std::int64_t kShortRow = 16;
// Up to the limit of `core::IsSmallCall` over this weight, a call goes element by element. On an
// H200, it takes up to 11% longer in wider units.
inline constexpr int kTinyWeight = 8;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::create_tuning
