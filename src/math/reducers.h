#pragma once

// What the reductions compute, for all backends. An engine cuts the elements of an output into
// short runs, each of which a reducer folds with next to no work for an element:
//
//   Run run = reducer.Begin(origin);             // `origin` lies among the run's elements
//   reducer.Add(run, element, place);            // with places rising from 0 to at most 127
//   Total total = reducer.End(run, count, index_of_place);
//
// The engine then joins the totals in a tree of its own choice with `Merge`, and `Finish` gives the
// result. A `Run` is an array, so that a CPU can keep each field of many runs in a vector. Adding
// `Filler(origin)` changes nothing, and so pads a run to a fixed length.
//
// The operator and the dtype are data wherever that is free, which leaves few reducers to compile.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/convert.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// What to compute of each output's `count` elements of `dtype`.
struct Recipe {
  // `kShrink` is the factor that brings a sum down to a limit, as `Renorm` needs it.
  enum class Kind {
    kSum,
    kMean,
    kProduct,
    kShrink,
    kVar,
    kStd,
    kNorm,
    kNonzeros,
    kAll,
    kAny,
    kMin,
    kMax
  };

  // Whether the result is one of the elements, or the magnitude of one.
  constexpr bool Picks() const {
    return kind == Kind::kMin || kind == Kind::kMax ||
           (kind == Kind::kNorm && (parameter == kInfinity || parameter == -kInfinity));
  }
  // The bits of that element that the result keeps.
  constexpr std::uint64_t PickedBits() const {
    return kind == Kind::kNorm ? MagnitudeBits(dtype) : ~std::uint64_t{0};
  }

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  Kind kind;
  double parameter = 0;  // That limit, the correction of a variance, or the order of a norm.
  DataType dtype{};
  std::int64_t count = 0;
};

// Sums, means, products, and the norms of order 1 and 2.
template <class Real>
class Totals {
 public:
  using Value = Real;
  using Run = std::array<Real, 1>;
  using Total = Real;

  constexpr explicit Totals(const Recipe& recipe)
      : multiplies_(recipe.kind == Recipe::Kind::kProduct),
        takes_root_(recipe.kind == Recipe::Kind::kNorm && recipe.parameter == 2),
        shrinks_(recipe.kind == Recipe::Kind::kShrink),
        is_plain_(!takes_root_ && !shrinks_ && recipe.kind != Recipe::Kind::kMean),
        number_(shrinks_ ? static_cast<Real>(recipe.parameter) : static_cast<Real>(recipe.count)),
        kept_(takes_root_                          ? ~Bits{0}
              : recipe.kind == Recipe::Kind::kNorm ? std::bit_cast<Bits>(Real{-0.0})
                                                   : 0),
        added_(takes_root_ ? 0 : std::bit_cast<Bits>(Real{1})) {}

  constexpr Total Identity() const { return multiplies_ ? 1 : 0; }
  constexpr Value Filler(Value /*origin*/) const { return Identity(); }
  constexpr Run Begin(Value /*origin*/) const { return {Identity()}; }
  constexpr void Add(Run& run, Value x, int /*place*/) const {
    // 1, the sign of `x` or `x` itself, which adds the element, its magnitude or its square.
    const auto weight = std::bit_cast<Real>((std::bit_cast<Bits>(x) & kept_) | added_);
    run[0] = multiplies_ ? run[0] * x : run[0] + x * weight;
  }
  constexpr Run Join(const Run& a, const Run& b) const { return {Merge(a[0], b[0])}; }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const { return run[0]; }
  constexpr Total Merge(Total a, Total b) const { return multiplies_ ? a * b : a + b; }
  constexpr Real Finish(Total total) const {
    if (is_plain_) return total;
    if (takes_root_) return std::sqrt(total);
    if (shrinks_) return total > number_ ? number_ / (total + static_cast<Real>(1e-7)) : 1;
    return total / number_;
  }

 private:
  using Bits = WordOf<Real>;

  bool multiplies_;
  bool takes_root_;
  bool shrinks_;
  bool is_plain_;
  Real number_;  // The limit, or else the count.
  Bits kept_;
  Bits added_;
};

