#include "base/segment_reduce.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "lengths.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(SegmentReduceTest);

Real Reduced(std::string_view reduce, std::vector<Real> terms, std::optional<Real> initial) {
  const auto count = static_cast<double>(terms.size());
  if (initial && terms.empty()) return *initial;
  if (initial) terms.push_back(*initial);
  Real sum = 0, product = 1, lowest = INFINITY, highest = -INFINITY;
  for (const Real term : terms) {
    sum += term;
    product *= term;
    lowest = std::min(lowest, term);
    highest = std::max(highest, term);
  }
  if (reduce == "mean") return static_cast<double>(sum) / count;
  return reduce == "sum" ? sum : reduce == "prod" ? product : reduce == "min" ? lowest : highest;
}

PROPERTY_TEST(SegmentReduceTest, MatchesANaiveLoop, 200) {
  const Shape outer = draw.Of<Shape>({{}, {}, {}, {2}, {2, 2}, {0}});
  const Shape inner = draw.Of<Shape>({{}, {}, {0}, {3}, {4}, {2, 8}, {20}, {132}});
  const std::size_t rows = std::min(draw.Of<std::size_t>({0, 1, 9, 140, 700, 3000}),
                                    30000 / std::max<std::size_t>(Count(outer) * Count(inner), 1));
  const std::size_t count = draw.Of<std::size_t>({1, 2, 7, 40});
  const auto shape_with = [&](std::size_t size, const Shape& after) {
    Shape shape = outer;
    shape.push_back(size);
    shape.insert(shape.end(), after.begin(), after.end());
    return shape;
  };
  const bool has_offsets = draw.OneIn(2);
  const bool unsafe = draw.OneIn(2);
  std::vector<std::size_t> lengths, offsets;
  for (std::size_t batch = 0; batch < Count(outer); ++batch) {
    const std::size_t total = has_offsets || unsafe ? rows - draw.Below(rows / 4 + 1) : rows;
    offsets.push_back(has_offsets ? draw.Below(rows - total + 1) : 0);
    for (const std::size_t length : DrawLengths(draw, count, total)) {
      lengths.push_back(length);
      offsets.push_back(offsets.back() + length);
    }
  }
  const Array data = DrawExactFloats(draw, DrawFloatType(draw), shape_with(rows, inner));
  const Array bounds = has_offsets ? DrawIntegers(draw, shape_with(count + 1, {}), offsets)
                                   : DrawIntegers(draw, shape_with(count, {}), lengths);
  const auto reduce = draw.Of<std::string_view>({"sum", "mean", "prod", "min", "max"});
  const auto initial = draw.Of<std::optional<double>>({nullopt, nullopt, 1, -4});
  Array out = draw.Output(data.dtype(), shape_with(count, inner));
  const std::optional<Tensor> given = bounds.tensor();
  RunPlanned<SegmentReduce>(device(), data, has_offsets ? nullopt : given,
                            has_offsets ? given : nullopt, reduce, outer.size(), unsafe,
                            std::optional<Scalar>(initial), out);

  std::size_t position = 0;
  ForEachPlace(out.shape(), [&](const Place& at) {
    const std::size_t segment = position++ / Count(inner);
    const std::size_t* const range = &offsets[segment + segment / count];
    std::vector<Real> terms;
    Place from = at;
    for (std::size_t& row = from[outer.size()] = range[0]; row < range[1]; ++row)
      terms.push_back(data.Value(from));
    out.Set(at, Encode(Reduced(reduce, terms, initial), out.dtype()));
  });
  EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
}

// On a GPU, the first shape takes two levels of nodes, and the second is read in packs.
DEVICE_TEST(SegmentReduceTest, EveryDtypeAndReduction) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const Shape& shape : {Shape{2100, 17}, Shape{90, 8}}) {
      Array data = Empty(dtype, shape);
      data.Fill([&](const Place& at) {
        return Encode(at[0] == 70 + at[1] ? 4 : at[0] % 3 == 0 ? -1 : 1, dtype);
      });
      const Array lengths = Make(kInt64, {1}, {static_cast<Real>(shape[0])});
      for (const std::string_view reduce : {"sum", "prod", "max"}) {
        Array out = Empty(dtype, {1, shape[1]});
        SegmentReduce::Call(data, lengths.tensor(), nullopt, reduce, out);
        ForEachPlace(out.shape(), [&](const Place& at) {
          std::vector<Real> terms(shape[0]);
          for (std::size_t row = 0; row < shape[0]; ++row) terms[row] = data.Value({row, at[1]});
          out.Set(at, Encode(Reduced(reduce, terms, nullopt), dtype));
        });
        EXPECT_TRUE(out.Matches()) << reduce << " of " << data.tensor().ToString();
      }
    }
  }
}

// A GPU's lane then takes several columns, although they are not a pack.
DEVICE_TEST(SegmentReduceTest, ShortSegmentsOfMisalignedRows) {
  Draw draw(device(), 0);
  const std::vector<std::size_t> bounds{0, 1, 1, 4, 9, 10};
  const Array offsets = Make(kInt32, {bounds.size()}, {bounds.begin(), bounds.end()});
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const std::string_view reduce : {"sum", "max"}) {
      const Array data = DrawExactFloats(draw, dtype, {10, draw.Of<std::size_t>({3, 133})});
      Array out = Empty(dtype, {5, data.shape()[1]});
      SegmentReduce::Call(data, nullopt, offsets.tensor(), reduce, out);
      ForEachPlace(out.shape(), [&](const Place& at) {
        std::vector<Real> terms;
        for (std::size_t row = bounds[at[0]]; row < bounds[at[0] + 1]; ++row)
          terms.push_back(data.Value({row, at[1]}));
        out.Set(at, Encode(Reduced(reduce, terms, nullopt), dtype));
      });
      EXPECT_TRUE(out.Matches()) << reduce << " of " << data.tensor().ToString();
    }
  }
}

