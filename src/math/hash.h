#pragma once

// The probe sequence of the open-addressing hash tables with which `Mode` counts keys.

#include <cstdint>
#include <limits>

namespace infini::ops::inline triops_abi::math {

// Each probe is a word whose top bits pick a slot.
//
// The first probe is Fibonacci hashing, which spreads neighbouring keys, such as class labels,
// without a collision. It sends some arithmetic progressions to a few slots, so later probes are
// pseudo-random, from a seed that each process draws: no input is reliably slow. They reach every
// slot in the end.
template <class Word>
class Probes {
 public:
  constexpr Probes(Word key, Word seed) : key_(key), state_(seed) {}

  // The upper half is folded in, as floats differ mostly there.
  constexpr Word First() const { return (key_ ^ key_ >> kHalf) * kGolden; }

  constexpr Word Next() { return Mix(key_ ^ Mix(state_ += kGolden)); }

 private:
  static constexpr int kHalf = std::numeric_limits<Word>::digits / 2;
  static constexpr auto kGolden = static_cast<Word>(0x9e3779b97f4a7c15 >> (64 - 2 * kHalf));

  // The finaliser of MurmurHash3: a bijection, in which each bit affects all others.
  static constexpr Word Mix(Word x) {
    constexpr bool kIsWide = sizeof(Word) == 8;
    x = (x ^ x >> (kIsWide ? 33 : 16)) *
        static_cast<Word>(kIsWide ? 0xff51afd7ed558ccd : 0x85ebca6b);
    x = (x ^ x >> (kIsWide ? 33 : 13)) *
        static_cast<Word>(kIsWide ? 0xc4ceb9fe1a85ec53 : 0xc2b2ae35);
    return x ^ x >> (kIsWide ? 33 : 16);
  }

  Word key_;
  Word state_;
};

}  // namespace infini::ops::inline triops_abi::math