// The norms of any other finite order.
template <class Real>
class Powers {
 public:
  using Value = Real;
  using Run = std::array<Real, 1>;
  using Total = Real;

  constexpr explicit Powers(const Recipe& recipe)
      : order_(static_cast<Real>(recipe.parameter)),
        root_(static_cast<Real>(1 / recipe.parameter)) {}

  constexpr Total Identity() const { return 0; }
  constexpr Value Filler(Value /*origin*/) const {
    return order_ < 0 ? std::numeric_limits<Real>::infinity() : 0;
  }
  constexpr Run Begin(Value /*origin*/) const { return {0}; }
  // Several times as fast as `pow`. Its error grows with the order, and the root takes that back.
  constexpr void Add(Run& run, Value x, int /*place*/) const {
    run[0] += std::exp2(order_ * std::log2(std::abs(x)));
  }
  constexpr Run Join(const Run& a, const Run& b) const { return {a[0] + b[0]}; }
  constexpr Total End(const Run& run, int /*count*/, const auto& /*index*/) const { return run[0]; }
  constexpr Total Merge(Total a, Total b) const { return a + b; }
  constexpr Real Finish(Total total) const { return std::pow(total, root_); }

 private:
  Real order_;
  Real root_;
};

// Variances. A run sums the distances from its origin and their squares, and totals merge by the
// rule of Chan, Golub and LeVeque. Their means stay relative to an origin, so that a large common
// part of the elements costs no digits.
template <class Real>
class Moments {
 public:
  using Value = Real;
  using Run = std::array<Real, 3>;
  struct Total {
    Real origin, mean, squares, count;
  };

  constexpr explicit Moments(const Recipe& recipe)
      : takes_root_(recipe.kind == Recipe::Kind::kStd),
        divisor_(static_cast<Real>(
            recipe.count == 0
                ? 0
                : std::max(static_cast<double>(recipe.count) - recipe.parameter, 0.0))) {}

  constexpr Total Identity() const { return {}; }
  constexpr Value Filler(Value origin) const { return origin; }
  constexpr Run Begin(Value origin) const { return {origin, 0, 0}; }
  constexpr void Add(Run& run, Value x, int /*place*/) const {
    const Real distance = x - run[kOrigin];
    run[kSum] += distance;
    run[kSquares] += distance * distance;
  }
  // For runs of one origin.
  constexpr Run Join(const Run& a, const Run& b) const {
    return {a[kOrigin], a[kSum] + b[kSum], a[kSquares] + b[kSquares]};
  }
  constexpr Total End(const Run& run, int count, const auto& /*index*/) const {
    const auto n = static_cast<Real>(count);
    const Real mean = run[kSum] * (1 / n);
    // The part that is taken off may be the larger by rounding, or overflow as well.
    const Real excess = std::min(std::min(mean * run[kSum], run[kSquares]), Real{kLargest});
    // An infinite element makes the last term NaN.
    return {run[kOrigin], mean, run[kSquares] - excess + 0 * mean, n};
  }
  constexpr Total Merge(const Total& a, const Total& b) const {
    const Real count = a.count + b.count;
    const Real share = b.count / std::max(count, Real{1});
    const Real origin = a.count == 0 ? b.origin : a.origin;
    const Real gap = b.count == 0 ? 0 : (b.origin - origin) + (b.mean - a.mean);
    return {origin, a.mean + gap * share, a.squares + b.squares + gap * (a.count * share) * gap,
            count};
  }
  constexpr Real Finish(const Total& total) const {
    const Real variance = total.squares / divisor_;
    return takes_root_ ? std::sqrt(variance) : variance;
  }

 private:
  static constexpr int kOrigin = 0;
  static constexpr int kSum = 1;
  static constexpr int kSquares = 2;
  static constexpr Real kLargest = std::numeric_limits<Real>::max();

  bool takes_root_;
  Real divisor_;
};

