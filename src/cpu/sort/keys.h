#pragma once

// Vector kernels over keys: `math::Order`'s, widened to a `Key` of 32 or 64 bits.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "cpu/runtime/team.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::cpu {

// A row passes through the first-level cache in blocks of this many keys.
inline constexpr std::int64_t kBlockKeys = 1024;
// How far a kernel may read or write past the end of an array of keys.
inline constexpr std::int64_t kSlack = 16;

inline constexpr std::int64_t kFoldedKeys = 64;

template <class Key>
using KeyBlock = std::array<Key, kBlockKeys + kSlack>;

struct Row {
  const void* At(std::int64_t index) const {
    return static_cast<const char*>(data) +
           index * step * static_cast<std::int64_t>(ElementSize(dtype));
  }

  // The key of NaN, if the dtype has one.
  std::optional<std::uint64_t> NanKey() const;

  const void* data;
  std::int64_t length;
  std::int64_t step;
  DataType dtype;
  bool descending;
};

// Both ends belong to it.
template <class Key>
struct Range {
  friend Range operator|(const Range& a, const Range& b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  Key low = ~Key{0};
  Key high = 0;
};

// How many keys lie below a range's low end, reach up to that, and up to its high end.
struct Tallies {
  friend Tallies operator+(const Tallies& a, const Tallies& b) {
    return {a.below + b.below, a.to_low + b.to_low, a.to_high + b.to_high};
  }

  std::int64_t below = 0;
  std::int64_t to_low = 0;
  std::int64_t to_high = 0;
};

template <class Key>
struct Keys {
  static void Read(const Row& row, Span span, Key* keys);
  // Replaces each index by the key of that element.
  static void LookUp(const Row& row, Key* indices, std::int64_t count);

  static Range<Key> RangeOf(const Key* keys, std::int64_t count);
  static Tallies Tally(const Key* keys, std::int64_t count, Range<Key> range);
  // Lowers `least[i % kFoldedKeys]` to each `keys[i]`.
  static void Fold(const Key* keys, std::int64_t count, Key* least);
  // The first position of `key`, or `count`.
  static std::int64_t Find(const Key* keys, std::int64_t count, Key key);

  // Lists the keys in `range` and their indices, of which `span` has all. Returns their number.
  static std::int64_t Filter(const Key* keys, Span span, Range<Key> range, Key* kept, Key* indices);

  // The key at `rank` in sorted order. `spare` holds `2 * (count + kSlack)`.
  static Key Select(const Key* keys, std::int64_t count, std::int64_t rank, Key* spare);

  // Calls `visit(keys, block)` for each block of `span`, until that returns false.
  template <class Visit>
  static void Scan(const Row& row, Span span, const Visit& visit) {
    alignas(kCacheLine) KeyBlock<Key> keys;
    for (std::int64_t first = span.begin; first < span.end; first += kBlockKeys) {
      const Span block{first, std::min(first + kBlockKeys, span.end)};
      Read(row, block, keys.data());
      if (!visit(keys.data(), block)) return;
    }
  }

  // The first index of `key`, or the row's length.
  static std::int64_t FindInRow(const Team& team, const Row& row, Key key) {
    std::int64_t index = row.length;
    Scan(row, team.Share(row.length), [&](const Key* keys, Span block) {
      const std::int64_t found = block.begin + Find(keys, block.size(), key);
      if (found < block.end) index = found;
      return found == block.end;
    });
    return team.Reduce(index, [](std::int64_t a, std::int64_t b) { return std::min(a, b); });
  }
};

}  // namespace infini::ops::inline triops_abi::cpu
