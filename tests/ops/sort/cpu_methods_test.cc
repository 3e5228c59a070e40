// Sorting and selection on the CPU, at sizes on both sides of each switch between its methods.

#include <algorithm>
#include <initializer_list>

#include "cpu/select/sample.h"
#include "support/fixture.h"
#include "support/sort_check.h"

#include "base/sort.h"
#include "base/zero.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

using CpuSortSelectTest = DeviceTest;
INSTANTIATE_TEST_SUITE_P(, CpuSortSelectTest, ::testing::Values("cpu"),
                         [](const auto& test) { return test.param; });

void CheckAll(SortCheck& check, Draw& draw) {
  const std::size_t length = check.length();
  const bool descending = draw.OneIn(2);
  EXPECT_TRUE(check.Sort(descending));
  for (const std::size_t most : {std::size_t{40}, length / 20 + 1, length})
    EXPECT_TRUE(check.Topk(1 + draw.Below(std::min(most, length)), descending));
  EXPECT_TRUE(check.Kthvalue(draw.Of<std::size_t>({1, length, 1 + draw.Below(length)})));
  EXPECT_TRUE(check.Median());
  EXPECT_TRUE(check.Mode());
}

// Draws the dtype, the pattern, the layouts, and whether the rows lie along dimension 0 or 1.
void CheckShape(Draw& draw, std::size_t rows, std::size_t length) {
  const std::int64_t dim = draw.OneIn(3) ? 0 : 1;
  const Shape shape = dim == 0 ? Shape{length, rows} : Shape{rows, length};
  const DataType dtype = draw.OneIn(2) ? draw.Of({kFloat32, kFloat64, kInt64}) : draw.Type();
  const bool ends_in_place = draw.OneIn(4);
  Array input = draw.Keys(dtype, shape, ends_in_place);
  SortCheck check(input, dim, draw.Of({kInt32, kInt64}), &draw);
  CheckAll(check, draw);
  if (!ends_in_place) return;
  Array values = draw.Input(kInt16, shape, true);
  EXPECT_TRUE(check.SortInPlace(input, values, false));
}

std::size_t Around(Draw& draw, std::initializer_list<std::size_t> sizes) {
  return draw.Of(sizes) - 1 + draw.Below(3);
}

PROPERTY_TEST(CpuSortSelectTest, ShortRows, 90) {
  const std::size_t length = Around(draw, {2, 5, 16, 33, 64, 96, 128, 256, 1024});
  CheckShape(draw, draw.Of<std::size_t>({1, 7, 8, 17, 20000 / length}), length);
}

PROPERTY_TEST(CpuSortSelectTest, RowsThatFitTheCache, 24) {
  const std::size_t length = Around(draw, {1500, 2048, 4096, 16384});
  CheckShape(draw, 1 + draw.Below(50000 / length), length);
}

PROPERTY_TEST(CpuSortSelectTest, LongRows, 8) {
  CheckShape(draw, 1 + draw.Below(3), Around(draw, {32768, 65536}));
}

DEVICE_TEST(CpuSortSelectTest, ALongRowInEveryPattern) {
  Draw draw(device(), 0);
  for (const Pattern pattern : kAllPatterns) {
    SCOPED_TRACE(NameOf(pattern));
    const Array input = Patterned(pattern, device(), kFloat64, {70001});
    SortCheck check(input, 0);
    CheckAll(check, draw);
  }
}

DEVICE_TEST(CpuSortSelectTest, BucketsTooLargeForTheCacheArePartitionedAgain) {
  for (const DataType dtype : {kInt32, kFloat64}) {
    const Array input = Patterned(Pattern::kClustered, device(), dtype, {2, 80000});
    EXPECT_TRUE(SortCheck(input, 1).Sort(false));
  }
}

DEVICE_TEST(CpuSortSelectTest, ManyColumnsAreTransposedInPanels) {
  for (const Shape& shape : {Shape{300, 70}, Shape{12000, 35}}) {
    const Array input = Patterned(Pattern::kRandom, device(), kFloat32, shape);
    SortCheck check(input, 0);
    EXPECT_TRUE(check.Sort(true));
    EXPECT_TRUE(check.Topk(32, true));
    EXPECT_TRUE(check.Topk(33, true));
  }
}

DEVICE_TEST(CpuSortSelectTest, TopkOnBothSidesOfTheLimitsOfK) {
  const Array input = Patterned(Pattern::kRandom, device(), kFloat32, {200000});
  SortCheck check(input, 0);
  for (const std::size_t k : {2048, 2049, 65536, 65537}) EXPECT_TRUE(check.Topk(k, true));
}

DEVICE_TEST(CpuSortSelectTest, ASampleThatMisleadsChangesNoResult) {
  // `Kthvalue` samples 1024 elements of such a row, and `Topk` 256 of a shorter one.
  for (const auto& [length, size] : {std::pair{40000, 1024}, std::pair{20000, 256}}) {
    for (const int sign : {-1, 0, 1}) {
      Array input = Patterned(Pattern::kRandom, device(), kFloat32, {std::size_t(length)});
      for (int i = 0; i < size; ++i) {
        const auto place = static_cast<std::size_t>(cpu::SamplePosition(i, length / size));
        input.Set({place}, Encode((sign != 0 ? sign : i % 2 * 2 - 1) * (10 + i), kFloat32));
      }
      input.Upload();
      SortCheck check(input, 0);
      EXPECT_TRUE(check.Median());
      EXPECT_TRUE(check.Topk(300, true));
    }
  }
}

DEVICE_TEST(CpuSortSelectTest, FindsAModeThatFollowsTheOverflowOfALaterThreadsTable) {
  // A hundred values, then more than a table holds, and only then the most frequent one.
  Array input = Empty(kInt32, {200000});
  input.Fill([](auto& at) { return at[0] < 170000 ? at[0] % 100 : at[0] < 195000 ? at[0] : 777; });
  EXPECT_TRUE(SortCheck(input, 0).Mode());
}

DEVICE_TEST(CpuSortSelectTest, APlanOutlivesAChangeOfTheThreadCount) {
  const Array input = Patterned(Pattern::kRandom, device(), kInt16, {3, 40000});
  Array values = Empty(kInt16, input.shape());
  const Array indices = Empty(kInt64, input.shape());
  std::vector<Real> sorted;
  ForEachPlace(input.shape(), [&](const Place& at) { sorted.push_back(input.Value(at)); });
  for (auto row = sorted.begin(); row != sorted.end(); row += 40000) std::sort(row, row + 40000);
  for (const auto& [planned, used] : {std::pair{1, 7}, {7, 1}, {7, 4}, {7, 7}}) {
    const Threads at_first(planned);
    const auto plan = Sort::Make(input, values, indices);
    const Threads threads(used);
    Zero::Call(values);
    (*plan)(input, values, indices);
    EXPECT_TRUE(values.Holds(sorted));
  }
}

}  // namespace
}  // namespace infini::ops::testing
