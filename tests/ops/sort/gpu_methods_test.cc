// Sorting and selection on both sides of each switch between the methods of src/gpu/sort.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "support/fixture.h"
#include "support/patterns.h"
#include "support/ranking.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(GpuSortMethodsTest);

constexpr std::array kOneOfEachWidth{kUInt8, kBFloat16, kFloat32, kInt64};

// A few rows or columns of about one of `lengths`, of any dtype, pattern and layout.
struct Drawn {
  Drawn(Draw& draw, std::initializer_list<std::size_t> lengths)
      : length(draw.Of(lengths) + draw.Below(3) - 1),
        dim(draw.OneIn(3) ? 0 : 1),
        input(draw.Keys(draw.Type(),
                        ShapeOf(1 + draw.Below(std::clamp<std::size_t>(12000 / length, 2, 20))),
                        true)),
        check(input, dim, draw.Of({kInt32, kInt64}), &draw) {}

  Shape ShapeOf(std::size_t rows) const {
    return dim == 0 ? Shape{length, rows} : Shape{rows, length};
  }

  std::size_t length;
  std::int64_t dim;
  Array input;
  RankingCheck check;
};

PROPERTY_TEST(GpuSortMethodsTest, SortsRowsOfEachLength, 40) {
  Drawn drawn(draw, {8, 16, 64, 256, 512, 1024, 2048, 4096, 8192, 15360});
  // This offset limit rules out the merge sort, but leaves Onesweep its 32-bit counts.
  std::optional<LowOffsetLimit> limit;
  if (draw.OneIn(2)) limit.emplace(2 * drawn.length);
  if (draw.OneIn(4)) {
    Array values = draw.Input(draw.Type(), drawn.input.shape(), true);
    EXPECT_TRUE(drawn.check.SortInPlace(drawn.input, values, draw.OneIn(2)));
  } else {
    EXPECT_TRUE(draw.OneIn(3) ? drawn.check.Argsort(draw.OneIn(2))
                              : drawn.check.Sort(draw.OneIn(2)));
  }
}

PROPERTY_TEST(GpuSortMethodsTest, TakesTheTopOfRowsOfEachLength, 40) {
  Drawn drawn(draw, {16, 256, 384, 768, 1024, 4096, 8192, 16384, 40000});
  const std::size_t k =
      draw.Of<std::size_t>({1, 8, 9, 50, 160, 600, 2048, 2049, drawn.length / 2, drawn.length});
  EXPECT_TRUE(drawn.check.Topk(std::min(k, drawn.length), draw.OneIn(2)));
}

PROPERTY_TEST(GpuSortMethodsTest, SelectsOneElementOfRowsOfEachLength, 40) {
  Drawn drawn(draw, {9, 256, 512, 2048, 8191, 16381, 32768});
  EXPECT_TRUE(
      drawn.check.Kthvalue(draw.Of({std::size_t{1}, 1 + draw.Below(drawn.length), drawn.length})));
  EXPECT_TRUE(draw.OneIn(2) ? drawn.check.Median() : drawn.check.Mode());
}

DEVICE_TEST(GpuSortMethodsTest, EachSortServesEachWidth) {
  for (const DataType dtype : kOneOfEachWidth) {
    const Array input = Patterned(Pattern::kRandom, device(), dtype, {3, 300});
    EXPECT_TRUE(RankingCheck(input, 1).Sort(true));
    for (const std::int64_t limit : {1000, 20000, 1 << 30}) {
      const LowOffsetLimit low(limit);
      Array keys = Patterned(Pattern::kNarrow, device(), dtype, {8200});
      Array values = Patterned(Pattern::kRandom, device(), kInt16, {8200});
      EXPECT_TRUE(RankingCheck(keys, 0).SortInPlace(keys, values, false));
    }
  }
}

DEVICE_TEST(GpuSortMethodsTest, SortsTheLongestRowThatIsMergedAndTheNext) {
  for (const auto& [dtype, longest] : {std::pair{kBFloat16, 16384U}, {kFloat32, 65536U}}) {
    const Array ties = Patterned(Pattern::kZerosAndNans, device(), dtype, {longest});
    EXPECT_TRUE(RankingCheck(ties, 0).Sort(true));
    const Array next = Patterned(Pattern::kNarrow, device(), dtype, {longest + 1});
    EXPECT_TRUE(RankingCheck(next, 0, kInt32).Sort(false));
  }
}

