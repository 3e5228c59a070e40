#pragma once

// The reducer of `aminmax`; reducers.h describes the interface.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/convert.h"
#include "math/reduce_spec.h"

namespace infini::ops::inline triops_abi::math {

// The smallest and the largest element at once. Each maps to a signed rank in the total order of
// IEEE 754, where -0.0 is below 0.0 and NaNs lie beyond the infinity of their sign. Different bits
// have different ranks, so it needs no index, and the order of the elements does not matter. A rank
// fills the top bits of a `Register`.
template <class Word, class Register>
class Bounds {
  using Rank = std::make_signed_t<Register>;

 public:
  using Value = Word;
  using Run = std::array<Rank, 2>;
  using Total = Run;
  using Pair = std::array<Word, 2>;

  constexpr explicit Bounds(const ReduceSpec& spec)
      : flip_(IsUnsigned(spec.dtype) ? AtTop(kSign) : 0),
        cap_(spec.dtype == DataType::kBool ? AtTop(1) : AtTop(~std::uint64_t{0})) {
    if (!IsFloatingPoint(spec.dtype)) return;
    negative_flip_ = AtTop(kSign - 1);
    infinity_ = static_cast<Rank>(AtTop(InfinityBits(spec.dtype)));
  }

  constexpr Total Identity() const { return {kHighest, ~kHighest}; }
  constexpr Value Filler(Value origin) const { return origin; }
  constexpr Run Begin(Value /*origin*/) const { return Identity(); }
  constexpr void Add(Run& run, Value x, int /*offset*/) const {
    // The cap makes all true bools 1.
    const Register bits = sizeof(Word) == 1 ? std::min(AtTop(x), cap_) : AtTop(x);
    const auto rank = static_cast<Rank>(Mirrored(bits) ^ flip_);
    run = Merge(run, {rank, rank});
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const { return run; }
  constexpr Total Merge(Total a, Total b) const {
    return {b[0] < a[0] ? Rank{b[0]} : Rank{a[0]}, b[1] > a[1] ? Rank{b[1]} : Rank{a[1]}};
  }
  // The minimum, and then the maximum.
  constexpr Pair Finish(Total total) const {
    if (total[1] > infinity_) total[0] = total[1];
    if (total[0] < ~(infinity_ | kSpareBits)) total[1] = total[0];
    return {ElementOf(total[0]), ElementOf(total[1])};
  }

 private:
  static constexpr int kSpare = 8 * (sizeof(Register) - sizeof(Word));
  static constexpr std::uint64_t kSign = std::uint64_t{1} << (8 * sizeof(Word) - 1);
  static constexpr Rank kSpareBits = (1 << kSpare) - 1;
  static constexpr Rank kHighest = std::numeric_limits<Rank>::max();

  static constexpr Register AtTop(std::uint64_t bits) {
    return static_cast<Register>(static_cast<Register>(bits) << kSpare);
  }

  // Inverts the magnitude of a negative float. It is its own inverse.
  constexpr Register Mirrored(Register x) const {
    if constexpr (sizeof(Word) == 1) return x;
    const auto signs = static_cast<Register>(static_cast<Rank>(x) >> (8 * sizeof(Register) - 1));
    return static_cast<Register>(x ^ (signs & negative_flip_));
  }

  constexpr Word ElementOf(Rank rank) const {
    return static_cast<Word>(Mirrored(static_cast<Register>(static_cast<Register>(rank) ^ flip_)) >>
                             kSpare);
  }

  Register flip_;
  Register cap_;
  Register negative_flip_ = 0;
  Rank infinity_ = kHighest;  // A rank above it is a NaN, as is one below its mirror image.
};

// A reducer with two results.
template <class Reducer>
concept Bounding = requires { typename Reducer::Pair; };

}  // namespace infini::ops::inline triops_abi::math
