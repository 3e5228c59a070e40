#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

// For each value of a byte, the positions of its set bits, in ascending order.
inline constexpr auto kSetBitPositions = [] {
  std::array<std::array<std::uint16_t, 8>, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    std::size_t found = 0;
    for (std::uint16_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][found++] = bit;
    }
  }
  return table;
}();

}  // namespace infini::ops::inline triops_abi::cpu
