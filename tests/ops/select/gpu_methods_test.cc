// Selection on both sides of each switch between the methods of src/gpu/select.

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/fixture.h"
#include "support/sort_check.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(GpuSelectMethodsTest);

PROPERTY_TEST(GpuSelectMethodsTest, TakesTheTopOfRowsOfEachLength, 40) {
  DrawnRows drawn(draw, {16, 256, 384, 768, 1024, 4096, 8192, 16384, 40000});
  const std::size_t k =
      draw.Of<std::size_t>({1, 8, 9, 50, 160, 600, 2048, 2049, drawn.length / 2, drawn.length});
  EXPECT_TRUE(drawn.check.Topk(std::min(k, drawn.length), draw.OneIn(2)));
}

PROPERTY_TEST(GpuSelectMethodsTest, SelectsOneElementOfRowsOfEachLength, 40) {
  DrawnRows drawn(draw, {9, 256, 512, 2048, 8191, 16381, 32768});
  EXPECT_TRUE(
      drawn.check.Kthvalue(draw.Of({std::size_t{1}, 1 + draw.Below(drawn.length), drawn.length})));
  EXPECT_TRUE(draw.OneIn(2) ? drawn.check.Median() : drawn.check.Mode());
}

DEVICE_TEST(GpuSelectMethodsTest, TakesTheTopOfColumnsInEachWay) {
  // The three ways: a block sort of several columns, strided reads, and a transposed copy.
  const Array few = Patterned(Pattern::kMixed, device(), kFloat32, {400, 5});
  for (const std::size_t k : {40, 41}) EXPECT_TRUE(SortCheck(few, 0).Topk(k, true));
  const Array many = Patterned(Pattern::kRandom, device(), kFloat32, {385, 129});
  EXPECT_TRUE(SortCheck(many, 0).Topk(9, true));
  const Array tall = Patterned(Pattern::kNarrow, device(), kInt16, {4097, 2});
  EXPECT_TRUE(SortCheck(tall, 0).Topk(2049, false));

  // The limit cuts each matrix into slabs, of which the last repeats some columns.
  const LowOffsetLimit low(40 * 385);
  const Array batch = Patterned(Pattern::kRandom, device(), kInt16, {3, 385, 46});
  EXPECT_TRUE(SortCheck(batch, 1).Topk(9, false));
}

DEVICE_TEST(GpuSelectMethodsTest, ASmallCallSelectsFromColumnsInPlace) {
  const SmallCalls shortcuts;
  for (const std::size_t length : {32, 65, 300}) {
    for (const DataType dtype : {kFloat16, kFloat64}) {
      const Array matrix = Patterned(Pattern::kMixed, device(), dtype, {length, 3});
      EXPECT_TRUE(SortCheck(matrix, 0).Kthvalue(length / 3));
      EXPECT_TRUE(SortCheck(matrix, 0).Median());
    }
  }
}

DEVICE_TEST(GpuSelectMethodsTest, EachSelectionServesEachWidth) {
  for (const DataType dtype : kOneOfEachWidth) {
    const Array matrix = Patterned(Pattern::kRandom, device(), dtype, {4100, 5});
    EXPECT_TRUE(SortCheck(matrix, 0).Topk(9, true));
    EXPECT_TRUE(SortCheck(matrix, 0).Median());
    const Array row = Patterned(Pattern::kRandom, device(), dtype, {33000});
    SortCheck check(row, 0, dtype == kFloat32 ? kInt32 : kInt64);
    EXPECT_TRUE(check.Topk(20, false));
    EXPECT_TRUE(check.Topk(2049, false));
    EXPECT_TRUE(check.Kthvalue(12345));
    EXPECT_TRUE(check.Mode());
  }
}

// In each row the winner is a run of another length, among enough values to overflow a small table.
DEVICE_TEST(GpuSelectMethodsTest, FindsTheModeAmongManyValues) {
  constexpr std::size_t kLength = 13001;
  std::vector<Real> values(3 * kLength);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i * 7919 % kLength;
  const auto plant = [&](std::size_t first, std::size_t count, Real value) {
    for (std::size_t i = 0; i < count; ++i) values[first + 3 * i] = value;
  };
  for (std::size_t row = 0; row < 3; ++row) {
    const std::size_t count = 3 + 31 * row;
    plant(row * kLength, count, row == 0 ? -9 : 20000);
    plant(row * kLength + 1, count - row % 2, row == 2 ? 30000 : -5);
    plant(row * kLength + 2, 200, NAN);
  }
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const Array dense = Make(dtype, {3, kLength}, values);
    const Array stepped = Make(dtype, {3, kLength}, values, {.strides = {2 * kLength, 2}});
    EXPECT_TRUE(SortCheck(dense, 1).Mode());
    EXPECT_TRUE(SortCheck(stepped, 1).Mode());
    const SmallCalls whole_tables;
    EXPECT_TRUE(SortCheck(dense, 1).Mode());
  }
}

// Evenly spread keys take a bucket sort, with or without some ties, and crowded ones a radix sort.
DEVICE_TEST(GpuSelectMethodsTest, HierarchicalTopkSortsSpreadAndCrowdedKeys) {
  for (const auto& [length, k] : {std::pair<std::size_t, std::size_t>{2000, 300}, {16384, 200}}) {
    for (const auto& [dtype, distinct] : {std::pair<DataType, std::size_t>{kFloat32, 1 << 14},
                                          {kFloat64, 1999},
                                          {kInt16, 1999},
                                          {kFloat32, 23}}) {
      std::vector<Real> values(2 * length);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = 1 + i * 7919 % distinct * 13;
      const Array rows = Make(dtype, {2, length}, values);
      EXPECT_TRUE(SortCheck(rows, 1).Topk(k, dtype != kFloat64));
    }
  }
}

// The shortest row that has groups needs the longest lists.
DEVICE_TEST(GpuSelectMethodsTest, HierarchicalTopkOfTheMostAndWidestKeysFitsSharedMemory) {
  const Array row = Patterned(Pattern::kRandom, device(), kFloat64, {49152});
  EXPECT_TRUE(SortCheck(row, 0).Topk(2048, true));
}

DEVICE_TEST(GpuSelectMethodsTest, HierarchicalTopkOfSeveralLevelsSettlesTies) {
  for (const Pattern pattern : {Pattern::kRandom, Pattern::kFewValued}) {
    const Array input = Patterned(pattern, device(), kFloat64, {200000}, Shifted(1));
    EXPECT_TRUE(SortCheck(input, 0).Topk(3, true));
  }
}

}  // namespace
}  // namespace infini::ops::testing
