#pragma once

#include <array>
#include <cstdint>

namespace infini::ops::inline triops_abi::math {

// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011): the four
// random words that `key` gives to a 128-bit counter. It keeps no state, so any thread of any
// device can compute any part of a stream. The low 32 bits of each argument are its first word.
constexpr std::array<std::uint32_t, 4> Philox(std::uint64_t key, std::uint64_t counter_low,
                                              std::uint64_t counter_high) {
  constexpr int kRounds = 10;
  constexpr std::uint64_t kMultiplier0 = 0xD2511F53;
  constexpr std::uint64_t kMultiplier1 = 0xCD9E8D57;
  // The key grows in each round by the fractions of the golden ratio and of the root of 3.
  constexpr std::uint32_t kKeyStep0 = 0x9E3779B9;
  constexpr std::uint32_t kKeyStep1 = 0xBB67AE85;
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };

  std::array<std::uint32_t, 4> words{low(counter_low), high(counter_low), low(counter_high),
                                     high(counter_high)};
  std::uint32_t key0 = low(key);
  std::uint32_t key1 = high(key);
  for (int round = 0; round < kRounds; ++round) {
    const std::uint64_t product0 = kMultiplier0 * words[0];
    const std::uint64_t product1 = kMultiplier1 * words[2];
    words = {high(product1) ^ words[1] ^ key0, low(product1), high(product0) ^ words[3] ^ key1,
             low(product0)};
    key0 += kKeyStep0;
    key1 += kKeyStep1;
  }
  return words;
}

}  // namespace infini::ops::inline triops_abi::math
