#include "base/quantile.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "support/fixture.h"

#include "base/nanmedian.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Dim = std::optional<std::int64_t>;

DEVICE_SUITE(QuantileTest);

// Lengths on both sides of the limits of the sorts, of one block, and of the CPU's sampling.
std::size_t AnyLength(Draw& draw) {
  return draw.Of<std::size_t>({2, 30, 64, 256, 700, 5000, 17000, 33000, 40000}) + draw.Below(3) - 1;
}

// Any pattern, or normal numbers among few or very many NaNs.
Array AnyInput(Draw& draw, DataType dtype, const Shape& shape) {
  Array input = draw.Keys(dtype, shape, true);
  if (!IsFloatingPoint(dtype) || draw.OneIn(2)) return input;
  FillWith(Pattern::kRandom, input, draw.seed());
  const auto percent = draw.Of<std::size_t>({0, 1, 50, 99});
  const Draw::Unguided unguided(draw);
  input.Fill([&](const Place& place) {
    return draw.Below(100) < percent ? Encode(draw.OneIn(2) ? NAN : -NAN, dtype) : input.Get(place);
  });
  return input;
}

// A shape with at least one element, and a dimension of it.
Shape AnyRows(Draw& draw, bool is_long, std::size_t& axis, std::int64_t& dim) {
  if (is_long) {
    const std::size_t length = AnyLength(draw);
    const std::size_t rows = 1 + draw.Below(std::clamp<std::size_t>(12000 / length, 2, 40));
    axis = draw.OneIn(3) ? 0 : 1;
    dim = static_cast<std::int64_t>(axis);
    return axis == 0 ? Shape{length, rows} : Shape{rows, length};
  }
  Shape shape = draw.SmallShape();
  for (std::size_t& size : shape) size = std::max<std::size_t>(size, 1);
  dim = draw.Dim(shape, axis);
  return shape;
}

// The shape of one result for each row along `axis`, or without it for all elements.
Shape Reduced(Shape shape, std::optional<std::size_t> axis, bool keepdim) {
  if (!axis || shape.empty()) return Shape(keepdim ? shape.size() : 0, 1);
  shape[*axis] = 1;
  if (!keepdim) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(*axis));
  return shape;
}

// The bits of each row, in the row-major order of the results.
std::vector<std::vector<std::uint64_t>> RowsOf(const Array& input,
                                               std::optional<std::size_t> axis) {
  if (!axis || input.shape().empty()) return {input.Flat()};
  std::vector<std::vector<std::uint64_t>> rows;
  ForEachPlace(Reduced(input.shape(), axis, true), [&](Place place) {
    rows.emplace_back();
    for (; place[*axis] < input.shape()[*axis]; ++place[*axis])
      rows.back().push_back(input.Get(place));
  });
  return rows;
}

