// Numbers, promotion, edges and refusals of pointwise math, and `Cross`.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "support/fixture.h"

#include "base/binary.h"
#include "base/compare.h"
#include "base/cross.h"
#include "base/ternary.h"
#include "base/unary.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Values = std::vector<Real>;

constexpr Real kInf = INFINITY;

DEVICE_SUITE(PointwiseEdgeTest);

// Whether `Key` of `values`, and then of `rest`, gives `expected`, in the same dtype.
template <class Key, class... Rest>
::testing::AssertionResult Gives(Device device, DataType dtype, const Values& values,
                                 const Values& expected, const Rest&... rest) {
  const Array input(device, dtype, {values.size()}, values, {});
  Array out(device, dtype, {values.size()});
  Key::Call(input, rest..., out);
  return out.Holds(expected);
}

DEVICE_TEST(PointwiseEdgeTest, FloatsAreRightAtTheirEdges) {
  const Device on = device();
  for (const DataType type : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    SCOPED_TRACE(ToString(type));
    const Real tiniest = Decode(1, type);
    EXPECT_TRUE(Gives<Round>(on, type, {0.5, 1.5, 2.5, -0.5, -3.5}, {0, 2, 2, -0.0, -4}));
    EXPECT_TRUE(Gives<Round>(on, type, {1.25, -3.75, 7}, {1.2L, -3.8L, 7}, 1));
    EXPECT_TRUE(Gives<Round>(on, type, {25, 35, -14, -4}, {20, 40, -10, -0.0}, -1));
    EXPECT_TRUE(Gives<Add>(on, type, {tiniest, -0.0}, {tiniest, -0.0}, -0.0));
    EXPECT_TRUE(Gives<Mul>(on, type, {tiniest, kInf}, {2 * tiniest, kInf}, 2));
    EXPECT_TRUE(Gives<Sin>(on, type, {tiniest, -0.0, kInf}, {tiniest, -0.0, NAN}));
    EXPECT_TRUE(Gives<Lgamma>(on, type, {0, -0.0, -3, 1, -kInf}, {kInf, kInf, kInf, 0, kInf}));
    EXPECT_TRUE(
        Gives<Digamma>(on, type, {0, -0.0, -3, kInf, -kInf}, {-kInf, kInf, NAN, kInf, NAN}));
    EXPECT_TRUE(Gives<Polygamma>(on, type, {0, -2, kInf}, {kInf, kInf, 0}, 3));
    EXPECT_TRUE(Gives<Fmod>(on, type, {7, -7, -6, kInf}, {1, -1, -0.0, NAN}, -3));
    EXPECT_TRUE(Gives<Remainder>(on, type, {7, -7, 6}, {-2, -1, 0}, -3));
    EXPECT_TRUE(Gives<Div>(on, type, {7, -7, 0, 1, kInf}, {-3, 3, -0.0, -0.0, -kInf}, -2, "trunc"));
    EXPECT_TRUE(Gives<Div>(on, type, {7, -7, 0, -1, kInf}, {-4, 3, -0.0, 0, NAN}, -2, "floor"));
    EXPECT_TRUE(Gives<Div>(on, type, {1, -1, 0}, {kInf, -kInf, NAN}, 0, "floor"));
    EXPECT_TRUE(Gives<Div>(on, type, {1}, {9}, 0.1, "floor"));
    EXPECT_TRUE(Gives<Pow>(on, type, {4, -1}, {2, NAN}, 0.5));
    EXPECT_TRUE(Gives<Pow>(on, type, {NAN, 0}, {1, 1}, 0));
    EXPECT_TRUE(Gives<Clamp>(on, type, {-kInf, 5, NAN}, {-kInf, 2, NAN}, std::nullopt, 2));
    EXPECT_TRUE(Gives<Clamp>(on, type, {0, 5}, {1, 1}, 3, 1));
    EXPECT_TRUE(Gives<ClampMin>(on, type, {0, kInf}, {NAN, NAN}, NAN));
  }
}

