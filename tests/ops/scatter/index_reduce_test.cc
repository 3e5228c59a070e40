#include "base/index_reduce.h"

#include <cstdint>
#include <string>

#include "support/fixture.h"
#include "support/scattering.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(IndexReduceTest);

PROPERTY_TEST(IndexReduceTest, MatchesANaiveLoop, 100) {
  const Merging merging{draw.Of({Merge::kMultiply, Merge::kMean, Merge::kMin, Merge::kMax}),
                        draw.OneIn(2)};
  const DataType dtype = draw.Type();
  Shape shape = draw.SmallShape();
  if (shape.empty() || (dtype == kBool && merging.merge == Merge::kMean)) return;
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  const std::size_t count = shape[axis];
  Array source = draw.Output(dtype, shape);
  shape[axis] = 1 + draw.Below(count + 2);
  Array input = draw.Output(dtype, shape);
  for (Array* array : {&input, &source}) FillExact(draw, merging.merge, *array, count + 1);
  const Array index = draw.Index({count}, 0, static_cast<std::int64_t>(shape[axis]));
  Array out = draw.Output(dtype, shape);
  RunPlanned<IndexReduce>(device(), input, index, source, dim,
                          std::string(ReduceName(merging.merge)), merging.include_self, out);
  ModelSlices(input, index, source, axis, merging, out);
  EXPECT_TRUE(out.Matches(merging.nans()));
}

DEVICE_TEST(IndexReduceTest, RefusesASumAndReportsABadIndex) {
  Array x = Make(kInt32, {2}, {1, 2});
  const Array index = Make(kInt64, {1}, {-1});
  const Array source = Make(kInt32, {1}, {5});
  EXPECT_REFUSED(IndexReduce::Make(x, index, source, 0, "sum", x),
                 R"(index_reduce: reduce is "sum"; expected "prod", "mean", "amin" or "amax")");
  EXPECT_EQ(BadData([&] { IndexReduce::Call(x, index, source, 0, "amax", x); }),
            "index_reduce: index -1 is out of range for size 2");
  EXPECT_TRUE(x.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
