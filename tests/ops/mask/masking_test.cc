#include <cmath>

#include "support/fixture.h"

#include "base/masked_fill.h"
#include "base/where.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(MaskedFillTest);
DEVICE_SUITE(WhereTest);

PROPERTY_TEST(MaskedFillTest, MatchesANaiveLoop, 400) {
  const Shape whole = draw.AnyShape();
  const bool in_place = draw.OneIn(4);
  Array input = draw.Input(draw.Type(), in_place ? whole : draw.Part(whole), in_place);
  const Array mask = draw.Mask(draw.Part(whole));
  const Array value = draw.OnHost(draw.OneIn(2)).Input(input.dtype(), {});
  Array other = draw.Output(input.dtype(), Broadcast(input.shape(), mask.shape()));
  Array& out = in_place ? input : other;
  RunPlanned<MaskedFill>(device(), input, mask, value, out);
  ForEachPlace(out.shape(), [&](const Place& at) {
    out.Set(at, mask.Get(at) != 0 ? value.Get({}) : input.Get(at));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(MaskedFillTest, RefusesAValueThatOverflowsButTakesInfinity) {
  const Array input = Make(kFloat16, {2}, {1, 2});
  const Array mask = Make(kBool, {2}, {1, 0});
  Array out = Empty(kFloat16, {2});
  EXPECT_REFUSED(MaskedFill::Call(input, mask, -1e9, out),
                 "masked_fill: value -1000000000 overflows float16");
  EXPECT_TRUE(out.Matches());
  MaskedFill::Call(input, mask, -INFINITY, out);
  EXPECT_TRUE(out.Holds({-INFINITY, 2}));
}

DEVICE_TEST(MaskedFillTest, ConvertsAValueOnTheDeviceAndReportsItsOverflow) {
  const Array input = Make(kFloat16, {2}, {1, 2});
  const Array mask = Make(kBool, {2}, {1, 0});
  const Array huge = Make(kFloat32, {}, {-1e9});
  Array out = Empty(kFloat16, {2});
  EXPECT_EQ(BadData([&] { MaskedFill::Call(input, mask, huge, out); }),
            "masked_fill: value -1000000000 overflows float16");
  EXPECT_TRUE(device().IsHost() ? out.Matches() : out.Holds({NAN, 2}));
  const Array seven = Make(kInt64, {}, {7});
  MaskedFill::Call(input, mask, seven, out);
  EXPECT_TRUE(out.Holds({7, 2}));
}

DEVICE_TEST(MaskedFillTest, GivesTheSameOnOddRowsAndShiftedViews) {
  for (const DataType dtype : {kUInt8, kBFloat16, kFloat32}) {
    for (const std::size_t shift : {0, 1}) {
      Draw draw(device(), shift);
      const Array input = Patterned(Pattern::kMixed, device(), dtype, {2, 50257}, Shifted(shift));
      const Array mask = draw.Mask({50257});
      Array out = Empty(dtype, {2, 50257});
      MaskedFill::Call(input, mask, 3, out);
      ForEachPlace(out.shape(), [&](const Place& at) {
        out.Set(at, mask.Get(at) != 0 ? Encode(3, dtype) : input.Get(at));
      });
      EXPECT_TRUE(out.Matches());
    }
  }
}

PROPERTY_TEST(WhereTest, MatchesANaiveLoop, 500) {
  const Shape whole = draw.AnyShape();
  const auto operand = [&](DataType dtype) {
    const Shape shape = draw.OneIn(6) ? Shape{} : draw.Part(whole);
    return draw.OnHost(shape.empty() && draw.OneIn(2)).Input(dtype, shape);
  };
  const Array condition = draw.Mask(draw.Part(whole));
  const Array input = operand(draw.Type());
  const Array other = operand(draw.OneIn(2) ? input.dtype() : draw.Type());
  DataType dtype{};
  if (!Promote(input.dtype(), input.shape().empty(), other.dtype(), other.shape().empty(), dtype)) {
    EXPECT_THROW(Where::InferOutput(condition, input, other), Error);
    return;
  }
  Array out =
      draw.Output(dtype, Broadcast(condition.shape(), Broadcast(input.shape(), other.shape())));
  RunPlanned<Where>(device(), condition, input, other, out);
  ForEachPlace(out.shape(), [&](const Place& at) {
    const Array& chosen = condition.Get(at) != 0 ? input : other;
    out.Set(at, Cast(chosen.Get(at), chosen.dtype(), dtype));
  });
  EXPECT_TRUE(out.Matches(input.dtype() == other.dtype() ? Array::Nans::kKeepTheirBits
                                                         : Array::Nans::kAreAllAlike));
}

DEVICE_TEST(WhereTest, SmallCallsTakeFlatTensorsOfEachWidth) {
  const SmallCalls shortcuts;
  for (const DataType dtype : {kUInt8, kInt16, kInt32, kInt64}) {
    std::vector<Real> mask, yes, no, chosen;
    for (int i = 0; i < 2064; ++i) {
      mask.push_back(i % 7 < 3 ? 1 : 0);
      yes.push_back(i % 101);
      no.push_back(101 + i % 103);
      chosen.push_back(i % 7 < 3 ? yes.back() : no.back());
    }
    Array out = Empty(dtype, {2064});
    RunPlanned<Where>(device(), Make(kBool, {2064}, mask), Make(dtype, {2064}, yes),
                      Make(dtype, {2064}, no), out);
    EXPECT_TRUE(out.Holds(chosen));
  }
}

DEVICE_TEST(WhereTest, MayWriteOverAnyOperand) {
  for (std::size_t target = 0; target < 3; ++target) {
    Array operands[] = {Make(kUInt8, {3}, {1, 0, 9}), Make(kUInt8, {3}, {4, 5, 6}),
                        Make(kUInt8, {3}, {7, 8, 9})};
    Where::Call(operands[0], operands[1], operands[2], operands[target]);
    EXPECT_TRUE(operands[target].Holds({4, 8, 6}));
  }
}

DEVICE_TEST(WhereTest, OneConditionMayChooseALongRow) {
  Array yes = Empty(kInt64, {3, 1500});
  Array no = Empty(kInt64, yes.shape());
  Array out = Empty(kInt64, yes.shape());
  yes.Fill([](const Place& at) { return 2 * (at[0] + at[1]); });
  no.Fill([](const Place& at) { return 2 * (at[0] + at[1]) + 1; });
  Where::Call(Make(kBool, {3, 1}, {1, 0, 1}), yes, no, out);
  ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, (at[0] == 1 ? no : yes).Get(at)); });
  EXPECT_TRUE(out.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
