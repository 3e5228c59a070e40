// `Cummax`, `Cummin` and `Logcumsumexp`.

#include <algorithm>
#include <cmath>

#include "support/fixture.h"

#include "base/cumulative_extremes.h"
#include "base/logcumsumexp.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ExtremeScanTest);
DEVICE_SUITE(LogScanTest);

// Any shape, or a few rows or columns that are long enough for many tiles and for chunks.
Shape AnySegments(Draw& draw, std::size_t& axis, std::int64_t& dim) {
  if (!draw.OneIn(5)) {
    const Shape shape = draw.AnyShape();
    dim = draw.Dim(shape, axis);
    return shape;
  }
  const auto count = draw.Of<std::size_t>({1, 2, 5, 32, 70});
  const std::size_t length = draw.Of<std::size_t>({20000, 150000}) / count + draw.Below(9);
  axis = draw.Below(2);
  dim = static_cast<std::int64_t>(axis);
  return axis == 0 ? Shape{length, count} : Shape{count, length};
}

// Calls `visit(place, index)` for the elements of each segment in turn.
template <class Visit>
void ForEachInOrder(const Shape& shape, std::size_t axis, const Visit& visit) {
  if (shape.empty()) return visit(Place{}, 0);
  Shape starts = shape;
  starts[axis] = 1;
  ForEachPlace(starts, [&](Place place) {
    for (; place[axis] < shape[axis]; ++place[axis]) visit(place, place[axis]);
  });
}

// Around each number of lanes, and the longest segment of a GPU's register scan.
constexpr std::size_t kShortLengths[] = {1, 3, 31, 128, 129, 1025, 2048, 2049};

void ExpectExtremes(Draw& draw, const Array& input, std::size_t axis, std::int64_t dim) {
  const Shape& shape = input.shape();
  const DataType index_type = draw.Of({kInt32, kInt64});
  const bool is_dense = draw.OneIn(2);
  Array values = is_dense ? Array(input.device(), input.dtype(), shape, Shifted(draw.Below(3)))
                          : draw.Output(input.dtype(), shape);
  Array indices =
      is_dense ? Array(input.device(), index_type, shape) : draw.Output(index_type, shape);
  const bool is_min = draw.OneIn(2);
  const Threads threads(draw.Of({1, 2, 5}));
  if (is_min) {
    RunPlanned<Cummin>(input.device(), input, dim, values, indices);
  } else {
    RunPlanned<Cummax>(input.device(), input, dim, values, indices);
  }
  std::uint64_t best = 0;
  std::size_t winner = 0;
  ForEachInOrder(shape, axis, [&](const Place& place, std::size_t index) {
    const Real x = input.Value(place);
    const Real so_far = Decode(best, input.dtype());
    if (index == 0 || std::isnan(x) || (is_min ? x <= so_far : x >= so_far)) {
      best = input.Get(place);
      winner = index;
    }
    values.Set(place, best);
    indices.Set(place, winner);
  });
  EXPECT_TRUE(values.Matches());
  EXPECT_TRUE(indices.Matches());
}

PROPERTY_TEST(ExtremeScanTest, KeepsTheLastExtremeOrNanSoFar, 130) {
  std::size_t axis = 0;
  std::int64_t dim = 0;
  const Shape shape = AnySegments(draw, axis, dim);
  ExpectExtremes(draw, draw.Keys(draw.Type(), shape), axis, dim);
}

DEVICE_TEST(ExtremeScanTest, SmallCallsTakeShortSegmentsOfEachWidth) {
  const SmallCalls shortcuts;
  Draw draw(device(), 0);
  for (const DataType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const std::size_t length : kShortLengths)
      ExpectExtremes(draw, draw.Keys(dtype, {2, length}), 1, 1);
  }
}

DEVICE_TEST(ExtremeScanTest, ManyGroupsOfAFewShortColumns) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kInt8, kUInt16, kFloat16, kFloat64})
    ExpectExtremes(draw, draw.Keys(dtype, {40, 5, 3}), 1, 1);
}

DEVICE_TEST(ExtremeScanTest, RefusesWrongOutputs) {
  const Tensor x = Like(kFloat32, {2});
  EXPECT_REFUSED(Cummax::Make(x, 0, Like(kInt32, {2}), Like(kInt64, {2})),
                 "cummax: values has dtype int32; expected float32");
  EXPECT_REFUSED(Cummin::Make(x, 0, x, x),
                 "cummin: indices has dtype float32; expected int32 or int64 for 2 elements");
}

