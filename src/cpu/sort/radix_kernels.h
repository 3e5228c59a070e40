#pragma once

// The inner loops of the radix sort. They work on items: 64-bit words with a key in the upper bits
// and its index in the lower ones. No two items are equal, and their order is the stable order.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cpu/sort/key_kernels.h"
#include "cpu/sort/row_method.h"

namespace infini::ops::inline triops_abi::cpu {

using Item = std::uint64_t;

inline int BitsOf(std::uint64_t value) { return static_cast<int>(std::bit_width(value)); }

// Packs `key - base` and an index into an item. If the two need more than 64 bits, the key loses
// its lowest `dropped_bits`, and keys that then tie are sorted again with a finer codec.
struct ItemCodec {
  static ItemCodec For(KeyRange<std::uint64_t> keys, int index_bits) {
    return {keys.low, std::max(BitsOf(keys.high - keys.low) + index_bits - 64, 0), index_bits};
  }

  Item Encode(std::uint64_t key, std::uint64_t index) const {
    return (key - base) >> dropped_bits << index_bits | index;
  }
  std::uint64_t Key(Item item) const { return base + (item >> index_bits << dropped_bits); }
  std::uint64_t Index(Item item) const { return item & ((Item{1} << index_bits) - 1); }

  // The finer codec for the keys that this one cannot tell from that of `item`.
  ItemCodec ForTiesWith(Item item) const {
    return For({Key(item), Key(item) + ((Item{1} << dropped_bits) - 1)}, index_bits);
  }

  std::uint64_t base;
  int dropped_bits;
  int index_bits;
};

// The bits from `low` up to, but not including, `high` of `item - base`.
struct BitField {
  // The field of all key bits in which items of this range can differ.
  static BitField Of(KeyRange<Item> items, const ItemCodec& codec) {
    const Item base = items.low - codec.Index(items.low);
    return {base, codec.index_bits, std::max(BitsOf(items.high - base), codec.index_bits)};
  }

  int width() const { return high - low; }
  BitField Top(int bits) const { return {base, std::max(low, high - bits), high}; }
  std::uint64_t In(Item item) const { return (item - base) >> low; }

  Item base;
  int low;
  int high;
};

inline constexpr int kMaxRadixSortBits = 33;

// Turns the keys of the elements in `span` into their items.
void EncodeItems(const ItemCodec& codec, Span span, Item* keys);

// Rank sort, for a few items: an item's position is the number of smaller ones.
void RankSortItems(const Item* items, std::int64_t count, Item* sorted);

// A stable LSD radix sort by a field of up to `kMaxRadixSortBits`. Returns whichever of the two
// arrays holds the result.
Item* RadixSort(Item* items, Item* spare, std::int64_t count, BitField field);

// Adds one to `counts[field.In(item)]` for each item.
void HistogramItems(const Item* items, std::int64_t count, BitField field, std::int64_t* counts);

// Appends each item to `ends[buckets[field.In(item)]]`.
void PartitionItems(const Item* items, std::int64_t count, BitField field,
                    const std::uint16_t* buckets, Item** ends);

// Writes the elements and indices that belong at `positions`. A value is rebuilt from its key where
// that determines its bits, which saves a random read of the input.
void WriteItems(const Item* items, Span positions, const ItemCodec& codec, const RowView& row,
                const RowOutput& output);

}  // namespace infini::ops::inline triops_abi::cpu
