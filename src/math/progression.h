#pragma once

#include <cstdint>
#include <type_traits>

#include "math/convert.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// `start + i * step`. Both are the bits of a double for a float dtype, and else those of an
// integer, which wraps. The default counts 0, 1, 2, ... in integers.
struct Progression {
  template <class T, class Halves = PortableHalves>
  constexpr T At(std::int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(start + static_cast<std::uint64_t>(i) * step);
    } else {
      return Convert<T, Halves>(FromBits<double>(start) +
                                static_cast<double>(i) * FromBits<double>(step));
    }
  }

  std::uint64_t start = 0;
  std::uint64_t step = 1;
};

}  // namespace infini::ops::inline triops_abi::math
