// What the scatter operators do with bad arguments and bad indices.

#include <cstdint>
#include <string>

#include "support/fixture.h"
#include "support/scattering.h"

#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/put.h"
#include "base/scatter.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ScatterRefusalTest);

PROPERTY_TEST(ScatterRefusalTest, ABadIndexIsSkippedOrLeavesOutUntouched, 150) {
  const Deterministic mode(!draw.OneIn(3));
  const Shape shape = draw.Of<Shape>({{5, 3}, {5, 260}, {300, 8}, {2000, 1}});
  const std::size_t axis = shape[1] == 1 ? 0 : draw.Below(2);
  const std::size_t size = shape[axis];
  const Merging merging{draw.Of({Merge::kReplace, Merge::kAdd, Merge::kMean})};
  const bool in_place = draw.OneIn(2);
  Array input = draw.Input(draw.Of({kFloat32, kFloat16, kInt64}), shape, in_place);
  Shape from = shape;
  from[axis] = draw.Of<std::size_t>({2, size, size < 10 ? 100 : size + 1});
  Shape stored = from;
  if (draw.OneIn(2)) stored[1 - axis] = 1;
  Array index = Empty(draw.Of({kInt32, kInt64}), stored);
  FillIndex(draw, AnySpread(draw), index, size);
  const Real bad = draw.Of<Real>({-1, static_cast<Real>(size), Lowest(index.dtype()),
                                  Highest(index.dtype()), index.dtype() == kInt64 ? 0x1p32L : -2});
  index.Set({draw.Below(stored[0]), draw.Below(stored[1])}, Encode(bad, index.dtype()));
  index.Upload();
  const Array src = Make(input.dtype(), {}, {3});
  FillExact(draw, merging.merge, input, 1);
  Array other = draw.Output(input.dtype(), shape);
  Array& out = in_place ? input : other;
  const Tensor all = index.tensor().Expand(from);
  const bool by_value = draw.OneIn(3);
  const std::string message = BadData([&] {
    if (merging.merge != Merge::kReplace) {
      RunPlanned<ScatterReduce>(device(), input, all, src.tensor().Expand(from), axis,
                                ReduceName(merging.merge), true, out);
    } else if (by_value) {
      RunPlanned<Scatter>(device(), input, all, 3, axis, out);
    } else {
      RunPlanned<Scatter>(device(), input, all, src.tensor().Expand(from), axis, out);
    }
  });
  EXPECT_EQ(message, (merging.merge == Merge::kReplace ? "scatter" : "scatter_reduce") +
                         (": index " + std::to_string(static_cast<std::int64_t>(bad))) +
                         " is out of range for size " + std::to_string(size));
  if (!device().IsHost()) ModelScatter(input, index, from, src, axis, merging, out);
  EXPECT_TRUE(out.Matches(merging.nans()));
}

DEVICE_TEST(ScatterRefusalTest, OnlyPutWrapsANegativeIndex) {
  Array x = Make(kFloat32, {3}, {1, 2, 3});
  const Array index = Make(kInt64, {1}, {-3});
  const Array source = Make(kFloat32, {1}, {7});
  EXPECT_EQ(BadData([&] { IndexAdd::Call(x, index, source, 0, x); }),
            "index_add: index -3 is out of range for size 3");
  EXPECT_EQ(BadData([&] { IndexCopy::Call(x, index, source, 0, x); }),
            "index_copy: index -3 is out of range for size 3");
  EXPECT_EQ(BadData([&] { Put::Call(x, Make(kInt64, {1}, {-4}), source, true, x); }),
            "put: index -4 is out of range for size 3");
  Put::Call(x, index, source, false, x);
  EXPECT_TRUE(x.Holds({7, 2, 3}));
}

DEVICE_TEST(ScatterRefusalTest, IndicesAreCheckedThoughNothingIsWritten) {
  const Array index = Make(kInt64, {1}, {2});
  const Array one = Make(kFloat32, {1}, {1});
  const Array none = Empty(kFloat32, {0});
  const Array flat = Empty(kFloat32, {2, 0});
  EXPECT_EQ(BadData([&] { ScatterAdd::Call(none, index, one, 0, none); }),
            "scatter_add: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { Scatter::Call(none, index, 1, 0, none); }),
            "scatter: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { Put::Call(none, index, one, false, none); }),
            "put: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { IndexCopy::Call(flat, index, Empty(kFloat32, {1, 0}), 0, flat); }),
            "index_copy: index 2 is out of range for size 2");
}

