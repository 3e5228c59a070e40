// Each operator is a row of `Rows`: how to call it, and what it gives in exact arithmetic.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/fixture.h"

#include "base/binary.h"
#include "base/ternary.h"
#include "base/unary.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Integer = __int128;
using Inputs = std::vector<Tensor>;

DEVICE_SUITE(PointwiseTest);

enum class Takes { kAll, kNumbers, kBits, kIntegers, kFloats, kAllAsFloats, kAllAsBools };
using enum Takes;

struct Row {
  const char* name;
  std::size_t arity;
  void (*run)(const Inputs& x, const Tensor& out);
  Takes takes;
  Real (*of_floats)(Real x, Real y, Real z);
  Integer (*of_integers)(Integer x, Integer y, Integer z) = nullptr;
  // The error allowed, in steps of the compute type at the size of the result plus `scale`.
  int ulps = 0;
  Real (*scale)(Real x, Real y, Real z) = nullptr;
  bool divides = false;
};

template <class T>
T Modulo(T rest, T y) {
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

Integer Times(Integer x, Integer y) {
  return static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(y);
}

Integer PowerOf(Integer x, Integer y) {
  if (y < 0) return x == 1 || x == -1 ? PowerOf(x, -y) : 0;
  return y == 0 ? 1 : Times(PowerOf(Times(x, x), y / 2), y % 2 == 0 ? 1 : x);
}

Real Greater(Real x, Real y) { return std::isnan(x) || std::isnan(y) ? NAN : std::max(x, y); }
Real Lesser(Real x, Real y) { return -Greater(-x, -y); }

// clang-format off
#define OF(T, result) []([[maybe_unused]] T x, [[maybe_unused]] T y, [[maybe_unused]] T z) -> T { return result; }
#define FLOATS(result) OF(Real, result)
#define INTEGERS(result) OF(Integer, result)
#define BOTH(result) FLOATS(result), INTEGERS(result)
#define CALL(Key, arity, ...) #Key, arity, [](const Inputs& x, const Tensor& out) { (*Key::Make(__VA_ARGS__, out))(__VA_ARGS__, out); }
#define UNARY(Key, ...) CALL(Key, 1, x[0] __VA_OPT__(,) __VA_ARGS__)
#define BINARY(Key, ...) CALL(Key, 2, x[0], x[1] __VA_OPT__(,) __VA_ARGS__)
#define TERNARY(Key, ...) CALL(Key, 3, x[0], x[1], x[2] __VA_OPT__(,) __VA_ARGS__)
#define ELEMENTARY(Key, result) {UNARY(Key), kAllAsFloats, FLOATS(result), nullptr, 6}

const Row kRows[] = {
    {UNARY(Abs), kAll, FLOATS(std::fabs(x)), INTEGERS(x < 0 ? -x : x)},
    {UNARY(Neg), kNumbers, BOTH(-x)},
    {UNARY(Sign), kAll, BOTH((x > 0) - (x < 0))},
    {UNARY(Ceil), kNumbers, FLOATS(std::ceil(x)), INTEGERS(x)},
    {UNARY(Floor), kNumbers, FLOATS(std::floor(x)), INTEGERS(x)},
    {UNARY(Trunc), kNumbers, FLOATS(std::trunc(x)), INTEGERS(x)},
    {UNARY(Round), kNumbers, FLOATS(std::nearbyint(x)), INTEGERS(x)},
    {UNARY(Frac), kFloats, FLOATS(x - std::trunc(x))},
    {UNARY(BitwiseNot), kIntegers, nullptr, INTEGERS(~x)},
    {UNARY(LogicalNot), kAllAsBools, BOTH(x == 0)},
    ELEMENTARY(Reciprocal, 1 / x),
    ELEMENTARY(Sqrt, std::sqrt(x)),
    ELEMENTARY(Rsqrt, 1 / std::sqrt(x)),
    ELEMENTARY(Exp, std::exp(x)),
    ELEMENTARY(Expm1, std::expm1(x)),
    ELEMENTARY(Log, std::log(x)),
    ELEMENTARY(Log2, std::log2(x)),
    ELEMENTARY(Log10, std::log10(x)),
    ELEMENTARY(Log1p, std::log1p(x)),
    ELEMENTARY(Sin, std::sin(x)),
    ELEMENTARY(Cos, std::cos(x)),
    ELEMENTARY(Tan, std::tan(x)),
    ELEMENTARY(Asin, std::asin(x)),
    ELEMENTARY(Acos, std::acos(x)),
    ELEMENTARY(Atan, std::atan(x)),
    ELEMENTARY(Sinh, std::sinh(x)),
    ELEMENTARY(Cosh, std::cosh(x)),
    ELEMENTARY(Tanh, std::tanh(x)),
    ELEMENTARY(Sigmoid, 1 / (1 + std::exp(-x))),
    {UNARY(Relu), kNumbers, FLOATS(Greater(x, 0)), INTEGERS(std::max<Integer>(x, 0))},
    ELEMENTARY(Erf, std::erf(x)),
    ELEMENTARY(Erfc, std::erfc(x)),
    ELEMENTARY(Erfinv, InverseErf(x)),
    {UNARY(Lgamma), kAllAsFloats, FLOATS(std::lgamma(x)), nullptr, 8, FLOATS(x < 0 ? 10 : 0)},
    {UNARY(Digamma), kAllAsFloats, FLOATS(Psi(0, x)), nullptr, 8, FLOATS(x < 0 ? 3 + std::log1p(-x) : 0.01)},
    {UNARY(Polygamma, 1), kAllAsFloats, FLOATS(Psi(1, x)), nullptr, 8},
    {UNARY(Polygamma, 2), kAllAsFloats, FLOATS(Psi(2, x)), nullptr, 12, FLOATS(x < 0 ? 40 : 0)},
    {UNARY(Pow, 2), kNumbers, FLOATS(x * x), INTEGERS(Times(x, x)), 1},
    {UNARY(Pow, 3), kNumbers, FLOATS(x * x * x), INTEGERS(PowerOf(x, 3)), 2},
    {UNARY(Pow, -2), kFloats, FLOATS(1 / (x * x)), nullptr, 4},
    {UNARY(Pow, 2.5), kFloats, FLOATS(std::pow(x, 2.5L)), nullptr, 6},
    {UNARY(Fmod, 0.75), kFloats, FLOATS(std::fmod(x, 0.75L))},
    {UNARY(Remainder, -0.75), kFloats, FLOATS(Modulo(std::fmod(x, -0.75L), -0.75L)), nullptr, 1},
    {UNARY(Clamp, 1, 100), kNumbers, FLOATS(Lesser(Greater(x, 1), 100)), INTEGERS(std::clamp<Integer>(x, 1, 100))},

    {BINARY(Add), kAll, BOTH(x + y), 1},
    {BINARY(Add, 4), kNumbers, BOTH(x + 4 * y), 1},
    {BINARY(Sub, 2), kNumbers, BOTH(x - 2 * y), 1},
    {BINARY(Mul), kAll, FLOATS(x * y), INTEGERS(Times(x, y)), 1},
    {BINARY(Div), kAllAsFloats, FLOATS(x / y), nullptr, 1},
    {BINARY(Div, "trunc"), kIntegers, nullptr, INTEGERS(x / y), 0, nullptr, true},
    {BINARY(Div, "floor"), kIntegers, nullptr, INTEGERS((x - Modulo(x % y, y)) / y), 0, nullptr, true},
    {BINARY(Fmod), kNumbers, FLOATS(std::fmod(x, y)), INTEGERS(x % y), 0, nullptr, true},
    {BINARY(Remainder), kNumbers, FLOATS(Modulo(std::fmod(x, y), y)), INTEGERS(Modulo(x % y, y)), 1, nullptr, true},
    {BINARY(Pow), kAll, FLOATS(std::pow(x, y)), INTEGERS(PowerOf(x, y)), 6},
    {BINARY(Atan2), kAllAsFloats, FLOATS(std::atan2(x, y)), nullptr, 6},
    {BINARY(Maximum), kAll, FLOATS(Greater(x, y)), INTEGERS(std::max(x, y))},
    {BINARY(Minimum), kAll, FLOATS(Lesser(x, y)), INTEGERS(std::min(x, y))},
    {BINARY(ClampMin), kAll, FLOATS(Greater(x, y)), INTEGERS(std::max(x, y))},
    {BINARY(ClampMax), kAll, FLOATS(Lesser(x, y)), INTEGERS(std::min(x, y))},
    {BINARY(BitwiseAnd), kBits, nullptr, INTEGERS(x & y)},
    {BINARY(BitwiseOr), kBits, nullptr, INTEGERS(x | y)},
    {BINARY(BitwiseXor), kBits, nullptr, INTEGERS(x ^ y)},
    {BINARY(BitwiseLeftShift), kIntegers, nullptr, INTEGERS(y < 0 || y > 63 ? 0 : Times(x, Integer{1} << y))},
    {BINARY(BitwiseRightShift), kIntegers, nullptr, INTEGERS(x >> (y < 0 || y > 64 ? 64 : y))},
    {BINARY(LogicalAnd), kAllAsBools, BOTH(x != 0 && y != 0)},
    {BINARY(LogicalOr), kAllAsBools, BOTH(x != 0 || y != 0)},

    {TERNARY(Clamp), kAll, FLOATS(Lesser(Greater(x, y), z)), INTEGERS(std::min(std::max(x, y), z))},
    {TERNARY(Addcmul, 2), kNumbers, FLOATS(x + 2 * y * z), INTEGERS(x + 2 * Times(y, z)), 2, FLOATS(std::fabs(x))},
    {TERNARY(Addcdiv, 2), kFloats, FLOATS(x + 2 * y / z), nullptr, 2, FLOATS(std::fabs(x))},
    {TERNARY(Lerp), kFloats, FLOATS(std::fabs(z) < 0.5 ? x + z * (y - x) : y + (z - 1) * (y - x)), nullptr, 4, FLOATS(std::fabs(x) + std::fabs(y))},
};
// clang-format on

int KindOf(DataType dtype) { return IsFloatingPoint(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

// The dtype in which the row's operator computes, if it takes inputs that promote to `dtype`.
std::optional<DataType> Common(const Row& row, DataType dtype) {
  if (row.takes == kAllAsFloats) return IsFloatingPoint(dtype) ? dtype : kFloat32;
  const int kind = KindOf(dtype);
  const bool is_refused =
      (row.takes == kNumbers && kind == 0) || (row.takes == kBits && kind == 2) ||
      (row.takes == kIntegers && kind != 1) || (row.takes == kFloats && kind != 2);
  return is_refused ? std::nullopt : std::optional(dtype);
}

// Mostly moderate values, of which no step of a formula overflows. Integers may be anything.
Array DrawInput(Draw& draw, DataType dtype, const Shape& shape, bool is_writable) {
  Array array = draw.Input(dtype, shape, is_writable);
  ForEachPlace(shape, [&](const Place& at) {
    const Real size = std::fabs(array.Value(at));
    const bool is_extreme =
        IsFloatingPoint(dtype) && std::isfinite(size) && size != 0 && (size > 30 || size < 1e-4);
    // Some operators do not round a host's 0-dim tensor to a half type. These need no rounding.
    if (shape.empty())
      return array.Set(
          at, Encode(static_cast<Real>(draw.Below(9)) - (IsUnsigned(dtype) ? 0 : 4), dtype));
    if (is_extreme || draw.OneIn(3))
      array.Set(at, Encode((static_cast<Real>(draw.Below(2000)) - 600) /
                               (IsFloatingPoint(dtype) ? 301 : 21),
                           dtype));
  });
  array.Upload();
  return array;
}

// What `out` may hold for these inputs: the bits for the least and the greatest result allowed.
std::array<std::uint64_t, 2> Expected(const Row& row, const std::array<Real, 3>& x, DataType common,
                                      DataType out) {
  const DataType result = row.takes == kAllAsBools ? kBool : common;
  if (!IsFloatingPoint(common)) {
    const auto whole = [&](std::size_t k) { return static_cast<Integer>(x[k]); };
    const Integer value =
        row.divides && x[1] == 0 ? 0 : row.of_integers(whole(0), whole(1), whole(2));
    const std::uint64_t bits =
        Cast(Cast(static_cast<std::uint64_t>(value), kUInt64, result), result, out);
    return {bits, bits};
  }
  const Real value = row.of_floats(x[0], x[1], x[2]);
  const Real size = std::fabs(value) + (row.scale != nullptr ? row.scale(x[0], x[1], x[2]) : 0);
  const Real step = common == kFloat64 ? std::max(size * 0x1p-52L, 0x1p-1022L)
                                       : std::max(size * 0x1p-23L, 0x1p-126L);
  if (row.ulps == 0 || size == 0 || !std::isfinite(value)) {
    const std::uint64_t bits = Cast(Encode(value, result), result, out);
    return {bits, bits};
  }
  return {Cast(Encode(value - row.ulps * step, result), result, out),
          Cast(Encode(value + row.ulps * step, result), result, out)};
}

struct Checker : DeviceCase {
  // `out` may be one of `inputs`.
  void Check(const Row& row, const std::vector<Array>& inputs, DataType common, Array& out) const {
    SCOPED_TRACE(row.name);
    const Inputs tensors(inputs.begin(), inputs.end());
    std::vector<std::array<Real, 3>> values;
    bool has_zero_divisor = false;
    ForEachPlace(out.shape(), [&](const Place& at) {
      std::array<Real, 3>& x = values.emplace_back();
      for (std::size_t k = 0; k < row.arity; ++k)
        x[k] = Decode(Cast(inputs[k].Get(at), inputs[k].dtype(), common), common);
      has_zero_divisor |= row.divides && IsInteger(common) && x[1] == 0;
    });
    const std::string error = BadData([&] { row.run(tensors, out); });
    EXPECT_EQ(error != "no error", has_zero_divisor) << error;

    // `Matches` looks at the memory around the results.
    EXPECT_TRUE(out.Fetch().Matches());
    std::size_t i = 0;
    int failures = 0;
    ForEachPlace(out.shape(), [&](const Place& at) {
      const std::array<Real, 3>& x = values[i++];
      const std::uint64_t bits = out.Get(at);
      const auto [low_bits, high_bits] = Expected(row, x, common, out.dtype());
      const Real low = Decode(low_bits, out.dtype());
      const Real high = Decode(high_bits, out.dtype());
      const Real value = Decode(bits, out.dtype());
      const bool is_allowed =
          low_bits == high_bits ? bits == low_bits : value >= low && value <= high;
      if (!is_allowed && !(std::isnan(low) && std::isnan(value)) && ++failures < 3)
        ADD_FAILURE() << "of " << x[0] << ", " << x[1] << ", " << x[2] << " in " << ToString(common)
                      << ": " << value << " is " << value - low << " from " << low;
    });
  }
};

// Of inputs with dimensions, or else of those without.
std::optional<DataType> Promoted(const std::vector<Array>& inputs) {
  std::array<DataType, 2> by_weakness{kBool, kBool};
  for (const Array& input : inputs) {
    DataType& peers = by_weakness[input.shape().empty() ? 1 : 0];
    if (!Promote(DataType{peers}, false, input.dtype(), false, peers)) return std::nullopt;
  }
  return by_weakness[KindOf(by_weakness[1]) > KindOf(by_weakness[0]) ? 1 : 0];
}

DEVICE_TEST(PointwiseTest, EveryOperatorTakesEachOfItsDtypes) {
  Draw draw(device(), 0);
  for (const DataType dtype : kAllTypes) {
    std::vector<Array> inputs;
    for (int k = 0; k < 3; ++k) {
      const Array drawn = DrawInput(draw, dtype, {150}, true);
      inputs.emplace_back(Empty(dtype, {150})).Fill([&](const Place& at) { return drawn.Get(at); });
    }
    for (const Row& row : kRows) {
      const std::optional<DataType> common = Common(row, dtype);
      if (!common) continue;
      for (const std::size_t shift : {0, 1}) {
        Array out = Empty(row.takes == kAllAsBools ? kBool : *common, {150}, Shifted(shift));
        Checker{}.Check(row, inputs, *common, out);
      }
    }
  }
}

void CheckAnyLayout(Draw& draw, const Row& row, const Shape& whole, DataType dtype,
                    std::size_t mixed_one_in) {
  const bool in_place = draw.OneIn(6);
  std::vector<Array> inputs;
  Shape shape;
  for (std::size_t k = 0; k < row.arity; ++k) {
    const bool is_out = in_place && k == 0;
    const Shape own = is_out || k + 1 == row.arity ? whole : draw.Part(whole);
    const DataType other = IsFloatingPoint(dtype) && draw.OneIn(2)
                               ? draw.Of({kFloat16, kBFloat16, kFloat32})
                               : draw.Type();
    const bool is_mixed = draw.OneIn(mixed_one_in) && (other != kBool || row.takes != kNumbers);
    draw.OnHost(own.empty() && !is_out && draw.OneIn(2));
    inputs.push_back(DrawInput(draw, is_mixed ? other : dtype, own, is_out));
    shape = Broadcast(shape, own);
  }
  if (!in_place && row.arity > 1 && draw.OneIn(2)) std::swap(inputs.front(), inputs.back());
  const std::optional<DataType> promoted = Promoted(inputs);
  const std::optional<DataType> common = promoted ? Common(row, *promoted) : std::nullopt;
  if (!common || (row.takes == kNumbers && dtype == kBool)) return;
  const DataType result = row.takes == kAllAsBools ? kBool : *common;
  if (in_place && KindOf(inputs[0].dtype()) >= KindOf(result))
    return Checker{}.Check(row, inputs, *common, inputs[0]);
  const DataType wider = draw.Type();
  Array out = draw.Output(
      draw.OneIn(2 * mixed_one_in) && KindOf(wider) >= KindOf(result) ? wider : result, shape);
  Checker{}.Check(row, inputs, *common, out);
}

const Row& AnyRow(Draw& draw) {
  const std::size_t arity = draw.Of<std::size_t>({1, 2, 2, 2, 3});
  while (true) {
    const Row& row = kRows[draw.Below(std::size(kRows))];
    if (row.arity == arity) return row;
  }
}

PROPERTY_TEST(PointwiseTest, AnyLayoutMatchesANaiveLoop, 500) {
  const Row& row = AnyRow(draw);
  const Shape shape = draw.SmallShape();
  CheckAnyLayout(draw, row, shape, draw.Type(), 4);
}

// For each width, and for floats with a narrower dtype, these reach the kernels of the common
// layouts.
DEVICE_TEST(PointwiseTest, RowsColumnsAndTransposedOperandsMatchANaiveLoop) {
  Draw draw(device(), 0);
  const Row& mul = *std::ranges::find(kRows, std::string_view("Mul"), &Row::name);
  const Row& both = *std::ranges::find(kRows, std::string_view("LogicalAnd"), &Row::name);
  const Row& clamp = kRows[std::size(kRows) - 4];
  const auto check = [&](DataType left, DataType right, const Shape& shape,
                         const Placement& placement) {
    std::vector<Array> inputs;
    for (int k = 0; k < 3; ++k) {
      Array& input =
          inputs.emplace_back(k == 1 ? Empty(right, shape, placement) : Empty(left, {33, 70}));
      input.Fill([&](auto&) { return Encode(draw.Below(9), input.dtype()); });
    }
    const DataType common = *Promoted(inputs);
    for (const Row* row : {&mul, &both, &clamp}) {
      Array out = Empty(row == &both ? kBool : common, {33, 70});
      Checker{}.Check(*row, inputs, common, out);
    }
  };
  for (const DataType dtype : {kInt8, kInt16, kInt32, kInt64, kBFloat16, kFloat32, kFloat64}) {
    check(dtype, dtype, {33, 70}, {});
    check(dtype, dtype, {70}, {});
    check(dtype, dtype, {33, 70}, {.strides = {1, 33}});
  }
  check(kInt64, kInt64, {70}, {.strides = {2}});
  for (const auto& [shape, placement] : {std::pair{Shape{70}, Placement{}},
                                         {Shape{33, 1}, {}},
                                         {Shape{33, 70}, {}},
                                         {Shape{70}, {.strides = {2}}}}) {
    check(kFloat32, kFloat16, shape, placement);
    check(kBFloat16, kFloat32, shape, placement);
    for (const DataType dtype : {kFloat16, kFloat32}) {
      check(dtype, kBool, shape, placement);
      check(kInt8, dtype, shape, placement);
    }
  }
}

DEVICE_TEST(PointwiseTest, RemaindersAreExactForFloatsOfEverySize) {
  constexpr std::size_t kCount = 2000;
  Draw draw(device(), 0);
  std::vector<Array> inputs;
  inputs.reserve(2);
  for (int k = 0; k < 2; ++k) inputs.push_back(Empty(kFloat32, {kCount}));
  for (std::size_t i = 0; i < kCount; ++i) {
    inputs[1].Set({i}, draw.Element(kFloat32));
    // Half of the quotients are next to a whole number.
    const Real multiple = inputs[1].Value({i}) *
                          (static_cast<Real>(draw.Below(std::size_t{2} << draw.Below(22))) - 3);
    inputs[0].Set({i},
                  i % 2 == 0 ? draw.Element(kFloat32) : Encode(multiple, kFloat32) + draw.Below(2));
  }
  for (Array& input : inputs) input.Upload();
  Array out = Empty(kFloat32, {kCount});
  const auto check = [&](Real (*exact)(Real, Real)) {
    for (std::size_t i = 0; i < kCount; ++i)
      out.Set({i}, Encode(exact(inputs[0].Value({i}), inputs[1].Value({i})), kFloat32));
    return out.Matches(Array::Nans::kAreAllAlike);
  };
  Fmod::Call(inputs[0], inputs[1], out);
  EXPECT_TRUE(check([](Real x, Real y) { return std::fmod(x, y); }));
  Remainder::Call(inputs[0], inputs[1], out);
  EXPECT_TRUE(check([](Real x, Real y) { return Modulo(std::fmod(x, y), y); }));
}

DEVICE_TEST(PointwiseTest, ResultsHaveTheSameBitsInEveryLayout) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    std::array<std::vector<Real>, 3> values;
    for (std::vector<Real>& list : values) {
      for (int i = 0; i < 101; ++i)
        list.push_back((static_cast<Real>(draw.Below(9000)) - 2000) / 3001);
    }
    for (const Row& row : kRows) {
      if (row.ulps == 0) continue;
      const auto run = [&](const Placement& placement) {
        const Array inputs[] = {Make(dtype, {101}, values[0], placement),
                                Make(dtype, {101}, values[1], placement),
                                Make(dtype, {101}, values[2])};
        Array out = Empty(dtype, {101}, placement);
        row.run({inputs[0], inputs[1], inputs[2]}, out);
        std::vector<std::uint64_t> bits = out.Fetch().Flat();
        for (std::uint64_t& one : bits) one = std::isnan(Decode(one, dtype)) ? 1 : one;
        return bits;
      };
      const std::vector<std::uint64_t> aligned = run({});
      EXPECT_EQ(run(Shifted(1)), aligned) << row.name;
      EXPECT_EQ(run({.strides = {2}}), aligned) << row.name;
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
