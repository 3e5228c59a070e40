#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "infini/ops/data_type.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The order of sorting, as a map from an element's bits to a key that compares as an unsigned
// integer. The dtype and the direction are data, so that kernels compile once for each width.
//
// A float's sign and magnitude become two's complement, which makes -0.0 equal 0.0. The magnitude
// is capped, which makes all NaNs, and all true bools, one key.
// `Register` is the type to compute in, where that is wider than an element.
template <std::unsigned_integral Word, std::unsigned_integral Register = Word>
class Order {
 public:
  // The default leaves bits as they are.
  constexpr Order() = default;
  constexpr Order(DataType dtype, bool descending)
      : magnitude_(static_cast<Word>(MagnitudeBits(dtype))),
        cap_(static_cast<Word>(CapOf(dtype))),
        flip_(static_cast<Word>((IsUnsigned(dtype) || dtype == DataType::kBool ? 0 : kSign) ^
                                (descending ? kOnes : 0))),
        negatives_end_(static_cast<Signed>(IsFloatingPoint(dtype) ? kSign + CapOf(dtype) : kSign)) {
  }

  constexpr Register Key(Register bits) const {
    const Register magnitude = std::min<Register>(bits & magnitude_, cap_);
    const bool is_negative = static_cast<Signed>(bits) < negatives_end_;
    return ((is_negative ? static_cast<Register>(0 - magnitude) : magnitude) ^ flip_) & kOnes;
  }

  // The inverse, wherever `IsExact(key)`.
  constexpr Word Bits(Word key) const {
    const Word value = key ^ flip_;
    return (value & magnitude_) == value ? value : static_cast<Word>((0 - value) | kSign);
  }

  // Whether only one pattern of bits has this key.
  constexpr bool IsExact(Word key) const {
    const Word value = key ^ flip_;
    return cap_ == kOnes || (value != cap_ && (value != 0 || magnitude_ == kOnes));
  }

  constexpr bool IsNan(Register key) const { return magnitude_ != kOnes && (key ^ flip_) == cap_; }

 private:
  using Signed = std::make_signed_t<Word>;

  static constexpr Word kOnes = static_cast<Word>(~Word{0});
  static constexpr Word kSign = kOnes / 2 + 1;

  // For a float, one more than infinity.
  static constexpr std::uint64_t CapOf(DataType dtype) {
    // clang-format off
    switch (dtype) {
      case DataType::kBool: return 1;
      case DataType::kFloat16: return 0x7c01;
      case DataType::kBFloat16: return 0x7f81;
      case DataType::kFloat32: return 0x7f800001;
      case DataType::kFloat64: return 0x7ff0000000000001;
      default: return kOnes;
    }
    // clang-format on
  }

  Register magnitude_ = kOnes;
  Register cap_ = kOnes;
  Register flip_ = 0;
  // As signed integers, the negative floats come first, and their NaNs after them.
  std::make_signed_t<Register> negatives_end_ = static_cast<Signed>(kSign);
};

}  // namespace infini::ops::inline triops_abi::math
