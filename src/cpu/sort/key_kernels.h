#pragma once

// SIMD kernels over the keys of `math::Order`, which are widened to a `Key` of 32 or 64 bits. The
// order is always ascending: the largest values of a `topk` are the smallest keys.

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
inline constexpr std::int64_t kKeyPadding = 16;

// How many running minima `FoldMin` keeps.
inline constexpr std::int64_t kFoldedKeys = 64;

template <class Key>
using KeyBlock = std::array<Key, kBlockKeys + kKeyPadding>;

struct RowView {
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

// The keys from `low` to `high`, both included. The default is empty, and `|` covers two ranges.
template <class Key>
struct KeyRange {
  friend KeyRange operator|(const KeyRange& a, const KeyRange& b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  Key low = ~Key{0};
  Key high = 0;
};

// How many keys are `< low`, `<= low` and `<= high` of a range.
struct RangeCounts {
  friend RangeCounts operator+(const RangeCounts& a, const RangeCounts& b) {
    return {a.below + b.below, a.through_low + b.through_low, a.through_high + b.through_high};
  }

  std::int64_t below = 0;
  std::int64_t through_low = 0;
  std::int64_t through_high = 0;
};

template <class Key>
struct KeyKernels {
  // Converts the elements in `span` to keys.
  static void Read(const RowView& row, Span span, Key* keys);
  // Replaces each index by the key of that element.
  static void Gather(const RowView& row, Key* indices, std::int64_t count);

  static KeyRange<Key> RangeOf(const Key* keys, std::int64_t count);
  static RangeCounts CountRange(const Key* keys, std::int64_t count, KeyRange<Key> range);
  // Lowers `least[i % kFoldedKeys]` to each `keys[i]`.
  static void FoldMin(const Key* keys, std::int64_t count, Key* least);
  // The first position of `key`, or `count`.
  static std::int64_t Find(const Key* keys, std::int64_t count, Key key);

  // Appends the keys in `range` to `kept` and their indices to `indices`, and returns their number.
  // `keys` holds those of the indices in `span`.
  static std::int64_t Filter(const Key* keys, Span span, KeyRange<Key> range, Key* kept,
                             Key* indices);

  // Quickselect: the key at `rank` in sorted order. `spare` holds `2 * (count + kKeyPadding)` keys.
  static Key Select(const Key* keys, std::int64_t count, std::int64_t rank, Key* spare);

  // Reads `span` block by block, and calls `visit(keys, block)` until that returns false.
  template <class Visit>
  static void ForEachBlock(const RowView& row, Span span, const Visit& visit) {
    alignas(kCacheLine) KeyBlock<Key> keys;
    for (std::int64_t first = span.begin; first < span.end; first += kBlockKeys) {
      const Span block{first, std::min(first + kBlockKeys, span.end)};
      Read(row, block, keys.data());
      if (!visit(keys.data(), block)) return;
    }
  }

  // The first index of `key`, or the row's length. All members of the team must call it.
  static std::int64_t FindInRow(const Team& team, const RowView& row, Key key) {
    std::int64_t index = row.length;
    ForEachBlock(row, team.Share(row.length), [&](const Key* keys, Span block) {
      const std::int64_t found = block.begin + Find(keys, block.size(), key);
      if (found < block.end) index = found;
      return found == block.end;
    });
    return team.Reduce(index, [](std::int64_t a, std::int64_t b) { return std::min(a, b); });
  }
};

}  // namespace infini::ops::inline triops_abi::cpu
