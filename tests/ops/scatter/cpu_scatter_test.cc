// The sizes at which the CPU's scatter changes its method, or shares its work among threads.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "support/fixture.h"
#include "support/scattering.h"

#include "base/put.h"
#include "base/scatter.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using enum Spread;

using CpuScatterTest = DeviceTest;
INSTANTIATE_TEST_SUITE_P(, CpuScatterTest, ::testing::Values("cpu"),
                         [](const auto& test) { return test.param; });

struct Trial {
  DataType dtype;
  Merge merge;
  Spread spread;
  bool in_place;
};

// Scatters `count` positions along dimension 1 of three. With `as_rows`, an index stands for all of
// the last dimension. With `is_transposed`, the source is contiguous along dimension 1.
void Check(const Shape& shape, std::size_t count, bool as_rows, const std::vector<Trial>& trials,
           bool is_transposed = false) {
  const Threads threads(Threads::Count() == 1 ? 1 : 7);
  Draw draw({}, count);
  for (const auto& [dtype, merge, spread, in_place] : trials) {
    Array input({}, dtype, shape);
    Array other({}, dtype, shape, Shifted(1));
    const auto rows = static_cast<std::ptrdiff_t>(count);
    Array src({}, dtype, {shape[0], count, shape[2]},
              is_transposed ? Placement{{rows * static_cast<std::ptrdiff_t>(shape[2]), 1, rows}}
                            : Placement{});
    Array index({}, draw.Of({kInt32, kInt64}), {shape[0], count, as_rows ? 1 : shape[2]});
    FillExact(draw, merge, input, 1);
    FillExact(draw, merge, src, count);
    FillIndex(draw, spread, index, shape[1]);
    EXPECT_TRUE(ScattersExactly(input, index, src, {merge, merge != Merge::kMax},
                                in_place ? input : other));
  }
}

TEST_P(CpuScatterTest, PrivateTablesOfALongSegmentAreMergedInOrder) {
  Check({1, 1500, 1}, 200000, false, {{kInt8, Merge::kReplace, kZipf, false}});
  Check({2, 1500, 1}, 25000, false,
        {{kFloat32, Merge::kMean, kSorted, true}, {kFloat16, Merge::kMax, kZipf, false}});
  Check({1, 30, 19}, 3000, false, {{kInt32, Merge::kMean, kUniform, false}});
}

TEST_P(CpuScatterTest, ABadIndexInAnyChunkLeavesOutUntouched) {
  constexpr std::size_t kCount = 50000;
  const Array input({}, kFloat32, {5}, {1, 2, 3, 4, 5}, {});
  const Array out({}, kFloat32, {5});
  const Array one({}, kFloat32, {}, {1}, {});
  for (const DataType dtype : {kInt32, kInt64}) {
    for (const Real bad : {Real{5}, Real{-6}, Lowest(dtype), Highest(dtype), Real{0x1p32}}) {
      if (bad > Highest(dtype)) continue;
      std::vector<Real> values(kCount, -5);
      values[kCount - 3] = bad;
      EXPECT_REFUSED(Put::Call(input, Array({}, dtype, {kCount}, values, {}),
                               one.tensor().Expand({kCount}), true, out),
                     "put: index " + std::to_string(static_cast<std::int64_t>(bad)) +
                         " is out of range for size 5");
      EXPECT_TRUE(out.Matches());
    }
  }
}

TEST_P(CpuScatterTest, DirectWritesGoAlongSegmentsOrAcrossThem) {
  Check({1, 40, 131}, 300, false, {{kFloat64, Merge::kAdd, kZipf, false}});
  const std::vector<Trial> trials{{kFloat32, Merge::kReplace, kZipf, false},
                                  {kInt16, Merge::kAdd, kUniform, true}};
  Check({3, 600, 3}, 700, false, trials);  // Interleaved segments take turns.
  Check({40, 300, 1}, 333, false, trials);
  Check({600, 5, 1}, 3, false, trials);
  Check({2, 20, 600}, 30, false, trials);
  Check({30, 9, 11}, 12, true, trials);
}

