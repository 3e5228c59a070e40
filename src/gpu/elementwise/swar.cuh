#pragma once

// SWAR (SIMD within a register): comparisons, logic, minimum and maximum on the four bytes of a
// word at once. If each byte were unpacked and repacked, as in functor_switch.cuh, the kernel would
// be bound by instructions instead of memory.

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/functor_switch.cuh"
#include "gpu/primitives/pack.cuh"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The functors on words of unsigned bytes. A predicate answers in the top bit of each.
struct SwarMath {
  using Word = std::uint32_t;
  static constexpr Word kTopBits = 0x80808080;

  static constexpr Word Of(fn::NotEqual /*functor*/, Word x, Word y) { return Nonzero(x ^ y); }
  static constexpr Word Of(fn::Equal /*functor*/, Word x, Word y) { return ~Nonzero(x ^ y); }
  static constexpr Word Of(fn::Less /*functor*/, Word x, Word y) { return Below(x, y); }
  static constexpr Word Of(fn::LessEqual /*functor*/, Word x, Word y) { return ~Below(y, x); }
  static constexpr Word Of(fn::LogicalNot /*functor*/, Word x) { return ~Nonzero(x); }
  static constexpr Word Of(fn::LogicalOr /*functor*/, Word x, Word y) { return Nonzero(x | y); }
  static constexpr Word Of(fn::LogicalAnd /*functor*/, Word x, Word y) {
    return Nonzero(x) & Nonzero(y);
  }
  static constexpr Word Of(fn::Maximum /*functor*/, Word x, Word y) {
    return Pick(Below(x, y), y, x);
  }
  static constexpr Word Of(fn::Minimum /*functor*/, Word x, Word y) {
    return Pick(Below(x, y), x, y);
  }
  static constexpr Word Of(fn::Clamp /*functor*/, Word x, Word min, Word max) {
    return Of(fn::Minimum{}, Of(fn::Maximum{}, x, min), max);
  }

  // Adding 0x7f to the lower seven bits carries into the top bit unless they are all 0.
  static constexpr Word Nonzero(Word x) { return ((x & ~kTopBits) + ~kTopBits) | x; }
  static constexpr Word AsBools(Word answers) { return (answers & kTopBits) >> 7; }

 private:
  // Where the top bits agree, the borrow of the lower seven decides.
  static constexpr Word Below(Word x, Word y) {
    return (~x & y) | ~((x ^ y) | ((x | kTopBits) - (y & ~kTopBits)));
  }
  static constexpr Word Pick(Word answers, Word yes, Word no) {
    return no ^ ((yes ^ no) & AsBools(answers) * 0xff);
  }
};

// The op (see args.cuh) for `Functors`, each of which is in `SwarMath` or is bitwise. All inputs
// have the same one-byte dtype.
template <class Functors>
struct SwarSwitch {
  using Word = SwarMath::Word;
  static constexpr bool kIsExpensive = false;

  explicit SwarSwitch(const base::Formula& formula)
      : function(formula.function),
        is_bool(formula.dtype == DataType::kBool),
        signs(formula.dtype == DataType::kInt8 ? SwarMath::kTopBits : 0) {}

  template <class Out, std::size_t kCount, class... Byte>
  __device__ __forceinline__ std::array<Out, kCount> Map(
      const core::Operands& /*operands*/, const std::array<Byte, kCount>&... bytes) const {
    using Words = Pack<std::uint8_t, (kCount + 3) / 4 * 4>;
    const auto join = [](const std::array<std::uint8_t, kCount>& in) {
      return Words::From([&](std::size_t i) { return i < kCount ? in[i] : std::uint8_t{0}; });
    };
    Words in[3] = {join(bytes)...};
    if (is_bool) {
#pragma unroll
      for (std::size_t k = 0; k < sizeof...(Byte); ++k) {
#pragma unroll
        for (Word& word : in[k].words) word = SwarMath::AsBools(SwarMath::Nonzero(word));
      }
    }
    Words results;
    BinarySearchFunctor<0, Functors::kTraits.size()>(Functors{}, function, [&]<class F>(F) {
      // With its top bit flipped, an int8 has the order of a uint8.
      const Word flip = F::kTraits.Has(fn::kIgnoresSign) ? 0 : signs;
#pragma unroll
      for (int w = 0; w < Words::kWords; ++w) {
        const Word result = fn::Evaluate<SwarMath, F, Word>(
            in[0].words[w] ^ flip, in[1].words[w] ^ flip, in[2].words[w] ^ flip, 0);
        results.words[w] =
            F::kTraits.Has(fn::kPredicate) ? SwarMath::AsBools(result) : result ^ flip;
      }
    });
    std::array<Out, kCount> out;
#pragma unroll
    for (std::size_t i = 0; i < kCount; ++i) out[i] = Out{results[static_cast<int>(i)]};
    return out;
  }

  base::Function function;
  bool is_bool;
  Word signs;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
