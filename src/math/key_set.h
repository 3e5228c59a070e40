#pragma once

// The set with which `Isin` looks keys up. It holds each key as its offset from the lowest one. If
// the memory has a bit for each offset up to the highest, it is a bitmap. Otherwise it is an
// open-addressing hash table, in which 0 marks an empty slot: the offset 0 is always a member.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/hash.h"

namespace infini::ops::inline triops_abi::math {

// The key of an element of the width of `Word`, in a type that has atomics.
template <class Word>
using SetKey = std::conditional_t<sizeof(Word) == 8, std::uint64_t, std::uint32_t>;

// The lowest and the highest of some keys. It starts out empty.
template <class Key>
struct KeyInterval {
  constexpr void Add(KeyInterval other) {
    low = other.low < low ? other.low : low;
    high = other.high > high ? other.high : high;
  }

  Key low = ~Key{0};
  Key high = 0;
};

// The bytes of a set of `count` elements, a power of two. It has 2 to 4 slots for each element, so
// a table is at most half full. A small set gets more, between `min_bytes` and `roomy_bytes`, which
// are powers of two. With 16 slots for each element the first probe nearly always decides, and a
// wider range fits a bitmap.
template <class Word>
constexpr std::int64_t KeySetBytes(std::int64_t count, std::int64_t min_bytes,
                                   std::int64_t roomy_bytes) {
  const auto full = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)) *
                                              sizeof(SetKey<Word>));
  const std::int64_t bytes = std::max(2 * full, std::clamp(16 * full, min_bytes, roomy_bytes));
  if constexpr (sizeof(Word) < 8) {
    // A bit for every value is always enough.
    return std::min(bytes, std::int64_t{1} << (8 * sizeof(Word) - 3));
  }
  return bytes;
}

template <class Key>
class KeySet {
 public:
  // `words` has room for 2^`size_bits` keys. The first `used()` must be zeroed before `Insert`.
  constexpr KeySet(Key* words, int size_bits, KeyInterval<Key> bounds, std::uint32_t seed)
      : words_(words),
        low_(bounds.low),
        span_(bounds.high - bounds.low),
        shift_(kBits - size_bits),
        seed_(seed) {}

  static constexpr int SizeBits(std::int64_t bytes) {
    return std::countr_zero(static_cast<std::uint64_t>(bytes) / sizeof(Key));
  }

  constexpr bool is_bitmap() const { return span_ / kBits < size(); }
  constexpr Key used() const { return is_bitmap() ? span_ / kBits + 1 : size(); }

  // Threads may insert at once, through the relaxed `Load`, `Or` and `CompareAndSwap` of `Atomics`.
  // A key that is there already costs only a load, so duplicates do not contend.
  template <class Atomics>
  constexpr void Insert(Key key) const {
    const Key offset = key - low_;
    if (is_bitmap()) {
      Key* const word = words_ + offset / kBits;
      const Key bit = Key{1} << offset % kBits;
      if ((Atomics::Load(word) & bit) == 0) Atomics::Or(word, bit);
      return;
    }
    Probes<Key> probes(offset, seed_);
    for (Key probe = probes.First(); offset != 0; probe = probes.Next()) {
      Key* const slot = words_ + (probe >> shift_);
      Key occupant = Atomics::Load(slot);
      if (occupant == 0) occupant = Atomics::CompareAndSwap(slot, Key{0}, offset);
      if (occupant == 0 || occupant == offset) return;
    }
  }

  // A lookup has two steps, so that a thread can load the words of many keys before it waits for
  // one. `kIsBitmap` is `is_bitmap()`.
  template <bool kIsBitmap>
  constexpr Key FirstWord(Key key) const {
    const Key offset = key - low_;
    if constexpr (kIsBitmap) return words_[(offset <= span_ ? offset : 0) / kBits];
    return words_[Probes<Key>(offset, seed_).First() >> shift_];
  }

  template <bool kIsBitmap>
  constexpr bool Contains(Key key, Key first_word) const {
    const Key offset = key - low_;
    if constexpr (kIsBitmap) return (first_word >> offset % kBits & Key{offset <= span_}) != 0;
    Probes<Key> probes(offset, seed_);
    Key occupant = first_word;
    // It stops at the key or at an empty slot. With one test for both, the branch is predictable.
    while (std::min<Key>(+occupant, occupant ^ offset) != 0)
      occupant = words_[probes.Next() >> shift_];
    return occupant == offset;
  }

 private:
  static constexpr int kBits = std::numeric_limits<Key>::digits;

  constexpr Key size() const { return Key{1} << (kBits - shift_); }

  Key* words_;
  Key low_;
  Key span_;
  int shift_;  // From a probe to its slot.
  std::uint32_t seed_;
};

}  // namespace infini::ops::inline triops_abi::math