DEVICE_TEST(SegmentReduceTest, HugeSegmentsAmongTinyOnes) {
  constexpr std::size_t kRows = 20011, kWidth = 16;
  std::vector<std::size_t> bounds;
  for (std::size_t row = 0; row < kRows; row += row == 9 ? 13000 : row == 15010 ? 4500 : 1)
    bounds.push_back(row);
  bounds.push_back(kRows);
  const Array offsets = Make(kInt32, {bounds.size()}, {bounds.begin(), bounds.end()});
  Array data = Empty(kFloat32, {kRows, kWidth});
  data.Fill([](const Place& at) { return Encode((at[0] * 7 + at[1]) % 101, kFloat32); });
  Array out = Empty(kFloat32, {bounds.size() - 1, kWidth});
  RunPlanned<SegmentReduce>(device(), data, nullopt, offsets.tensor(), "sum", out);
  ForEachPlace(out.shape(), [&](const Place& at) {
    Real sum = 0;
    for (std::size_t row = bounds[at[0]]; row < bounds[at[0] + 1]; ++row)
      sum += data.Value({row, at[1]});
    out.Set(at, Encode(sum, kFloat32));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(SegmentReduceTest, ExtremeValues) {
  const Array lengths = Make(kInt64, {2}, {3, 2});
  const auto gives = [&](DataType dtype, std::string_view reduce, const std::vector<Real>& values,
                         const std::vector<Real>& expected) {
    Array out = Empty(dtype, {2});
    SegmentReduce::Call(Make(dtype, {5}, values), lengths.tensor(), nullopt, reduce, out);
    for (std::size_t i = 0; i < 2; ++i) out.Set({i}, Encode(expected[i], dtype));
    return out.Matches(Array::Nans::kAreAllAlike);
  };
  for (const auto& [dtype, huge] : {std::pair{kFloat32, 0x1p127L}, {kFloat64, 0x1p1023L}}) {
    EXPECT_TRUE(gives(dtype, "mean", {huge, huge, huge, INFINITY, 1}, {huge, INFINITY}));
    EXPECT_TRUE(gives(dtype, "prod", {huge, huge, 1 / huge, 0, 5}, {huge, 0}));
    for (const std::string_view reduce : {"min", "max"}) {
      EXPECT_TRUE(gives(dtype, reduce, {1, NAN, INFINITY, -NAN, -INFINITY}, {NAN, NAN}));
      EXPECT_TRUE(gives(dtype, reduce, {0, -0.0, 0, -INFINITY, -INFINITY},
                        {reduce == "min" ? -0.0 : 0.0, -INFINITY}));
    }
  }
}

DEVICE_TEST(SegmentReduceTest, BadBoundsWriteNothingOutsideOut) {
  const Array data = Make(kFloat32, {2000}, std::vector<Real>(2000, 1));
  const auto bad_data = [&](const std::vector<Real>& lengths, const std::vector<Real>& offsets) {
    const Array bounds =
        Make(kInt64, {lengths.size() + offsets.size()}, offsets.empty() ? lengths : offsets);
    const std::optional<Tensor> given = bounds.tensor();
    const Array out = Empty(kFloat32, {3});
    const std::string message = BadData([&] {
      SegmentReduce::Call(data, offsets.empty() ? given : nullopt,
                          offsets.empty() ? nullopt : given, "sum", out);
    });
    EXPECT_TRUE(out.KeepsGuards());
    return message;
  };
  const std::string rule = " is out of place; expected offsets that run from 0 to 2000, in order";
  EXPECT_EQ(bad_data({}, {0, 1900, 5, 2000}), "segment_reduce: offset 5" + rule);
  EXPECT_EQ(bad_data({}, {-9, 1, 5, 2000}), "segment_reduce: offset -9" + rule);
  EXPECT_EQ(bad_data({}, {0, 1, 5, 2001}), "segment_reduce: offset 2001" + rule);
  EXPECT_EQ(bad_data({1, 2, 3}, {}), "segment_reduce: the counts add up to 6; expected 2000");
  EXPECT_EQ(
      bad_data({9000, -7001, 1}, {}),
      "segment_reduce: a count is -7001; expected none below 0, and a sum that fits in int64");
}

DEVICE_TEST(SegmentReduceTest, BadArgumentsAreRefused) {
  const Tensor x = Like(kFloat32, {3, 3});
  const Tensor n = Like(kInt64, {3});
  EXPECT_REFUSED(SegmentReduce::Make(x, nullopt, nullopt, "sum", x),
                 "segment_reduce: there are no lengths and no offsets; expected one of them");
  EXPECT_REFUSED(SegmentReduce::Make(x, n, nullopt, "sum", 1, x),
                 "segment_reduce: lengths has 1 dimensions; expected 2");
  EXPECT_REFUSED(SegmentReduce::Make(n, n, nullopt, "sum", n),
                 "segment_reduce: data has dtype int64; expected a floating-point one");
  EXPECT_REFUSED(SegmentReduce::Make(x, nullopt, n, "sum", x),
                 "segment_reduce: out has shape [3, 3]; expected [2, 3]");
  EXPECT_REFUSED(
      SegmentReduce::Make(x, n, nullopt, "or", x),
      R"(segment_reduce: reduce is "or"; expected "sum", "mean", "prod", "min" or "max")");
}

}  // namespace
}  // namespace infini::ops::testing