// Sums of integers, counts of non-zero elements and what follows from those; and products of 8-byte
// integers. A signed element is added with its sign bit flipped, which `Finish` makes up for.
template <class Word>
class Tallies {
 public:
  using Value = Word;
  using Run = std::array<std::conditional_t<sizeof(Word) <= 2, std::uint32_t, std::uint64_t>, 1>;
  using Total = std::uint64_t;

  constexpr explicit Tallies(const Recipe& recipe)
      : kind_(recipe.kind),
        counts_(recipe.dtype == DataType::kBool ||
                (kind_ != Recipe::Kind::kSum && kind_ != Recipe::Kind::kProduct)),
        magnitude_(static_cast<Word>(MagnitudeBits(recipe.dtype))),
        flip_(counts_ || IsUnsigned(recipe.dtype) || sizeof(Word) == 8 ? 0 : kOnes / 2 + 1),
        cap_(counts_ ? 1 : kOnes),
        count_(static_cast<Total>(recipe.count)) {}

  constexpr Total Identity() const { return Multiplies() ? 1 : 0; }
  constexpr Value Filler(Value /*origin*/) const { return Multiplies() ? 1 : flip_; }
  constexpr Run Begin(Value /*origin*/) const { return {Multiplies() ? 1U : 0U}; }
  constexpr void Add(Run& run, Value x, int /*place*/) const {
    run = Join(run, {std::min(static_cast<Word>((x & magnitude_) ^ flip_), cap_)});
  }
  // What four elements add, each in its byte.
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
    if (kind_ == Recipe::Kind::kAll) return total == count_ ? 1 : 0;
    if (kind_ == Recipe::Kind::kAny) return total != 0 ? 1 : 0;
    return static_cast<std::int64_t>(total - count_ * flip_);
  }

 private:
  static constexpr Word kOnes = std::numeric_limits<Word>::max();

  constexpr bool Multiplies() const { return sizeof(Word) == 8 && kind_ == Recipe::Kind::kProduct; }

  Recipe::Kind kind_;
  bool counts_;
  Word magnitude_;
  Word flip_;
  Word cap_;
  Total count_;
};

