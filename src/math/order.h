#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "infini/ops/data_type.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// The radix sort transform: it maps an element's bits to a key, whose unsigned order is the sort
// order. The dtype and the direction are run-time data, so kernels compile once for each width.
//
// A float's sign and magnitude become two's complement, which gives -0.0 and 0.0 one key. The
// magnitude is capped, which gives all NaNs one key above infinity, and all true bools one key.
// `Register` is the type to compute in, where that is wider than an element.
template <std::unsigned_integral Word, std::unsigned_integral Register = Word>
class Order {
 public:
  // The identity, for data that are keys already.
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

  // The inverse of `Key`, wherever `IsExact(key)`.
  constexpr Word Bits(Word key) const {
    const Word value = key ^ flip_;
    return (value & magnitude_) == value ? value : static_cast<Word>((0 - value) | kSign);
  }

  // Whether only one bit pattern has this key. It is false for a float's zero and NaN, and for
  // true.
  constexpr bool IsExact(Word key) const {
    const Word value = key ^ flip_;
    return cap_ == kOnes || (value != cap_ && (value != 0 || magnitude_ == kOnes));
  }

  constexpr bool IsNan(Register key) const { return magnitude_ != kOnes && (key ^ flip_) == cap_; }

 private:
  using Signed = std::make_signed_t<Word>;

  static constexpr Word kOnes = static_cast<Word>(~Word{0});
  static constexpr Word kSign = kOnes / 2 + 1;

  // The largest magnitude in a key. For a float it is the bits of infinity plus one.
  static constexpr std::uint64_t CapOf(DataType dtype) {
    // clang-format off
    switch (dtype) {
      case DataType::kBool: return 1;
      case DataType::kFloat16: return 0x7c01;
      case DataType::kBFloat16: return 0x7f81;
      case DataType::kFloat32: return 0x7f800001;
      case DataType::kFloat64: return 0x7ff0000000000001;
      case DataType::kInt8: case DataType::kInt16: case DataType::kInt32: case DataType::kInt64:
      case DataType::kUInt8: case DataType::kUInt16: case DataType::kUInt32: case DataType::kUInt64:
        break;
    }
    // clang-format on
    return kOnes;
  }

  Register magnitude_ = kOnes;
  Register cap_ = kOnes;
  Register flip_ = 0;
  // Bits that compare below this as signed integers are a negative float other than NaN.
  std::make_signed_t<Register> negatives_end_ = static_cast<Signed>(kSign);
};

}  // namespace infini::ops::inline triops_abi::math