DEVICE_TEST(PointwiseEdgeTest, IntegersAreRightAtTheirEdges) {
  const Device on = device();
  for (const DataType type : {kInt8, kInt16, kInt32, kInt64}) {
    SCOPED_TRACE(ToString(type));
    const Real lowest = Lowest(type);
    const std::size_t width = 8 * ElementSize(type);
    EXPECT_TRUE(Gives<Div>(on, type, {lowest, 7}, {lowest, -7}, -1, "trunc"));
    EXPECT_TRUE(Gives<Div>(on, type, {lowest, 7}, {lowest, -7}, -1, "floor"));
    EXPECT_TRUE(Gives<Remainder>(on, type, {lowest}, {0}, -1));
    EXPECT_TRUE(Gives<Abs>(on, type, {lowest, -1}, {lowest, 1}));
    EXPECT_TRUE(Gives<BitwiseLeftShift>(on, type, {1, -1}, {0, 0}, width));
    EXPECT_TRUE(Gives<BitwiseLeftShift>(on, type, {1, 2}, {lowest, 0}, width - 1));
    EXPECT_TRUE(Gives<BitwiseRightShift>(on, type, {5, -5}, {0, -1}, width));
    EXPECT_TRUE(Gives<BitwiseRightShift>(on, type, {5, -5}, {0, -1}, -1));
  }
  EXPECT_TRUE(Gives<Add>(on, kInt64, {1}, {0x1p53L + 2}, (std::int64_t{1} << 53) + 1));
  EXPECT_TRUE(Gives<Clamp>(on, kUInt8, {0, 255}, {0, 255}, -1, 300));
  EXPECT_TRUE(Gives<BitwiseNot>(on, kBool, {0, 1}, {1, 0}));
  EXPECT_TRUE(Gives<LogicalAnd>(on, kUInt8, {0, 2}, {0, 1}, 256));
}

// Bytes are compared and shifted several to a word, where none may disturb its neighbours.
DEVICE_TEST(PointwiseEdgeTest, EveryByteMeetsTheEdgesOfItsRange) {
  for (const DataType dtype : {kInt8, kUInt8}) {
    const int lowest = dtype == kInt8 ? -128 : 0;
    Values x, y;
    for (const int edge : {0, 1, 2, 3, 4, 5, 6, 7, 8, 126, 127, 128, 129, 254, 255}) {
      for (int byte = 0; byte < 256; ++byte) {
        x.push_back(lowest + byte * 37 % 256);
        y.push_back(edge > 127 ? edge + 2 * lowest : edge);
      }
    }
    const Array input = Make(dtype, {x.size()}, x), other = Make(dtype, {y.size()}, y);
    const auto check = [&]<class Key>(DataType result, int (*formula)(int, int)) {
      Array out = Empty(result, {x.size()});
      Key::Call(input, other, out);
      for (std::size_t i = 0; i < x.size(); ++i)
        out.Set({i}, formula(static_cast<int>(x[i]), static_cast<int>(y[i])) & 255);
      EXPECT_TRUE(out.Matches()) << Key::kName << " of " << ToString(dtype);
    };
    check.operator()<Lt>(kBool, [](int a, int b) { return +(a < b); });
    check.operator()<Ge>(kBool, [](int a, int b) { return +(a >= b); });
    check.operator()<Ne>(kBool, [](int a, int b) { return +(a != b); });
    check.operator()<Maximum>(dtype, [](int a, int b) { return std::max(a, b); });
    check.operator()<BitwiseLeftShift>(dtype,
                                       [](int a, int b) { return (b & 255) < 8 ? a << b : 0; });
    check.operator()<BitwiseRightShift>(dtype,
                                        [](int a, int b) { return a >> std::min(b & 255, 8); });
  }
}

DEVICE_TEST(PointwiseEdgeTest, AFactorThatIsNanGivesNanWhateverItsBits) {
  const Array ones = Make(kBFloat16, {3}, {1, 1, 1});
  Array out = Empty(kBFloat16, {3});
  Add::Call(ones, ones, std::bit_cast<double>(INT64_MAX), out);
  EXPECT_TRUE(out.Holds({NAN, NAN, NAN}));
}

DEVICE_TEST(PointwiseEdgeTest, AFactorIsNotRoundedToAHalfType) {
  EXPECT_TRUE(Gives<Mul>(device(), kFloat16, Values(99, 0x1p-10), Values(99, 1024), 0x1p20));
  EXPECT_TRUE(Gives<Div>(device(), kFloat16, {1024}, {0x1p-10}, 0x1p20));
}

DEVICE_TEST(PointwiseEdgeTest, ANumberMayComeFirst) {
  const Array x = Make(kInt32, {3}, {1, 2, 3});
  Array out = Empty(kInt32, {3});
  Sub::Call(10, x, 2, out);
  EXPECT_TRUE(out.Holds({8, 6, 4}));
  Pow::Call(2, x, out);
  EXPECT_TRUE(out.Holds({2, 4, 8}));
}

