#pragma once

// Vector kernels over items. An item has a key in its upper bits and an index in the lower ones, so
// no two are equal, and their order is the stable order of their keys.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cpu/sort/keys.h"
#include "cpu/sort/rows.h"

namespace infini::ops::inline triops_abi::cpu {

using Item = std::uint64_t;

inline int BitsOf(std::uint64_t value) { return static_cast<int>(std::bit_width(value)); }

// An item holds its key's distance from the lowest. If that is too wide, it lacks its last bits.
struct Coding {
  static Coding For(Range<std::uint64_t> keys, int index_bits) {
    return {keys.low, std::max(BitsOf(keys.high - keys.low) + index_bits - 64, 0), index_bits};
  }

  Item Encode(std::uint64_t key, std::uint64_t index) const {
    return (key - base) >> dropped << index_bits | index;
  }
  std::uint64_t Key(Item item) const { return base + (item >> index_bits << dropped); }
  std::uint64_t Index(Item item) const { return item & ((Item{1} << index_bits) - 1); }

  // For the keys that this coding cannot tell from that of `item`.
  Coding Within(Item item) const {
    return For({Key(item), Key(item) + ((Item{1} << dropped) - 1)}, index_bits);
  }

  std::uint64_t base;
  int dropped;
  int index_bits;
};

// The bits from `low` up to `high` of an item's distance from `base`.
struct Field {
  // All in which the keys of these items can differ.
  static Field Of(Range<Item> items, const Coding& coding) {
    const Item base = items.low - coding.Index(items.low);
    return {base, coding.index_bits, std::max(BitsOf(items.high - base), coding.index_bits)};
  }

  int width() const { return high - low; }
  Field Top(int bits) const { return {base, std::max(low, high - bits), high}; }
  std::uint64_t In(Item item) const { return (item - base) >> low; }

  Item base;
  int low;
  int high;
};

inline constexpr std::int64_t kFewItems = 96;
inline constexpr int kRadixBits = 33;

// Turns the keys of the elements in `span` into their items.
void EncodeItems(const Coding& coding, Span span, Item* keys);

// For up to `kFewItems`: puts each where the number of smaller ones says.
void SortFewItems(const Item* items, std::int64_t count, Item* sorted);

// Sorts stably by a field of up to `kRadixBits`, and returns which of the two arrays holds the
// result.
Item* RadixSort(Item* items, Item* spare, std::int64_t count, Field field);

// Adds one to `counts[field.In(item)]` for each item.
void CountItems(const Item* items, std::int64_t count, Field field, std::int64_t* counts);

// Appends each item to `ends[buckets[field.In(item)]]`.
void DealItems(const Item* items, std::int64_t count, Field field, const std::uint16_t* buckets,
               Item** ends);

// Writes the elements and indices that belong at `positions`. A value comes from its key where
// that tells its bits, which saves a random read.
void WriteItems(const Item* items, Span positions, const Coding& coding, const Row& row,
                const Results& results);

}  // namespace infini::ops::inline triops_abi::cpu
