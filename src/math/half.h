#pragma once

#include <bit>
#include <cstdint>

#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// Conversions between float and the half types, rounding to nearest even. They have no branches, so
// that loops over them vectorise. A device with instructions for them passes its own struct.
struct PortableHalves {
  static constexpr float ToFloat(BFloat16 x) {
    return std::bit_cast<float>(std::uint32_t{x.bits} << 16);
  }

  static constexpr float ToFloat(Float16 x) {
    const std::uint32_t magnitude = x.bits & 0x7fffU;
    const auto subnormal =
        std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * kRebias : kRebias);
    return std::bit_cast<float>((x.bits & 0x8000U) << 16 |
                                (magnitude < 0x400 ? subnormal : normal));
  }

  static constexpr BFloat16 ToBFloat16(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return {static_cast<std::uint16_t>((bits & ~kSign) > kInfinity ? 0x7fc0 : rounded)};
  }

  static constexpr Float16 ToFloat16(float x) {
    constexpr std::uint32_t kSmallestNormal = 0x38800000;
    constexpr std::uint32_t kRoundsToInfinity = 0x477ff000;
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t magnitude = bits & ~kSign;
    // The last place of 0.5 is 2^-24, so this addition does the rounding of a subnormal.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
        std::bit_cast<std::uint32_t>(0.5F);
    const std::uint32_t normal = (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const std::uint32_t finite = magnitude < kSmallestNormal ? subnormal : normal;
    const std::uint32_t special = magnitude > kInfinity ? 0x7e00 : 0x7c00;
    return {static_cast<std::uint16_t>((bits & kSign) >> 16 |
                                       (magnitude < kRoundsToInfinity ? finite : special))};
  }

 private:
  static constexpr std::uint32_t kSign = 0x80000000;
  static constexpr std::uint32_t kInfinity = 0x7f800000;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;
};

}  // namespace infini::ops::inline triops_abi::math