DEVICE_TEST(PointwiseEdgeTest, AnyTermOfThreeMayBeANumberOrAbsent) {
  const Array x = Make(kFloat32, {2}, {0, 8});
  const Array four = Make(kFloat32, {1}, {4});
  Array out = Empty(kFloat32, {2});
  Lerp::Call(x, four, 0.25, out);
  EXPECT_TRUE(out.Holds({1, 7}));
  Clamp::Call(x, four, std::nullopt, out);
  EXPECT_TRUE(out.Holds({4, 8}));
  Clamp::Call(x, std::nullopt, four, out);
  EXPECT_TRUE(out.Holds({0, 4}));
}

DEVICE_TEST(PointwiseEdgeTest, TheKindOfANumberIsReadAtEachCall) {
  const Array x = Make(kInt8, {2}, {1, 100});
  Array floats = Empty(kFloat32, {2});
  const auto plan = Mul::Make(x, 2, floats);
  (*plan)(x, 2, floats);
  EXPECT_TRUE(floats.Holds({2, -56}));
  (*plan)(x, 2.0, floats);
  EXPECT_TRUE(floats.Holds({2, 200}));

  Array integers = Empty(kInt8, {2});
  const auto whole = Mul::Make(x, 2, integers);
  EXPECT_REFUSED((*whole)(x, 0.5, integers),
                 "mul: out has dtype int8; expected a float for a result of float32");
  EXPECT_TRUE(integers.Matches());
}

DEVICE_TEST(PointwiseEdgeTest, AnIntegerDivisionByZeroIsBadData) {
  const Array x = Make(kInt32, {3}, {7, 8, 9});
  const Array y = Make(kInt32, {3}, {2, 0, 2});
  Array out = Empty(kInt32, {3});
  EXPECT_EQ(BadData([&] { Div::Call(x, y, "floor", out); }),
            "div: other has a 0; expected none in a division of integers");
  EXPECT_TRUE(out.Holds({3, 0, 4}));
  EXPECT_EQ(BadData([&] { Fmod::Call(x, 0, out); }),
            "fmod: other has a 0; expected none in a division of integers");
  EXPECT_EQ(BadData([&] { Remainder::Call(x, 2, out); }), "no error");
}

TEST(PointwiseInferenceTest, WeakerInputsCountOnlyByTheirKind) {
  const auto vector = [](DataType dtype) { return Tensor(nullptr, {2}, dtype); };
  const auto one = [](DataType dtype) { return Tensor(nullptr, {}, dtype); };
  EXPECT_EQ(Add::InferOutput(vector(kUInt8), vector(kInt8)).dtype, kInt16);
  EXPECT_EQ(Add::InferOutput(vector(kFloat16), one(kFloat64)).dtype, kFloat16);
  EXPECT_EQ(Add::InferOutput(vector(kInt64), one(kFloat64)).dtype, kFloat64);
  EXPECT_EQ(Add::InferOutput(vector(kBool), 1).dtype, kInt64);
  EXPECT_EQ(Add::InferOutput(one(kInt8), 1000).dtype, kInt8);
  EXPECT_EQ(Pow::InferOutput(0.5, vector(kInt64)).dtype, kFloat32);
  EXPECT_EQ(Div::InferOutput(vector(kInt64), 2).dtype, kFloat32);
  EXPECT_EQ(Div::InferOutput(vector(kInt64), 2, "floor").dtype, kInt64);
  EXPECT_EQ(Sqrt::InferOutput(vector(kBool)).dtype, kFloat32);
  EXPECT_EQ(Clamp::InferOutput(vector(kInt32), 0, 2.5).dtype, kFloat32);
  EXPECT_EQ(LogicalOr::InferOutput(vector(kFloat32), vector(kInt8)).dtype, kBool);
}

