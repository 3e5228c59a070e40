// Sorting on both sides of each switch between the methods of src/gpu/sort.

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "support/fixture.h"
#include "support/sort_check.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(GpuSortMethodsTest);

PROPERTY_TEST(GpuSortMethodsTest, SortsRowsOfEachLength, 40) {
  DrawnRows drawn(draw, {8, 16, 64, 256, 512, 1024, 2048, 4096, 8192, 15360});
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

DEVICE_TEST(GpuSortMethodsTest, EachSortServesEachWidth) {
  for (const DataType dtype : kOneOfEachWidth) {
    const Array input = Patterned(Pattern::kRandom, device(), dtype, {3, 300});
    EXPECT_TRUE(SortCheck(input, 1).Sort(true));
    for (const std::int64_t limit : {1000, 20000, 1 << 30}) {
      const LowOffsetLimit low(limit);
      Array keys = Patterned(Pattern::kNarrow, device(), dtype, {8200});
      Array values = Patterned(Pattern::kRandom, device(), kInt16, {8200});
      EXPECT_TRUE(SortCheck(keys, 0).SortInPlace(keys, values, false));
    }
  }
}

DEVICE_TEST(GpuSortMethodsTest, SortsTheLongestRowThatIsMergedAndTheNext) {
  for (const auto& [dtype, longest] : {std::pair{kBFloat16, 16384U}, {kFloat32, 65536U}}) {
    const Array ties = Patterned(Pattern::kZerosAndNans, device(), dtype, {longest});
    EXPECT_TRUE(SortCheck(ties, 0).Sort(true));
    const Array next = Patterned(Pattern::kNarrow, device(), dtype, {longest + 1});
    EXPECT_TRUE(SortCheck(next, 0, kInt32).Sort(false));
  }
}

DEVICE_TEST(GpuSortMethodsTest, MergesTilesThatHoldTheFirstAndTheLastKey) {
  std::vector<Real> ends(3 * 8195);
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = i * i % 7 < 2 ? 0 : 65535;
  const Array input = Make(kUInt16, {3, 8195}, ends);
  EXPECT_TRUE(SortCheck(input, 1).Sort(false));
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
    SortCheck check(keys, 1);
    EXPECT_TRUE(check.Argsort(true));
    EXPECT_TRUE(check.SortInPlace(keys, values, false));
  }
}

}  // namespace
}  // namespace infini::ops::testing