Real LogAddExp(Real a, Real b) {
  if (a == b) return a + std::log(Real{2});
  return (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
}

// `out` may be `input` itself.
void ExpectLogSums(const Array& input, std::size_t axis, std::int64_t dim, Array& out) {
  const Shape& shape = input.shape();
  const DataType dtype = input.dtype();
  std::vector<Real> wanted;
  ForEachInOrder(shape, axis, [&](const Place& place, std::size_t index) {
    wanted.push_back(index == 0 ? input.Value(place)
                                : LogAddExp(wanted.back(), input.Value(place)));
  });
  RunPlanned<Logcumsumexp>(input.device(), input, dim, out);
  out.Fetch();
  const Real rounding = dtype == kFloat16 ? 0x1p-10 : dtype == kBFloat16 ? 0x1p-7 : 0;
  const Real error = dtype == kFloat64 ? 1e-11 : 4e-6;
  auto next = wanted.begin();
  std::size_t wrong = 0;
  ForEachInOrder(shape, axis, [&](const Place& place, std::size_t index) {
    const Real got = out.Value(place);
    const Real want = *next++;
    if (got == want || (std::isnan(got) && std::isnan(want))) return;
    if (std::isfinite(want) && std::abs(got - want) <= error + (error + rounding) * std::abs(want))
      return;
    if (wrong++ == 0) ADD_FAILURE() << got << " at " << index << "; expected " << want;
  });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(LogScanTest, IsTheLogarithmOfTheRunningSum, 80) {
  std::size_t axis = 0;
  std::int64_t dim = 0;
  const Shape shape = AnySegments(draw, axis, dim);
  const DataType dtype = draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64});
  const bool is_in_place = draw.OneIn(4);
  Array input = draw.Keys(dtype, shape, is_in_place);
  if (draw.OneIn(2)) FillWith(Pattern::kRandom, input, draw.seed());
  if (is_in_place) return ExpectLogSums(input, axis, dim, input);
  Array out = draw.Output(dtype, shape);
  ExpectLogSums(input, axis, dim, out);
}

DEVICE_TEST(LogScanTest, SmallCallsTakeShortSegmentsOfEachDtype) {
  const SmallCalls shortcuts;
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const std::size_t length : kShortLengths) {
      Array input = Patterned(Pattern::kRandom, device(), dtype, {2, length});
      ExpectLogSums(input, 1, 1, input);
    }
  }
}

// Each element is a new maximum, and rescales the sum.
DEVICE_TEST(LogScanTest, ASlowRiseLosesNoDigits) {
  Array input = Empty(kFloat32, {100000});
  input.Fill([](const Place& place) { return Encode(place[0] * 0x1p-18L - 11, kFloat32); });
  ExpectLogSums(input, 0, 0, input);
}

DEVICE_TEST(LogScanTest, TakesInfinitiesAndTinyTerms) {
  const Real inf = INFINITY;
  Array x = Make(kFloat32, {7}, {-inf, -inf, 0, 0, inf, inf, 1});
  Logcumsumexp::Call(x, 0, x);
  const Real ln2 = x.Fetch().Value({3});
  EXPECT_NEAR(ln2, 0.693147, 1e-6);
  EXPECT_TRUE(x.Holds({-inf, -inf, 0, ln2, inf, inf, inf}));

  Array y = Make(kFloat32, {2}, {0, -30});
  Logcumsumexp::Call(y, 0, y);
  EXPECT_NEAR(y.Fetch().Value({1}) / std::exp(-30.0), 1, 1e-6);
}

DEVICE_TEST(LogScanTest, RefusesIntegersAndAnotherDtype) {
  EXPECT_REFUSED(Logcumsumexp::Make(Like(kInt32, {2}), 0, Like(kFloat32, {2})),
                 "logcumsumexp: input has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(Logcumsumexp::Make(Like(kFloat32, {2}), 0, Like(kFloat64, {2})),
                 "logcumsumexp: out has dtype float64; expected float32");
}

}  // namespace
}  // namespace infini::ops::testing
