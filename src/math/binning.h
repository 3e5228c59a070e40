#pragma once

// How elements map to the bins of a histogram.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "math/convert.h"
#include "math/order.h"

namespace infini::ops::inline triops_abi::math {

// The key of the element 0 in ascending `Order`. Subtracting it from an integer's key gives its
// value.
constexpr std::uint64_t KeyOfZero(DataType dtype) {
  return VisitWord(ElementSize(dtype), [&]<class Word>(Word) -> std::uint64_t {
    return Order<Word>(dtype, false).Key(0);
  });
}

constexpr bool IsNanKey(DataType dtype, std::uint64_t key) {
  return VisitWord(ElementSize(dtype), [&]<class Word>(Word) {
    return Order<Word>(dtype, false).IsNan(static_cast<Word>(key));
  });
}

// The least and the greatest key of some elements, in ascending `Order`.
struct KeyBounds {
  static constexpr KeyBounds Empty() { return {~std::uint64_t{0}, 0, 0}; }

  constexpr KeyBounds With(const KeyBounds& other) const {
    return {std::min(+lowest, +other.lowest), std::max(+highest, +other.highest),
            inexact | other.inexact};
  }

  // The size of a table with an entry for each key, or 0 if that exceeds `limit` or the elements
  // cannot be rebuilt from their keys.
  constexpr std::uint64_t TableSize(std::uint64_t limit) const {
    return inexact == 0 && highest - lowest < limit ? highest - lowest + 1 : 0;
  }

  // The number of bins of `bincount`, which saturates.
  constexpr std::int64_t BinsFromZero(std::uint64_t zero_key, std::int64_t minlength) const {
    if (lowest > highest || highest < zero_key) return minlength;
    const std::uint64_t last = std::min<std::uint64_t>(highest - zero_key, INT64_MAX - 1);
    return std::max(static_cast<std::int64_t>(last) + 1, minlength);
  }

  std::uint64_t lowest, highest;
  // Not 0 if an element is NaN, or does not have the bits that `Order::Bits` gives for its key, as
  // -0.0 does not.
  std::uint64_t inexact;
};

// Reads `digits` neighbouring elements as one number, whose order is their lexicographic one. A
// digit is a key less `lowest`, and a number beyond `limit` becomes `limit`.
struct DigitCode {
  template <class Word>
  constexpr std::uint64_t Encode(const Order<Word>& order, const Word* elements) const {
    std::uint64_t number = 0;
    for (std::int64_t j = 0; j < digits; ++j)
      number = number * radix + (std::uint64_t{order.Key(elements[j])} - lowest);
    return std::min(number, +limit);
  }

  std::uint64_t lowest;
  std::uint64_t radix = 0;
  std::int64_t digits = 1;
  std::uint64_t limit = ~std::uint64_t{0};
};

// Equal parts of a closed interval. The bin of x is (x - min) * bins / (max - min), rounded after
// each step as in PyTorch, so that an element on an edge falls to the same side.
template <std::floating_point Real>
class EqualBins {
 public:
  // An interval of one point is widened by 1 on each side.
  constexpr EqualBins(Real min, Real max, std::int64_t bins)
      : min_(min), max_(max), bins_(static_cast<Real>(bins)), count_(static_cast<int>(bins)) {
    if (min == max) {
      min -= 1;
      max += 1;
      if (min == min_ || max == max_) {  // The point is too large for that. It is in the middle.
        scale_ = 0;
        origin_ = -1;
        width_ = 2;
        return;
      }
    }
    // An exact scale keeps the product with up to 2^31 bins finite.
    constexpr Real kShrink = 0x1p-33;
    if (std::max(-min, +max) > std::numeric_limits<Real>::max() * kShrink) scale_ = kShrink;
    origin_ = min * scale_;
    width_ = max * scale_ - origin_;
  }

  // Returns the number of bins for NaN and for what lies outside.
  constexpr std::uint32_t BinOf(Real x) const {
    // The largest float32 below 2^31, where 2^31 - 1 bins round up.
    constexpr Real kMaxPosition = sizeof(Real) == 4 ? 0x1p31 - 128 : 0x1p31 - 1;
    const bool is_inside = (x >= min_) & (x <= max_);
    const Real position = (x * scale_ - origin_) * bins_ / width_;
    const int bin = static_cast<int>(is_inside ? std::min(position, +kMaxPosition) : Real{0});
    const int capped = bin < count_ ? +bin : count_ - 1;
    return static_cast<std::uint32_t>(is_inside ? +capped : +count_);
  }

 private:
  Real min_, max_, bins_;
  int count_;
  Real scale_ = 1, origin_ = 0, width_ = 0;
};

// The float that has this key, widened.
template <class T>
constexpr auto FloatOfKey(std::uint64_t key) {
  const Order<WordOf<T>> order(kDataTypeOf<T>, false);
  return Widen(FromBits<T>(order.Bits(static_cast<WordOf<T>>(key))));
}

template <std::floating_point Real>
constexpr bool IsFiniteEdge(Real x) {
  return x >= std::numeric_limits<Real>::lowest() && x <= std::numeric_limits<Real>::max();
}

}  // namespace infini::ops::inline triops_abi::math
