#pragma once

// The reducers that work on the bits of their elements; reducers.h describes the interface.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/convert.h"
#include "math/reduce_spec.h"

namespace infini::ops::inline triops_abi::math {

// Sums of integers, `count_nonzero`, `all` and `any`, and also products of 8-byte integers. A
// narrow signed element is added as unsigned with its sign bit flipped, and `Finish` takes that
// bias off.
template <class Word>
class IntegerSums {
 public:
  using Value = Word;
  using Run = std::array<std::conditional_t<sizeof(Word) <= 2, std::uint32_t, std::uint64_t>, 1>;
  using Total = std::uint64_t;

  constexpr explicit IntegerSums(const ReduceSpec& spec)
      : kind_(spec.kind),
        counts_(spec.dtype == DataType::kBool ||
                (kind_ != ReduceSpec::Kind::kSum && kind_ != ReduceSpec::Kind::kProduct)),
        magnitude_(static_cast<Word>(MagnitudeBits(spec.dtype))),
        flip_(counts_ || IsUnsigned(spec.dtype) || sizeof(Word) == 8 ? 0 : kOnes / 2 + 1),
        cap_(counts_ ? 1 : kOnes),
        count_(static_cast<Total>(spec.count)) {}

  constexpr Total Identity() const { return Multiplies() ? 1 : 0; }
  constexpr Value Filler(Value /*origin*/) const { return Multiplies() ? 1 : flip_; }
  constexpr Run Begin(Value /*origin*/) const { return {Multiplies() ? 1U : 0U}; }
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    run = Join(run, {std::min(static_cast<Word>((x & magnitude_) ^ flip_), cap_)});
  }
  // The terms that `Add` would add for four packed elements, each in its own byte.
  constexpr std::uint32_t TermsOf(std::uint32_t bytes) const
    requires(sizeof(Word) == 1)
  {
    // The sum carries into the top bit of each byte that is not zero.
    const std::uint32_t nonzeros = (((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) >> 7 & 0x01010101;
    return counts_ ? nonzeros : bytes ^ flip_ * 0x01010101U;
  }
  constexpr Run Join(const Run& a, const Run& b) const {
    return {Multiplies() ? a[0] * b[0] : a[0] + b[0]};
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const { return run[0]; }
  constexpr Total Merge(Total a, Total b) const { return Multiplies() ? a * b : a + b; }
  constexpr std::int64_t Finish(Total total) const {
    if (kind_ == ReduceSpec::Kind::kAll) return total == count_ ? 1 : 0;
    if (kind_ == ReduceSpec::Kind::kAny) return total != 0 ? 1 : 0;
    return static_cast<std::int64_t>(total - count_ * flip_);
  }

 private:
  static constexpr Word kOnes = std::numeric_limits<Word>::max();

  constexpr bool Multiplies() const {
    return sizeof(Word) == 8 && kind_ == ReduceSpec::Kind::kProduct;
  }

  ReduceSpec::Kind kind_;
  bool counts_;
  Word magnitude_;
  Word flip_;
  Word cap_;
  Total count_;
};

// Argmin and argmax, of the elements or of their magnitudes; the first wins a tie. Each element
// maps to a signed key, and the largest key wins. A float's sign, flipped for a minimum, and its
// magnitude become two's complement, and NaN is above all.
//
// If `Register` is wider than an element, the key fills its top bits and the offset in the run its
// bottom bits, so one `max` tracks both. A total stores the key as a `Rank`.
template <class Word, class Register, class Rank>
class Extremes {
  static constexpr int kSpare = 8 * (sizeof(Register) - sizeof(Word));

 public:
  using Value = Word;
  using Key = std::make_signed_t<Register>;
  using Run = std::array<Key, kSpare == 0 ? 2 : 1>;
  struct Total {
    Rank key;
    std::int64_t index;
  };

  constexpr explicit Extremes(const ReduceSpec& spec)
      : kept_(AtTop(spec.SelectedBits())), magnitude_(AtTop(MagnitudeBits(spec.dtype))) {
    constexpr Register kOnes = AtTop(~std::uint64_t{0});
    const bool is_min = spec.kind == ReduceSpec::Kind::kMin || spec.parameter < 0;
    if (IsFloatingPoint(spec.dtype)) {
      flip_ = is_min ? Register{kSign} : 0;
      cap_ = AtTop(InfinityBits(spec.dtype) + 1);
      negatives_end_ = static_cast<Key>(kSign + cap_);
    } else {
      flip_ = static_cast<Register>((IsUnsigned(spec.dtype) ? Register{kSign} : 0) ^
                                    (is_min ? kOnes : 0));
      cap_ = spec.dtype == DataType::kBool ? AtTop(1) : kOnes;
    }
  }

  constexpr Key KeyOf(Value element) const {
    const Register x = AtTop(element);
    if constexpr (sizeof(Word) == 1) return static_cast<Key>(std::min(x, cap_) ^ flip_);
    return KeyOfOriented(static_cast<Register>((x & kept_) ^ flip_));
  }

  // Whether the key determines the element's bits. It does not for a float's zeros and NaNs, or for
  // true; the engine then reads the element again.
  constexpr bool IsExact(Key key) const {
    const auto x = static_cast<Register>(sizeof(Word) == 1 ? key ^ flip_ : key);
    return cap_ == AtTop(~std::uint64_t{0}) || (x != cap_ && (x != 0 || sizeof(Word) == 1));
  }
  // The element of an exact key, or its magnitude.
  constexpr Value ElementOf(Key key) const {
    const auto x = static_cast<Register>(key);
    const auto oriented = static_cast<Register>((x & magnitude_) == x ? x : (0 - x) | kSign);
    return static_cast<Value>(((oriented ^ flip_) & kept_) >> kSpare);
  }

  // The identity survives only if every element has the lowest key, and then its index of 0 is
  // correct.
  constexpr Total Identity() const { return {kLowest, 0}; }
  constexpr Value Filler(Value origin) const { return origin; }
  constexpr Run Begin(Value /*origin*/) const { return {kLowest}; }
  constexpr void Add(Run& run, Value x, int offset) const {
    const Key key = KeyOf(x);
    if constexpr (kSpare == 0) {
      run[1] = key > run[0] ? static_cast<Key>(offset) : Key{run[1]};
      run[0] = std::max(run[0], key);
    } else {
      run[0] = std::max(run[0], key + (kMaxOffset - offset));
    }
  }
  // Adds the lower half of `pair` to one run and the upper to another, or the same.
  constexpr void AddPair(Run& low, int low_offset, Run& high, int high_offset, Register pair) const
    requires(sizeof(Word) == 2 && kSpare == 16)
  {
    const Register oriented = (pair & (kept_ | kept_ >> 16)) ^ (flip_ | flip_ >> 16);
    low[0] = std::max(low[0], KeyOfOriented(oriented << 16) + (kMaxOffset - low_offset));
    high[0] = std::max(high[0], KeyOfOriented(oriented) + (kMaxOffset - high_offset));
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& index_of) const {
    if constexpr (kSpare == 0) {
      return {run[0], index_of(static_cast<int>(run[1]))};
    } else {
      return {run[0] & ~kMaxOffset, index_of(kMaxOffset - (run[0] & kMaxOffset))};
    }
  }
  constexpr Total Merge(Total a, Total b) const {
    const bool takes = b.key > a.key || (b.key == a.key && b.index < a.index);
    return {std::max(+a.key, +b.key), Either(takes, b.index, a.index)};
  }
  // `Merge` for a `b` whose elements come after those of `a`.
  constexpr Total Append(Total a, Total b) const {
    return {std::max(+a.key, +b.key), Either(b.key > a.key, b.index, a.index)};
  }
  constexpr std::int64_t Finish(const Total& total) const { return total.index; }

 private:
  static constexpr Key kLowest = std::numeric_limits<Key>::lowest();
  static constexpr Register kSign = std::numeric_limits<Register>::max() / 2 + 1;
  static constexpr int kMaxOffset = 127;

  static constexpr Register AtTop(std::uint64_t bits) {
    return static_cast<Register>(static_cast<Register>(bits) << kSpare);
  }

  // Takes values, since a choice between two addresses would keep the totals out of registers.
  static constexpr std::int64_t Either(bool first, std::int64_t x, std::int64_t y) {
    return first ? x : y;
  }

  // `x` has its sign flipped for a minimum. Its spare low bits are ignored.
  constexpr Key KeyOfOriented(Register x) const {
    const Register magnitude = std::min(static_cast<Register>(x & magnitude_), cap_);
    return static_cast<Key>(static_cast<Key>(x) < negatives_end_ ? 0 - magnitude : magnitude);
  }

  Register kept_;
  Register magnitude_;
  Register flip_ = 0;
  Register cap_ = 0;
  // As signed integers, the negative floats come first, and their NaNs after them.
  Key negatives_end_ = kLowest;
};

// A reducer whose result is the index of one element.
template <class Reducer>
concept Selecting = requires { typename Reducer::Key; };

}  // namespace infini::ops::inline triops_abi::math