// The index of the first smallest or largest element or magnitude, from which the engine reads the
// element again. Each has a signed key, and the largest key wins: a float's sign, flipped for a
// minimum, and its magnitude become two's complement, and NaN is above all.
//
// If `Register` is wider than an element, the key stands at its top and the place at its bottom,
// and one maximum keeps both. A total keeps it as a `Rank`.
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

  constexpr explicit Extremes(const Recipe& recipe)
      : kept_(AtTop(recipe.PickedBits())), magnitude_(AtTop(MagnitudeBits(recipe.dtype))) {
    constexpr Register kOnes = AtTop(~std::uint64_t{0});
    const bool is_min = recipe.kind == Recipe::Kind::kMin || recipe.parameter < 0;
    if (IsFloatingPoint(recipe.dtype)) {
      const std::uint64_t infinity = VisitType(recipe.dtype, []<class T>(T) {
        return ToBits(Convert<T>(std::numeric_limits<float>::infinity()));
      });
      flip_ = is_min ? Register{kSign} : 0;
      cap_ = AtTop(infinity + 1);
      negatives_end_ = static_cast<Key>(kSign + cap_);
    } else {
      flip_ = static_cast<Register>((IsUnsigned(recipe.dtype) ? Register{kSign} : 0) ^
                                    (is_min ? kOnes : 0));
      cap_ = recipe.dtype == DataType::kBool ? AtTop(1) : kOnes;
    }
  }

  constexpr Key KeyOf(Value element) const {
    const Register x = AtTop(element);
    if constexpr (sizeof(Word) == 1) return static_cast<Key>(std::min(x, cap_) ^ flip_);
    return KeyOfOriented(static_cast<Register>((x & kept_) ^ flip_));
  }

  // Whether only one element has this key, as all have but a float's zeros and NaNs, and true.
  constexpr bool IsExact(Key key) const {
    const auto x = static_cast<Register>(sizeof(Word) == 1 ? key ^ flip_ : key);
    return cap_ == AtTop(~std::uint64_t{0}) || (x != cap_ && (x != 0 || sizeof(Word) == 1));
  }
  // That element, or its magnitude.
  constexpr Value ElementOf(Key key) const {
    const auto x = static_cast<Register>(key);
    const auto oriented = static_cast<Register>((x & magnitude_) == x ? x : (0 - x) | kSign);
    return static_cast<Value>(((oriented ^ flip_) & kept_) >> kSpare);
  }

  // It wins only if all keys are the lowest, and then it is right.
  constexpr Total Identity() const { return {kLowest, 0}; }
  constexpr Value Filler(Value origin) const { return origin; }
  constexpr Run Begin(Value /*origin*/) const { return {kLowest}; }
  constexpr void Add(Run& run, Value x, int place) const {
    const Key key = KeyOf(x);
    if constexpr (kSpare == 0) {
      run[1] = key > run[0] ? static_cast<Key>(place) : Key{run[1]};
      run[0] = std::max(run[0], key);
    } else {
      run[0] = std::max(run[0], key + (kPlaces - place));
    }
  }
  // Adds the lower half of `pair` to one run and the upper to another, or the same.
  constexpr void AddPair(Run& low, int low_place, Run& high, int high_place, Register pair) const
    requires(sizeof(Word) == 2 && kSpare == 16)
  {
    const Register oriented = (pair & (kept_ | kept_ >> 16)) ^ (flip_ | flip_ >> 16);
    low[0] = std::max(low[0], KeyOfOriented(oriented << 16) + (kPlaces - low_place));
    high[0] = std::max(high[0], KeyOfOriented(oriented) + (kPlaces - high_place));
  }
  constexpr Total End(const Run& run, int /*count*/, const auto& index_of_place) const {
    if constexpr (kSpare == 0) {
      return {run[0], index_of_place(static_cast<int>(run[1]))};
    } else {
      return {run[0] & ~kPlaces, index_of_place(kPlaces - (run[0] & kPlaces))};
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
  static constexpr int kPlaces = 127;

  static constexpr Register AtTop(std::uint64_t bits) {
    return static_cast<Register>(static_cast<Register>(bits) << kSpare);
  }

  // Both are read before the choice: one between two addresses would keep totals out of registers.
  static constexpr std::int64_t Either(bool first, std::int64_t x, std::int64_t y) {
    return first ? x : y;
  }

  // The spare bits of `x` do not matter.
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

template <class Reducer>
concept Picking = requires { typename Reducer::Key; };

// Calls `visitor` with the reducer of a recipe, and a zero of the type that its elements are read
// as. Keys of elements that are narrower than `Register` are computed in that, and likewise ranked
// in `Rank`.
template <class Register, class Rank, class Visitor>
auto VisitReducer(const Recipe& recipe, const Visitor& visitor) {
  using enum Recipe::Kind;
  const Recipe::Kind kind = recipe.kind;
  if (recipe.Picks() || !IsFloatingPoint(recipe.dtype) || kind == kNonzeros || kind == kAll ||
      kind == kAny) {
    return VisitWord(ElementSize(recipe.dtype), [&]<class Word>(Word zero) {
      using Wide = std::conditional_t<sizeof(Word) < sizeof(Register), Register, Word>;
      return recipe.Picks()
                 ? visitor(Extremes<Word, Wide, std::common_type_t<Rank, std::make_signed_t<Word>>>(
                               recipe),
                           zero)
                 : visitor(Tallies<Word>(recipe), zero);
    });
  }
  const auto visit = [&]<class T>(T zero) {
    using Real = decltype(Widen(zero));
    if (kind == kVar || kind == kStd) return visitor(Moments<Real>(recipe), zero);
    if (kind == kNorm && recipe.parameter != 1 && recipe.parameter != 2)
      return visitor(Powers<Real>(recipe), zero);
    return visitor(Totals<Real>(recipe), zero);
  };
  if (recipe.dtype == DataType::kFloat16) return visit(Float16{});
  if (recipe.dtype == DataType::kBFloat16) return visit(BFloat16{});
  return recipe.dtype == DataType::kFloat32 ? visit(float{}) : visit(double{});
}

}  // namespace infini::ops::inline triops_abi::math
