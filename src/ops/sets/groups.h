#pragma once

// What the engines of `unique` and `unique_consecutive` read and write. A group is a run, or all
// the elements or slices that equal one another.

#include <cstdint>
#include <functional>
#include <optional>

#include "math/order.h"
#include "ops/mask/count_check.h"

namespace infini::ops::inline triops_abi::base {

// Any pointer may be null. Groups from `capacity` on are dropped, but `inverse` still names them.
struct GroupOutputs {
  std::int64_t capacity = 0;
  void* values = nullptr;  // [group]: the bits of its first element.
  std::int64_t values_stride = 0;
  std::int64_t* counts = nullptr;  // [group]: its size.
  std::int64_t counts_stride = 0;
  std::int64_t* firsts = nullptr;   // [group]: the position of its first element.
  std::int64_t* inverse = nullptr;  // [position]: its group.
};

// How an engine gets its outputs. With a `check`, it applies that to the number of groups, never
// waits, and may pass any number to `outputs`. Without one, it waits for the number, and calls
// `outputs` once.
struct GroupSink {
  std::optional<CountCheck> check;
  std::function<GroupOutputs(std::int64_t groups)> outputs;
  bool needs_positions;  // Whether the outputs may have `firsts` or `inverse`.
};

// What a `RunEncoder` reads.
enum class RunInput {
  kElements,   // A run goes on while they are equal. No NaN equals another.
  kHeadFlags,  // Bytes that are not 0 where a run begins. The first is ignored.
};

// A slice, as a sort moves it. Most comparisons need only the prefix.
struct alignas(16) SliceEntry {
  std::uint64_t prefix;  // The keys of the first 8 bytes of the slice.
  std::int64_t index;
};

// Contiguous slices of `width` elements.
template <class Word>
struct Slices {
  static constexpr std::int64_t kPrefixElements = 8 / sizeof(Word);

  constexpr Word Key(std::int64_t slice, std::int64_t j) const {
    return order.Key(data[slice * width + j]);
  }

  constexpr SliceEntry Entry(std::int64_t slice) const {
    std::uint64_t prefix = 0;
    for (std::int64_t j = 0; j < kPrefixElements && j < width; ++j)
      prefix |= std::uint64_t{Key(slice, j)} << 8 * sizeof(Word) * (kPrefixElements - 1 - j);
    return {prefix, slice};
  }

  // Compares from element `from` on, and returns -1, 0 or 1. With `splits_nans`, two NaNs differ.
  constexpr int Compare(std::int64_t a, std::int64_t b, std::int64_t from, bool splits_nans) const {
    // Equal bits are skipped in groups, whose loads are in flight together.
    constexpr std::int64_t kGroup = 8;
    for (; from + kGroup <= width; from += kGroup) {
      bool differs = false;
      for (std::int64_t j = 0; j < kGroup; ++j) {
        const Word x = data[a * width + from + j];
        differs |= (x != data[b * width + from + j]) | (splits_nans && order.IsNan(order.Key(x)));
      }
      if (differs) break;
    }
    for (std::int64_t j = from; j < width; ++j) {
      const Word x = Key(a, j);
      const Word y = Key(b, j);
      if (x != y || (splits_nans && order.IsNan(x))) return x < y ? -1 : 1;
    }
    return 0;
  }

  const Word* data;
  std::int64_t width;
  math::Order<Word> order;
};

}  // namespace infini::ops::inline triops_abi::base