TEST_P(CpuScatterTest, BucketsMayBeEmptyOrCrowded) {
  Check({1, 40000, 1}, 170000, false,
        {{kInt16, Merge::kReplace, kZipf, true}, {kFloat32, Merge::kMean, kZipf, false}});
  Check({1, 40000, 1}, 70000, false, {{kBFloat16, Merge::kAdd, kSingle, true}});
  Check({1, 2100, 19}, 2000, false, {{kInt64, Merge::kAdd, kUniform, false}});
  Check({1, 12000, 3}, 15000, true, {{kFloat64, Merge::kMin, kZipf, false}});
}

TEST_P(CpuScatterTest, LongRunsAreReducedInChunks) {
  Check({2, 50, 40}, 700, true,
        {{kFloat32, Merge::kMean, kZipf, false},
         {kFloat16, Merge::kAdd, kSingle, true},
         {kInt64, Merge::kReplace, kZipf, false}});
  Check({1, 3, 1100}, 150, true, {{kFloat64, Merge::kAdd, kSorted, false}});
  Check({1, 60000, 1}, 3000, false, {{kFloat16, Merge::kAdd, kZipf, true}});
}

TEST_P(CpuScatterTest, StoresOfShortRowsInvertTheirIndex) {
  const std::vector<Trial> trials{{kUInt8, Merge::kReplace, kZipf, true},
                                  {kFloat64, Merge::kReplace, kUniform, false}};
  Check({1, 9000, 3}, 8000, true, trials);
  Check({3, 300, 13}, 700, true, trials);
}

TEST_P(CpuScatterTest, AStridedSourceOfWideRowsIsPacked) {
  Check({2, 50, 70}, 300, true,
        {{kBFloat16, Merge::kAdd, kZipf, false},
         {kInt16, Merge::kMax, kUniform, true},
         {kFloat32, Merge::kMean, kSorted, false}},
        /*is_transposed=*/true);
  Check({1, 600, 70}, 300, true, {{kFloat32, Merge::kAdd, kZipf, false}}, /*is_transposed=*/true);
}

TEST_P(CpuScatterTest, TinySegmentsAreGroupedAlongALongerAxis) {
  Check({400, 3, 3}, 4, false,
        {{kBFloat16, Merge::kAdd, kUniform, false}, {kFloat64, Merge::kMin, kZipf, true}});
}

TEST_P(CpuScatterTest, CrowdedRowsMayBeReadDownTheColumnsOfTheSource) {
  for (const auto& [dtype, rows] : {std::pair(kFloat32, 20U), std::pair(kInt64, 130U)}) {
    constexpr std::size_t kCount = 300;
    Draw draw({}, rows);
    Array input({}, dtype, {rows, 4});
    Array out({}, dtype, {rows, 4});
    Array src({}, dtype, {rows, kCount}, Placement{{1, rows}});
    Array index({}, kInt64, {1, kCount});
    FillExact(draw, Merge::kAdd, input, 1);
    FillExact(draw, Merge::kAdd, src, kCount);
    FillIndex(draw, kUniform, index, 4);
    EXPECT_TRUE(ScattersExactly(input, index, src, {Merge::kAdd}, out));
  }
}

TEST_P(CpuScatterTest, SmallSparseSumsOfFloat32AreTakenInFloat64IfCrowded) {
  const std::vector<Trial> trials{{kFloat32, Merge::kAdd, kZipf, true},
                                  {kFloat32, Merge::kAdd, kUniform, false}};
  Check({1, 60000, 1}, 3000, false, trials);
  Check({2, 400, 3}, 300, false, trials);

  // In float32, each of these terms would be lost.
  constexpr std::size_t kCount = 300;
  std::vector<Real> values(kCount, 0x1p24);
  Array out({}, kFloat32, {kCount}, values, {});
  const Array last({}, kInt32, {kCount}, std::vector<Real>(kCount, -1), {});
  Put::Call(out, last, Array({}, kFloat32, {kCount}, std::vector<Real>(kCount, 0.5), {}), true,
            out);
  values.back() += kCount / 2.0;
  EXPECT_TRUE(out.Holds(values));
  const Array first({}, kInt64, {kCount}, std::vector<Real>(kCount, 0), {});
  ScatterAdd::Call(out, first, Array({}, kFloat32, {kCount}, std::vector<Real>(kCount, 0.5), {}), 0,
                   out);
  values.front() += kCount / 2.0;
  EXPECT_TRUE(out.Holds(values));
}

}  // namespace
}  // namespace infini::ops::testing