std::vector<Real> SortedNumbers(const std::vector<std::uint64_t>& row, DataType dtype) {
  std::vector<Real> numbers;
  for (const std::uint64_t bits : row) {
    if (const Real x = Decode(bits, dtype); !std::isnan(x)) numbers.push_back(x);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

// Whether `got` is the quantile of the sorted `numbers`, to within the rounding of `dtype`.
bool IsQuantile(Real got, const std::vector<Real>& numbers, Real q, const std::string& how,
                DataType dtype) {
  const auto last = static_cast<double>(numbers.size() - 1);
  const Real position = Decode(Encode(static_cast<double>(q) * last, dtype), dtype);
  const Real low = numbers[static_cast<std::size_t>(std::floor(position))];
  const Real high = numbers[static_cast<std::size_t>(std::ceil(position))];
  if (how == "lower" || low == high) return got == low;
  if (how == "higher") return got == high;
  if (how == "nearest") return got == numbers[static_cast<std::size_t>(std::rint(position))];
  const Real weight = how == "midpoint" ? 0.5 : position - std::floor(position);
  const Real want = (1 - weight) * low + weight * high;
  if (!std::isfinite(want)) return got == want || (std::isnan(got) && std::isnan(want));
  const Real epsilon = dtype == kFloat32 ? 0x1p-23 : 0x1p-52;
  return got >= low && got <= high &&
         std::abs(got - want) <=
             2 * epsilon * std::max(std::abs(low), std::abs(high)) + Decode(1, dtype);
}

void CheckQuantiles(Draw& draw, Device device, bool is_long) {
  std::size_t axis = 0;
  std::int64_t given_dim = 0;
  const Shape shape = AnyRows(draw, is_long, axis, given_dim);
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Array input = AnyInput(draw, dtype, shape);
  const bool takes_all = draw.OneIn(4);
  const Dim dim = takes_all ? Dim() : given_dim;
  const auto along = takes_all ? std::nullopt : std::optional(axis);
  const bool keepdim = draw.OneIn(2);
  const bool ignores_nans = draw.OneIn(2);
  const std::string how = draw.Of({"linear", "linear", "lower", "higher", "midpoint", "nearest"});

  Shape out_shape = shape.size() == Tensor::kMaxRank || draw.OneIn(2)
                        ? Shape{}
                        : Shape{draw.Of<std::size_t>({0, 1, 2, 3, 9})};
  Array q = draw.OnHost(out_shape.empty() && draw.OneIn(2)).Output(dtype, out_shape);
  q.Fill([&](const Place&) {
    return Encode(
        draw.Of<Real>({0, 1, 0.5, 0.999, draw.Below(1001) / 1000.0L, draw.Below(9) / 8.0L}), dtype);
  });
  for (const std::size_t size : Reduced(shape, along, keepdim)) out_shape.push_back(size);
  Array out = draw.Output(dtype, out_shape);
  draw.Note(how + (ignores_nans ? " without NaNs" : "") + (takes_all ? " of all" : ""));
  if (ignores_nans) {
    RunPlanned<Nanquantile>(device, input, q, dim, keepdim, how, out);
  } else {
    RunPlanned<Quantile>(device, input, q, dim, keepdim, how, out);
  }

  const std::vector<std::uint64_t> got = out.Fetch().Flat();
  const std::vector<std::uint64_t> fractions = q.Flat();
  const auto rows = RowsOf(input, along);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const std::vector<Real> numbers = SortedNumbers(rows[r], dtype);
    const bool is_nan = ignores_nans ? numbers.empty() : numbers.size() < rows[r].size();
    for (std::size_t i = 0; i < fractions.size(); ++i) {
      const Real result = Decode(got[i * rows.size() + r], dtype);
      const Real fraction = Decode(fractions[i], dtype);
      ASSERT_TRUE(is_nan ? std::isnan(result) : IsQuantile(result, numbers, fraction, how, dtype))
          << "row " << r << " has " << result << " at " << fraction;
    }
  }
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(QuantileTest, InterpolatesInTheSortedRow, 120) {
  CheckQuantiles(draw, device(), false);
}

PROPERTY_TEST(QuantileTest, SelectsInLongRows, 70) { CheckQuantiles(draw, device(), true); }

// The first index of the lower middle number, or 0 if all are NaN.
std::size_t MedianIndex(const std::vector<std::uint64_t>& row, DataType dtype) {
  const std::vector<Real> numbers = SortedNumbers(row, dtype);
  std::size_t index = 0;
  while (!numbers.empty() && Decode(row[index], dtype) != numbers[(numbers.size() - 1) / 2])
    ++index;
  return index;
}

PROPERTY_TEST(QuantileTest, NanmedianIsTheLowerMiddleOfTheNumbers, 120) {
  std::size_t axis = 0;
  std::int64_t dim = 0;
  const Shape shape = AnyRows(draw, draw.OneIn(2), axis, dim);
  const DataType dtype =
      draw.OneIn(6) ? draw.Type() : draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64});
  const Array input = AnyInput(draw, dtype, shape);
  if (draw.OneIn(4)) {
    Array out = Empty(dtype, {});
    RunPlanned<Nanmedian>(device(), input, out);
    out.Set({}, input.Flat()[MedianIndex(input.Flat(), dtype)]);
    EXPECT_TRUE(out.Matches());
    return;
  }
  const bool keepdim = draw.OneIn(2);
  Array values = draw.Output(dtype, Reduced(shape, axis, keepdim));
  Array indices = draw.Output(draw.Of({kInt32, kInt64}), values.shape());
  RunPlanned<Nanmedian>(device(), input, dim, keepdim, values, indices);
  const auto rows = RowsOf(input, axis);
  auto row = rows.begin();
  ForEachPlace(values.shape(), [&](const Place& place) {
    const std::size_t index = MedianIndex(*row, dtype);
    values.Set(place, (*row++)[index]);
    indices.Set(place, index);
  });
  EXPECT_TRUE(values.Matches());
  EXPECT_TRUE(indices.Matches());
}

