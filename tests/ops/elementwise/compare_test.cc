#include <cmath>
#include <cstdint>
#include <functional>

#include "support/fixture.h"

#include "base/compare.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(CompareTest);

// Calls `check(operator, predicate)` for one of the six.
template <class Check>
void ForComparison(std::size_t which, const Check& check) {
  if (which == 0) check(std::type_identity<Lt>{}, std::less{});
  if (which == 1) check(std::type_identity<Gt>{}, std::greater{});
  if (which == 2) check(std::type_identity<Le>{}, std::less_equal{});
  if (which == 3) check(std::type_identity<Ge>{}, std::greater_equal{});
  if (which == 4) check(std::type_identity<Eq>{}, std::equal_to{});
  if (which == 5) check(std::type_identity<Ne>{}, std::not_equal_to{});
}

// Integers are compared as they are, and anything with a float in the promoted dtype.
Real Rounded(Real value, DataType common) {
  return IsFloatingPoint(common) ? Decode(Encode(value, common), common) : value;
}

void CheckTensors(Device device, std::size_t which, const Array& input, const Array& other,
                  Array& out) {
  DataType common = kInt64;
  Promote(input.dtype(), input.shape().empty(), other.dtype(), other.shape().empty(), common);
  const std::uint64_t yes = Encode(1, out.dtype());
  ForComparison(which, [&]<class Key>(std::type_identity<Key>,
                                      const std::function<bool(Real, Real)>& holds) {
    RunPlanned<Key>(device, input, other, out);
    ForEachPlace(out.shape(), [&](const Place& at) {
      out.Set(at,
              holds(Rounded(input.Value(at), common), Rounded(other.Value(at), common)) ? yes : 0);
    });
  });
  EXPECT_TRUE(out.Matches()) << "comparison " << which;
}

PROPERTY_TEST(CompareTest, TensorsMatchANaiveLoop, 700) {
  const Shape whole = draw.AnyShape();
  const bool in_place = draw.OneIn(8);
  Array input = draw.Input(draw.Type(), in_place ? whole : draw.Part(whole), in_place);
  const Shape shape = draw.OneIn(8) ? Shape{} : draw.Part(whole);
  const Array other = draw.OnHost(shape.empty() && draw.OneIn(2))
                          .Input(draw.OneIn(3) ? draw.Type() : input.dtype(), shape);
  Array out =
      draw.Output(draw.Of({kBool, kBool, kUInt8, input.dtype()}), Broadcast(input.shape(), shape));
  CheckTensors(device(), draw.Below(6), input, other, in_place ? input : out);
}

DEVICE_TEST(CompareTest, EveryPairOfDtypesMeets) {
  Draw draw(device(), 0);
  for (const DataType left : kAllTypes) {
    for (const DataType right : kAllTypes) {
      const Array input = draw.Input(left, {300});
      const Array other = draw.Input(right, {300});
      Array out = Empty(kBool, {300});
      for (std::size_t which = 0; which < 6; ++which)
        CheckTensors(device(), which, input, other, out);
    }
  }
}

PROPERTY_TEST(CompareTest, ARowMeetsAColumn, 60) {
  const std::size_t rows = draw.Of<std::size_t>({32, 45, 100});
  const std::size_t columns = draw.Of<std::size_t>({16, 96, 272});
  const Array column = draw.Input(draw.Type(), {rows, 1}, true);
  const Array row = draw.Input(column.dtype(), {columns}, true);
  Array out = Empty(kBool, {rows, columns});
  CheckTensors(device(), draw.Below(6), column, row, out);
  CheckTensors(device(), draw.Below(6), row, column, out);
}

PROPERTY_TEST(CompareTest, NumbersMatchANaiveLoop, 500) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  const Scalar other = draw.Of<Scalar>(
      {0,          1,    -1,    2,   127,  128, 255, 256, -129,  65536, INT64_MAX, INT64_MIN,
       UINT64_MAX, true, false, 0.1, -0.0, 1.0, 1.5, 1e9, 1e300, NAN,   -INFINITY});
  const Real number = other.Visit([](auto x) { return static_cast<Real>(x); });
  const DataType common =
      other.dtype() == kFloat64 && !IsFloatingPoint(input.dtype()) ? kFloat32 : input.dtype();
  Array out = draw.Output(draw.Of({kBool, kUInt8, input.dtype()}), input.shape());
  const std::uint64_t yes = Encode(1, out.dtype());
  ForComparison(draw.Below(6), [&]<class Key>(std::type_identity<Key>,
                                              const std::function<bool(Real, Real)>& holds) {
    RunPlanned<Key>(device(), input, other, out);
    ForEachPlace(out.shape(), [&](const Place& at) {
      out.Set(at, holds(Rounded(input.Value(at), common), Rounded(number, common)) ? yes : 0);
    });
  });
  EXPECT_TRUE(out.Matches()) << "against " << number;
}

DEVICE_TEST(CompareTest, AnIntegerOutsideTheRangeGivesTheTrueAnswer) {
  const Array one = Make(kUInt8, {1}, {1});
  Array out = Empty(kBool, {1});
  Lt::Call(one, 256, out);
  EXPECT_TRUE(out.Holds({1}));
  const Array on_device = Make(kInt64, {}, {257});
  Eq::Call(one, on_device, out);
  EXPECT_TRUE(out.Holds({0}));
}

DEVICE_TEST(CompareTest, OnePlanServesNumbersOfEveryKind) {
  const Array input = Make(kInt32, {3}, {1, 2, 3});
  Array out = Empty(kBool, {3});
  const auto plan = Lt::Make(input, 2, out);
  (*plan)(input, 2.5, out);
  EXPECT_TRUE(out.Holds({1, 1, 0}));
  (*plan)(input, std::int64_t{1} << 40, out);
  EXPECT_TRUE(out.Holds({1, 1, 1}));
}

}  // namespace
}  // namespace infini::ops::testing