DEVICE_TEST(ScatterRefusalTest, AnEmptyIndexOfAnyDtypeAndRankLeavesACopy) {
  const Array input = Make(kFloat32, {2}, {1, 2});
  Array out = Empty(kFloat32, {2});
  ScatterAdd::Call(input, Empty(kUInt8, {2, 0}), input, 0, out);
  EXPECT_TRUE(out.Holds({1, 2}));
}

DEVICE_TEST(ScatterRefusalTest, RefusesBadArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor index = Like(kInt64, {2, 3});
  const Tensor vector = Like(kInt32, {2});
  const Tensor mask = Like(kBool, {2, 3});
  EXPECT_REFUSED(Scatter::Make(x, x, x, 0, x),
                 "scatter: index has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(Scatter::Make(x, vector, 1, 0, x),
                 "scatter: index has 1 dimensions; expected 2, as input has");
  EXPECT_REFUSED(Scatter::Make(x, index, x, 2, x), "scatter: dim is 2; expected -2 to 1");
  EXPECT_REFUSED(Scatter::Make(x, index, x, 0, "sum", x),
                 R"(scatter: reduce is "sum"; expected "add" or "multiply")");
  EXPECT_REFUSED(
      ScatterAdd::Make(x, Like(kInt64, {3, 3}), Like(kFloat32, {3, 3}), 1, x),
      "scatter_add: index has size 3 in dimension 0; expected at most 2, the size of input");
  EXPECT_REFUSED(
      ScatterAdd::Make(x, index, Like(kFloat32, {2, 2}), 1, x),
      "scatter_add: index has size 3 in dimension 1; expected at most 2, the size of src");
  EXPECT_REFUSED(ScatterAdd::Make(x, index, index, 1, x),
                 "scatter_add: src has dtype int64; expected float32");
  EXPECT_REFUSED(
      ScatterReduce::Make(x, index, x, 0, "add", true, x),
      R"(scatter_reduce: reduce is "add"; expected "sum", "prod", "mean", "amin" or "amax")");
  EXPECT_REFUSED(ScatterReduce::Make(mask, index, mask, 0, "mean", true, mask),
                 "scatter_reduce: input has dtype bool; expected numbers for a mean");
  EXPECT_REFUSED(IndexAdd::Make(x, index, x, 0, x),
                 "index_add: index has shape [2, 3]; expected at most one dimension");
  EXPECT_REFUSED(
      IndexCopy::Make(x, vector, x, 1, x),
      "index_copy: source has shape [2, 3]; expected [2, 2]: a slice of input for each index");
  EXPECT_REFUSED(IndexCopy::Make(x, vector, x, 0, Like(kFloat32, {3, 2})),
                 "index_copy: out has shape [3, 2]; expected [2, 3]");
  EXPECT_REFUSED(Put::Make(x, vector, x, false, x),
                 "put: source has 6 elements; expected 2, as index has");
}

DEVICE_TEST(ScatterRefusalTest, RefusesOverlapsOverflowsAndAnotherReduction) {
  Array x = Make(kInt8, {2}, {1, 2});
  const Array index = Make(kInt64, {2}, {0, 1});
  const Array src = Make(kInt8, {2}, {3, 4});
  EXPECT_REFUSED(ScatterAdd::Call(x, index, x, 0, x),
                 "scatter_add: out overlaps src; expected separate memory");
  EXPECT_REFUSED(Scatter::Call(x, index, 300, 0, x), "scatter: value 300 overflows int8");
  EXPECT_REFUSED(IndexAdd::Call(x, index, src, 0, 300, x), "index_add: value 300 overflows int8");
  const auto plan = ScatterReduce::Make(x, index, src, 0, "sum", true, x);
  EXPECT_REFUSED(
      (*plan)(x, index, src, 0, "amax", true, x),
      R"(scatter_reduce: reduce is "amax"; expected "sum", which the plan was made for)");
  EXPECT_TRUE(x.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