DEVICE_TEST(PointwiseEdgeTest, RefusesWhatItCannotCompute) {
  const Array x = Make(kFloat32, {2}, {1, 2});
  const Array i = Make(kInt8, {2}, {1, 2});
  const Array b = Make(kBool, {2}, {0, 1});
  const Tensor three = Like(kFloat32, {3});
  const std::optional<Scalar> none;
  EXPECT_REFUSED(
      Add::Make(x, three, x),
      "add: other has shape [3]; expected one that broadcasts with [2], the shape of input");
  EXPECT_REFUSED(Exp::Make(x, three), "exp: out has shape [3]; expected [2]");
  EXPECT_REFUSED(Exp::Make(i, i),
                 "exp: out has dtype int8; expected a float for a result of float32");
  EXPECT_REFUSED(Mul::Make(Like(kUInt64, {2}), i, i),
                 "mul: other has dtype int8; expected one that can be promoted with uint64");
  EXPECT_REFUSED(Sub::Make(x, b, x), "sub: other has dtype bool; expected an integer or a float");
  EXPECT_REFUSED(Neg::Make(b, b), "neg: input has dtype bool; expected an integer or a float");
  EXPECT_REFUSED(Round::Make(i, 1, i), "round: input has dtype int8; expected a float");
  EXPECT_REFUSED(BitwiseOr::Make(i, 0.5, x),
                 "bitwise_or: the inputs promote to dtype float32; expected bool or an integer");
  EXPECT_REFUSED(Div::Make(x, x, "up", x),
                 R"(div: rounding_mode is "up"; expected "trunc", "floor" or none)");
  EXPECT_REFUSED(Polygamma::Make(x, -1, x), "polygamma: n is -1; expected 0 to 170");
  EXPECT_REFUSED(Clamp::Make(x, none, none, x),
                 "clamp: only input is given; expected min or max too");
  EXPECT_REFUSED(ClampMin::Call(i, 200, i), "clamp_min: min 200 overflows int8");
  EXPECT_REFUSED(Add::Call(i, i, 0.5, i),
                 "add: alpha is the float 0.5; expected an integer for a result of int8");
  EXPECT_REFUSED(Add::Call(x, x, true, x),
                 "add: alpha is a bool; expected a number for a result of float32");
  EXPECT_REFUSED(Addcmul::Call(i, i, i, 128, i), "addcmul: value 128 overflows int8");
  EXPECT_REFUSED(Pow::Call(i, 200, i), "pow: exponent 200 overflows int8");
  EXPECT_REFUSED(ClampMin::Call(x, 1e300, x), "clamp_min: min 1e+300 overflows float32");
  EXPECT_REFUSED(Pow::Call(i, -1, i),
                 "pow: exponent is -1; expected 0 or more for a result of int8");
  EXPECT_REFUSED(Neg::Call(x.tensor().Flip(0), x),
                 "neg: out overlaps input; expected the very same view or separate memory");
  EXPECT_REFUSED(Cross::Make(x, x, x),
                 "cross: input has shape [2]; expected a dimension of size 3");
  EXPECT_REFUSED(Cross::Make(three, x, 0, three),
                 "cross: other has shape [2]; expected size 3 in dimension 0");
  EXPECT_REFUSED(Cross::Make(three, Like(kFloat32, {1, 3}), three),
                 "cross: other has 2 dimensions; expected 1, as input has");
}

void CheckCross(Draw& draw, Device device, DataType dtype, const Shape& around) {
  Shape shape = around.empty() ? Shape{3} : around;
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  shape[axis] = 3;
  const auto small = [&](const Shape& own) {
    Array array = draw.Input(dtype, own);
    array.Fill([&](auto&) { return Encode(1 + draw.Below(15), dtype); });
    return array;
  };
  Shape part = shape;
  for (std::size_t d = 0; d < part.size(); ++d) part[d] = d != axis && draw.OneIn(4) ? 1 : part[d];
  const Array a = small(shape);
  const Array b = small(part);
  Array out = draw.Output(dtype, shape);
  RunPlanned<Cross>(device, a, b, dim, out);
  ForEachPlace(shape, [&](const Place& at) {
    Place next = at;
    Place last = at;
    next[axis] = (at[axis] + 1) % 3;
    last[axis] = (at[axis] + 2) % 3;
    out.Set(at, Encode(a.Value(next) * b.Value(last) - a.Value(last) * b.Value(next), dtype));
  });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(PointwiseEdgeTest, CrossMatchesANaiveLoop, 8) {
  const LowOffsetLimit limit(draw.OneIn(2) ? 0 : INT32_MAX);
  for (const DataType dtype : kAllTypes) {
    if (dtype != kBool) CheckCross(draw, device(), dtype, draw.SmallShape());
  }
}

}  // namespace
}  // namespace infini::ops::testing
