#pragma once

// Turns random bits into numbers. A distribution makes `kValues` of them from each block of Philox.
//
// Every backend gets the same bits from this code, because it uses only operations that IEEE 754
// rounds exactly, and spells out each fused multiply-add so that no compiler can choose another.
// It has no branches, so that loops over it vectorise.

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include "math/convert.h"
#include "math/exponents.h"
#include "math/philox.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

using RandomBlock = std::array<std::uint32_t, 4>;

// The seed is Philox's key, and the offset is the high half of its counter.
struct RandomStream {
  constexpr RandomBlock Block(std::uint64_t index) const { return Philox(seed, index, offset); }

  std::uint64_t seed;
  std::uint64_t offset;
};

// The `i`th word of a block, in words of 32 or of 64 bits.
template <class Word>
constexpr Word WordAt(const RandomBlock& block, int i) {
  if constexpr (sizeof(Word) == 4) {
    return block[i];
  } else {
    return block[2 * i] | Word{block[2 * i + 1]} << 32;
  }
}

// Scales 64 random bits to an integer below `limit`, with a bias of at most `limit / 2^64`.
constexpr std::uint64_t ScaleBelow(std::uint64_t bits, std::uint64_t limit) {
  return static_cast<std::uint64_t>(__uint128_t{bits} * limit >> 64);
}

namespace random_detail {

// Rounds as a cast does. AVX2 can only convert 32 bits at a time.
template <class T, class Word>
constexpr T ToReal(Word word) {
  if constexpr (sizeof(Word) == 4) {
    return static_cast<T>(word);
  } else {
    using High = std::conditional_t<std::is_signed_v<Word>, std::int32_t, std::uint32_t>;
    return std::fma(static_cast<T>(static_cast<High>(word >> 32)), T{0x1p32},
                    static_cast<T>(static_cast<std::uint32_t>(word)));
  }
}

// The value of a word's lowest bit, if the word is a fraction of 1.
template <class T>
inline constexpr T kLowestBit = static_cast<T>(sizeof(T) == 4 ? 0x1p-32 : 0x1p-64);

// Coefficient `n` of three power series in x^2: of atanh(x) / x, of cos(x) and of sin(x) / x.
constexpr double AtanhTerm(int n) { return 1.0 / (2 * n + 1); }
constexpr double CosTerm(int n) { return n == 0 ? 1 : -CosTerm(n - 1) / (2 * n * (2 * n - 1)); }
constexpr double SinTerm(int n) { return CosTerm(n) / (2 * n + 1); }

// Horner's rule over the terms from `kFirst` on. The number of terms gives the precision of `T` to
// a sine or a cosine within pi / 4, and to an atanh within 3 - sqrt(8).
template <double (*kTerm)(int), int kFirst = 0, class T>
constexpr T Series(T square) {
  constexpr int kTerms = sizeof(T) == 4 ? 5 : 10;
  constexpr auto kCoefficient = static_cast<T>(kTerm(kFirst));
  if constexpr (kFirst == kTerms - 1) {
    return kCoefficient;
  } else {
    return std::fma(Series<kTerm, kFirst + 1>(square), square, kCoefficient);
  }
}

// The cosine and the sine of a word that is a fraction of a full turn.
template <class T, class Word>
constexpr std::array<T, 2> PointOnCircle(Word turn) {
  constexpr int kBits = 8 * sizeof(Word);
  const Word quadrant = (turn + (Word{1} << (kBits - 3))) >> (kBits - 2);
  const T angle = ToReal<T>(static_cast<std::make_signed_t<Word>>(turn << 2)) *
                  (std::numbers::pi_v<T> / 2 * kLowestBit<T>);
  const T cos = Series<CosTerm>(angle * angle);
  const T sin = Series<SinTerm>(angle * angle) * angle;
  const T x = (quadrant & 1) != 0 ? -sin : cos;
  const T y = (quadrant & 1) != 0 ? cos : sin;
  return {(quadrant & 2) != 0 ? -x : x, (quadrant & 2) != 0 ? -y : y};
}

}  // namespace random_detail