DEVICE_TEST(QuantileTest, NanmedianOfNothingIsNan) {
  Array out = Empty(kFloat32, {});
  Nanmedian::Call(Empty(kFloat32, {0, 3}), out);
  EXPECT_TRUE(std::isnan(out.Fetch().Value({})));
}

// The next element is in no list of candidates, as it is far from all keys near the rank.
DEVICE_TEST(QuantileTest, FindsTheNextElementAcrossAGap) {
  constexpr std::size_t kHalf = 20000;
  for (const DataType dtype : {kFloat32, kFloat64}) {
    Array input = Empty(dtype, {2 * kHalf});
    input.Fill([&](const Place& place) {
      const std::size_t pair = place[0] / 2;
      const Real i = pair;
      return Encode(place[0] % 2 == 0 ? -1 - i : 1001 + i, dtype);
    });
    Array out = Empty(dtype, {});
    RunPlanned<Quantile>(device(), input, 0.5, out);
    EXPECT_TRUE(out.Holds({500}));
  }
}

DEVICE_TEST(QuantileTest, NeitherOverflowsNorMakesNanOfAnInfinity) {
  constexpr Real kMax = std::numeric_limits<float>::max();
  const Array input = Make(kFloat32, {3, 2}, {-kMax, kMax, INFINITY, INFINITY, 1, -INFINITY});
  Array out = Empty(kFloat32, {3});
  Quantile::Call(input, 0.5, 1, out);
  EXPECT_TRUE(out.Holds({0, INFINITY, -INFINITY}));
}

// A float32 could not hold the position 2^24 + 1.
TEST(HostQuantileTest, HasNoLimitAtTwoToThe24) {
  std::vector<float> elements((1 << 24) + 2, 1);
  elements[7] = 5;
  float got = 0;
  Quantile::Call(Tensor(elements.data(), {elements.size()}, kFloat32), 1,
                 Tensor(&got, {}, kFloat32));
  EXPECT_EQ(got, 5);
}

DEVICE_TEST(QuantileTest, AFractionOutOfRangeIsBadData) {
  for (const std::size_t length : {3, 1000, 20000}) {
    const Array input = Make(kFloat32, {length}, std::vector<Real>(length, 2));
    const Array q = Make(kFloat32, {2}, {0.5, 1.5});
    Array out = Empty(kFloat32, {2});
    EXPECT_EQ(BadData([&] { Quantile::Call(input, q, out); }),
              "quantile: q is 1.5; expected 0 to 1");
    if (!device().IsHost()) {
      out.Set({0}, Encode(2, kFloat32));
      out.Set({1}, Encode(NAN, kFloat32));
    }
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
  }
}

DEVICE_TEST(QuantileTest, RefusesWhatPyTorchDoes) {
  const Array x = Make(kFloat32, {2}, {1, 2});
  const Array out = Empty(kFloat32, {});
  EXPECT_REFUSED(Quantile::Call(x, -0.25, out), "quantile: q is -0.25; expected 0 to 1");
  EXPECT_REFUSED(Nanquantile::Call(x, NAN, out), "nanquantile: q is nan; expected 0 to 1");
  EXPECT_TRUE(out.Matches());
  EXPECT_REFUSED(Quantile::Make(Like(kInt32, {2}), 0.5, Like(kInt32, {})),
                 "quantile: input has dtype int32; expected float32 or float64");
  EXPECT_REFUSED(Quantile::Make(Like(kFloat32, {0, 2}), 0.5, out),
                 "quantile: input has shape [0, 2]; expected at least one element");
  EXPECT_REFUSED(Quantile::Make(x, Like(kFloat32, {1, 1}), out),
                 "quantile: q has 2 dimensions; expected 0 or 1");
  EXPECT_REFUSED(Quantile::Make(x, Like(kFloat64, {1}), Like(kFloat32, {1})),
                 "quantile: q has dtype float64; expected float32");
  EXPECT_REFUSED(Quantile::Make(x, 0.5, 0, false, "cubic", out),
                 R"(quantile: interpolation is "cubic"; expected "linear", "lower", "higher", )"
                 R"("midpoint" or "nearest")");
  EXPECT_REFUSED(Nanmedian::Make(Like(kFloat32, {0}), 0, out, Like(kInt64, {})),
                 "nanmedian: input has size 0 in dimension 0; expected at least 1");
}

}  // namespace
}  // namespace infini::ops::testing