DEVICE_TEST(GpuSortMethodsTest, MergesTilesThatHoldTheFirstAndTheLastKey) {
  std::vector<Real> ends(3 * 8195);
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = i * i % 7 < 2 ? 0 : 65535;
  const Array input = Make(kUInt16, {3, 8195}, ends);
  EXPECT_TRUE(RankingCheck(input, 1).Sort(false));
}

DEVICE_TEST(GpuSortMethodsTest, TakesTheTopOfColumnsInEachWay) {
  // The three ways: a block sort of several columns, strided reads, and a transposed copy.
  const Array few = Patterned(Pattern::kMixed, device(), kFloat32, {400, 5});
  for (const std::size_t k : {40, 41}) EXPECT_TRUE(RankingCheck(few, 0).Topk(k, true));
  const Array many = Patterned(Pattern::kRandom, device(), kFloat32, {385, 129});
  EXPECT_TRUE(RankingCheck(many, 0).Topk(9, true));
  const Array tall = Patterned(Pattern::kNarrow, device(), kInt16, {4097, 2});
  EXPECT_TRUE(RankingCheck(tall, 0).Topk(2049, false));

  // The limit cuts each matrix into slabs, of which the last repeats some columns.
  const LowOffsetLimit low(40 * 385);
  const Array batch = Patterned(Pattern::kRandom, device(), kInt16, {3, 385, 46});
  EXPECT_TRUE(RankingCheck(batch, 1).Topk(9, false));
}

DEVICE_TEST(GpuSortMethodsTest, OnesweepRestoresTheHighWordsThatKeysShare) {
  for (const Real spread : {0x1p20L, 0x1p32L, 0x1p33L}) {
    constexpr std::size_t kLength = 4100;
    const LowOffsetLimit no_merging(4 * kLength);
    std::vector<Real> ids(2 * kLength);
    for (std::size_t i = 0; i < ids.size(); ++i)
      ids[i] = (i < kLength ? -0x1p40L : 0x5p40L) + std::fmod(i * 2654435761.0L, spread);
    Array keys = Make(kInt64, {2, kLength}, ids);
    Array values = Make(kInt64, {2, kLength}, ids);
    RankingCheck check(keys, 1);
    EXPECT_TRUE(check.Argsort(true));
    EXPECT_TRUE(check.SortInPlace(keys, values, false));
  }
}

DEVICE_TEST(GpuSortMethodsTest, EachSelectionServesEachWidth) {
  for (const DataType dtype : kOneOfEachWidth) {
    const Array matrix = Patterned(Pattern::kRandom, device(), dtype, {4100, 5});
    EXPECT_TRUE(RankingCheck(matrix, 0).Topk(9, true));
    EXPECT_TRUE(RankingCheck(matrix, 0).Median());
    const Array row = Patterned(Pattern::kRandom, device(), dtype, {33000});
    RankingCheck check(row, 0, dtype == kFloat32 ? kInt32 : kInt64);
    EXPECT_TRUE(check.Topk(20, false));
    EXPECT_TRUE(check.Topk(2049, false));
    EXPECT_TRUE(check.Kthvalue(12345));
    EXPECT_TRUE(check.Mode());
  }
}

// In each row the winner is a run of another length, among enough values to overflow a small table.
DEVICE_TEST(GpuSortMethodsTest, FindsTheModeAmongManyValues) {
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
    EXPECT_TRUE(RankingCheck(dense, 1).Mode());
    EXPECT_TRUE(RankingCheck(stepped, 1).Mode());
    const SmallCalls whole_tables;
    EXPECT_TRUE(RankingCheck(dense, 1).Mode());
  }
}

DEVICE_TEST(GpuSortMethodsTest, HierarchicalTopkOfSeveralLevelsSettlesTies) {
  for (const Pattern pattern : {Pattern::kRandom, Pattern::kFewValued}) {
    const Array input =
        Patterned(pattern, device(), kFloat64, {200000}, {.strides = {}, .shift = 1});
    EXPECT_TRUE(RankingCheck(input, 0).Topk(3, true));
  }
}

}  // namespace
}  // namespace infini::ops::testing