// An exponential variate, which is above 0: -log(1 - v), for v = (word + 1/2) / 2^bits. It has the
// precision of `T` at both ends, where v or 1 - v is tiny.
template <class T>
constexpr T Exponential(WordOf<T> word) {
  using namespace random_detail;
  using Word = WordOf<T>;
  constexpr T kRootOfHalf = std::numbers::sqrt2_v<T> / 2;
  constexpr T kHalfBit = kLowestBit<T> / 2;
  const T v = std::fma(ToReal<T>(word), +kLowestBit<T>, kHalfBit);
  const T rest = std::fma(ToReal<T>(static_cast<Word>(~word)), +kLowestBit<T>, kHalfBit);
  // 1 - v is (1 + f) / 2^halvings, with 1 + f between the roots of 1/2 and of 2.
  const Word halvings =
      (std::bit_cast<Word>(2 * kRootOfHalf) - 1 - std::bit_cast<Word>(rest)) >> kFractionBits<T>;
  const T scaled = std::bit_cast<T>(std::bit_cast<Word>(rest) + (halvings << kFractionBits<T>));
  const T f = halvings == 0 ? -v : scaled - 1;
  const T s = f / (2 + f);  // log(1 + f) is 2 atanh(s).
  return std::fma(static_cast<T>(static_cast<std::int32_t>(halvings)), +std::numbers::ln2_v<T>,
                  Series<AtanhTerm>(s * s) * (-2 * s));
}

// The floats of a distribution are computed as `Real`, and stored as `T`.
template <class T>
struct FloatDistribution {
  using Value = T;
  using Real = std::conditional_t<Half<T>, float, T>;
  using Word = WordOf<Real>;
  static constexpr int kValues = sizeof(RandomBlock) / sizeof(Real);
};

// Multiples of 2^-24 below 1, or of 2^-53 in float64. The half types cut off the bits they lack.
template <class T, class Halves = PortableHalves>
struct Uniform : FloatDistribution<T> {
  using typename Uniform::FloatDistribution::Real;
  using typename Uniform::FloatDistribution::Word;

  constexpr auto operator()(const RandomBlock& block) const {
    constexpr int kDigits = std::numeric_limits<Real>::digits;
    constexpr int kKept = std::is_same_v<T, BFloat16> ? 8 : Half<T> ? 11 : kDigits;
    std::array<T, Uniform::kValues> values{};
    for (int i = 0; i < Uniform::kValues; ++i) {
      const auto whole = static_cast<std::make_signed_t<Word>>(WordAt<Word>(block, i) >>
                                                               (8 * sizeof(Word) - kDigits));
      const Real x =
          random_detail::ToReal<Real>(whole) * (std::numeric_limits<Real>::epsilon() / 2);
      const Word cut = std::bit_cast<Word>(x) & ~Word{0} << (kDigits - kKept);
      values[i] = Convert<T, Halves>(std::bit_cast<Real>(cut));
    }
    return values;
  }
};

// The Box-Muller transform: each two words give a radius and an angle, and those two values.
template <class T, class Halves = PortableHalves>
struct Normal : FloatDistribution<T> {
  using typename Normal::FloatDistribution::Real;
  using typename Normal::FloatDistribution::Word;

  constexpr auto operator()(const RandomBlock& block) const {
    std::array<T, Normal::kValues> values{};
    const auto write_pair = [&](int i) {
      const Real radius = std::sqrt(2 * Exponential<Real>(WordAt<Word>(block, i)));
      const auto point = random_detail::PointOnCircle<Real>(WordAt<Word>(block, i + 1));
      values[i] = Convert<T, Halves>(radius * point[0]);
      values[i + 1] = Convert<T, Halves>(radius * point[1]);
    };
    // GCC does not unroll a loop of this size, and then cannot vectorise the one around it.
    write_pair(0);
    if constexpr (Normal::kValues == 4) write_pair(2);
    return values;
  }
};

// `range` integers from `low` on, as words that wrap. They are the first `kDigits` digits, to the
// base `range`, of a fraction of 64 bits. If `Serves`, no chance is off by more than 2^-32 of
// itself.
template <class Word, int kDigits>
struct Integers {
  using Value = Word;
  static constexpr int kValues = 2 * kDigits;

  static constexpr bool Serves(std::uint64_t range) {
    return range <= std::uint64_t{1} << (std::has_single_bit(range) ? 32 : 32 / kDigits);
  }

  constexpr std::array<Word, kValues> operator()(RandomBlock block) const {
    // Products of 32 bits vectorise. The range itself may need 33.
    const auto times_range = [last = static_cast<std::uint32_t>(range - 1)](std::uint32_t x) {
      return std::uint64_t{x} * last + x;
    };
    std::array<Word, kValues> values{};
    for (int i = 0; i < kValues; ++i) {
      const int first = i / kDigits * 2;
      const std::uint64_t lower = times_range(block[first]);
      const std::uint64_t upper = times_range(block[first + 1]) + (lower >> 32);
      block[first] = static_cast<std::uint32_t>(lower);
      block[first + 1] = static_cast<std::uint32_t>(upper);
      values[i] = static_cast<Word>(low + (upper >> 32));
    }
    return values;
  }

  std::uint64_t low;
  std::uint64_t range;
};

// The same for a larger range, with 128 bits for each.
struct WideIntegers {
  using Value = std::uint64_t;
  static constexpr int kValues = 1;

  constexpr std::array<Value, kValues> operator()(const RandomBlock& block) const {
    const __uint128_t scaled =
        __uint128_t{WordAt<Value>(block, 1)} * range + ScaleBelow(WordAt<Value>(block, 0), range);
    return {low + static_cast<Value>(scaled >> 64)};
  }

  std::uint64_t low;
  std::uint64_t range;
};

// One of the distributions above, as data.
struct Distribution {
  enum class Kind { kUniform, kNormal, kIntegers };

  template <class Halves = PortableHalves, class Visitor>
  void Visit(const Visitor& visitor) const {
    if (kind == Kind::kIntegers) {
      return VisitWord(ElementSize(dtype), [&]<class Word>(Word) {
        if constexpr (sizeof(Word) > 2) {
          if (!Integers<Word, 1>::Serves(range)) return visitor(WideIntegers{low, range});
          if (!Integers<Word, 2>::Serves(range)) return visitor(Integers<Word, 1>{low, range});
        }
        visitor(Integers<Word, 2>{low, range});
      });
    }
    VisitType(dtype, [&]<class T>(T) {
      if constexpr (IsFloatingPoint(kDataTypeOf<T>))
        kind == Kind::kUniform ? visitor(Uniform<T, Halves>{}) : visitor(Normal<T, Halves>{});
    });
  }

  Kind kind;
  DataType dtype;  // A float for the first two kinds, and no float for the last.
  std::uint64_t low = 0;
  std::uint64_t range = 0;
};

// Sorting by random keys leaves the indices of equal keys in order. If such a run starts at
// `first`, this shuffles it (Fisher and Yates), which makes every permutation equally likely. It
// takes its bits from the second half of the stream, and the keys took theirs from the first.
constexpr void ShuffleTiesAt(const RandomStream& stream, const std::uint32_t* keys,
                             std::int64_t* indices, std::int64_t count, std::int64_t first) {
  constexpr std::uint64_t kSecondHalf = std::uint64_t{1} << 63;
  if (first > 0 && keys[first - 1] == keys[first]) return;
  for (std::int64_t i = first + 1; i < count && keys[i] == keys[first]; ++i) {
    const auto bits = WordAt<std::uint64_t>(stream.Block(kSecondHalf + i), 0);
    std::swap(indices[i], indices[first + ScaleBelow(bits, i - first + 1)]);
  }
}

}  // namespace infini::ops::inline triops_abi::math
