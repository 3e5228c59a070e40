// Shapes on both sides of each threshold between the GPU's scatter methods.

#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/fixture.h"
#include "support/scattering.h"

#include "base/index_add.h"
#include "base/put.h"
#include "base/scatter.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ScatterMethodsTest);

struct Sizes {
  std::size_t segments;
  std::size_t length;
  std::size_t dests;
  std::size_t slice;
};

void CheckScatter(Draw& draw, DataType dtype, Merge merge, const Sizes& sizes, Spread spread,
                  std::optional<bool> include_self = std::nullopt) {
  const Device device = TestedDevice();
  Array input(device, dtype, {sizes.segments, sizes.dests, sizes.slice});
  Array other(device, dtype, input.shape());
  Array src(device, dtype, {sizes.segments, sizes.length, sizes.slice});
  Array stored(device, draw.Of({kInt32, kInt64}), {sizes.segments, sizes.length, 1});
  FillExact(draw, merge, input, 1);
  FillExact(draw, merge, src, sizes.length);
  FillIndex(draw, spread, stored, sizes.dests);
  const Merging merging{merge, include_self.value_or(merge <= Merge::kAdd || draw.OneIn(2))};
  EXPECT_TRUE(ScattersExactly(input, stored, src, merging, draw.OneIn(2) ? input : other));
}

DEVICE_TEST(ScatterMethodsTest, EachMethodTakesEachKindOfElement) {
  Draw draw(device(), 0);
  // All-pairs; privatized in one block and in several; sort-reduce with dense and sparse indices.
  for (const Sizes& sizes : {Sizes{2, 9, 5, 1},
                             {2, 9, 100, 16},
                             {2, 9, 100, 35},
                             {3, 300, 37, 1},
                             {1, 2100, 9, 1},
                             {1, 17000, 3, 1},
                             {2, 140, 6, 16},
                             {1, 140, 6, 31},
                             {1, 140, 6, 33},
                             {1, 70, 5000, 1}}) {
    for (const DataType dtype :
         {kInt8, kUInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
      // Means, and products of floats, have kernels of their own.
      const Merge plain =
          draw.Of({IsFloatingPoint(dtype) ? Merge::kMax : Merge::kMultiply, Merge::kMin});
      CheckScatter(draw, dtype, plain, sizes, AnySpread(draw));
      if (sizes.length > 3000) continue;
      CheckScatter(draw, dtype, Merge::kMean, sizes, AnySpread(draw));
      if (!IsFloatingPoint(dtype)) continue;
      CheckScatter(draw, dtype, Merge::kMultiply, sizes, AnySpread(draw));
      CheckScatter(draw, dtype, Merge::kAdd, sizes, AnySpread(draw));
    }
  }
}

DEVICE_TEST(ScatterMethodsTest, StoresMoveRowsOfEachWidth) {
  Draw draw(device(), 0);
  for (const std::size_t bytes : {33, 34, 36, 40, 48, 257, 514, 516, 520, 528}) {
    CheckScatter(draw, kUInt8, Merge::kReplace, {1, 257, 2100, bytes}, Spread::kZipf);
    // This limit forces 64-bit offsets, but still lets 32 bits count the threads of whole rows.
    const LowOffsetLimit limit(16 * static_cast<std::int64_t>(bytes));
    CheckScatter(draw, kUInt8, Merge::kReplace, {1, 20, 30, bytes}, Spread::kZipf);
  }
}

DEVICE_TEST(ScatterMethodsTest, BothSidesOfEachSwitchMatchANaiveLoop) {
  Draw draw(device(), 0);
  // The longest segments of all-pairs.
  for (const std::size_t length : {64, 65})
    CheckScatter(draw, kFloat32, Merge::kAdd, {2, length, 2000, 8}, Spread::kZipf);
  for (const std::size_t length : {256, 257})
    CheckScatter(draw, kInt16, Merge::kReplace, {2, length, 3000, 1}, Spread::kZipf);
  for (const std::size_t more : {0, 1}) {
    // The most positions and the most destinations of multirow.
    CheckScatter(draw, kInt32, Merge::kReplace, {2, 4096 + more, 70, 1}, Spread::kZipf);
    CheckScatter(draw, kFloat32, Merge::kAdd, {2, 600, 4096 + more, 1}, Spread::kZipf);
    CheckScatter(draw, kFloat64, Merge::kAdd, {2, 2048 + more, 70, 1}, Spread::kSingle);
    // The most privatized bins, and the longest single segment that is tiled.
    CheckScatter(draw, kFloat32, Merge::kMax, {1, 600, 4096 + more, 1}, Spread::kUniform);
    for (const Merge merge : {Merge::kAdd, Merge::kMin})
      CheckScatter(draw, kFloat64, merge, {1, 600, 2048 + more, 1}, Spread::kZipf);
    CheckScatter(draw, kInt16, Merge::kReplace, {1, 16384 + more, 4100, 1}, Spread::kZipf);
    // The sparsest dense index, the most 16-bit sort keys, and the largest small table of winners.
    for (const Merge merge : {Merge::kReplace, Merge::kAdd})
      CheckScatter(draw, kFloat64, merge, {2, 260, 2087 + more, 4}, Spread::kZipf);
    CheckScatter(draw, kInt8, Merge::kMax, {1, 8200, 65535 + more, 1}, Spread::kZipf);
    CheckScatter(draw, kInt8, Merge::kReplace, {1, 300, (1 << 18) + more, 1}, Spread::kZipf);
  }
  // The privatized bins of several blocks keep the order of stores.
  CheckScatter(draw, kInt32, Merge::kReplace, {2, 4500, 512, 1}, Spread::kUniform);
  // Runs of one destination, in a table of winners.
  CheckScatter(draw, kInt32, Merge::kReplace, {1, 17000, 4100, 1}, Spread::kSorted);
  // A table of winners in the order of interleaved segments.
  const SmallCalls small_calls;
  Array columns = Empty(kInt32, {4200, 3}), src = Empty(kInt32, {600, 3});
  Array index = Empty(kInt64, src.shape());
  FillExact(draw, Merge::kReplace, columns, 1);
  FillExact(draw, Merge::kReplace, src, 1);
  FillIndex(draw, Spread::kZipf, index, 4200);
  RunPlanned<Scatter>(device(), columns, index, src, 0, columns);
  ModelScatter(columns, index, index.shape(), src, 0, {Merge::kReplace}, columns);
  EXPECT_TRUE(columns.Matches());
}

DEVICE_TEST(ScatterMethodsTest, SharedMemoryMethodsTakeEachKindOfElement) {
  Draw draw(device(), 0);
  // Multirow along rows and down columns, with a ragged last block; one tile, and several.
  for (const Sizes& sizes :
       {Sizes{45, 13, 9, 1}, {5, 70, 90, 7}, {1, 4097, 513, 1}, {1, 4300, 8200, 1}}) {
    for (const DataType dtype : {kInt8, kInt16, kFloat32, kFloat64})
      CheckScatter(draw, dtype, Merge::kReplace, sizes, AnySpread(draw));
    for (const DataType dtype :
         {kInt8, kUInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64})
      CheckScatter(draw, dtype, Merge::kAdd, sizes, AnySpread(draw));
    // With so few segments, atomics would take these sums if they included the input.
    for (const DataType dtype : {kInt32, kInt64})
      CheckScatter(draw, dtype, Merge::kAdd, sizes, AnySpread(draw), false);
  }
  if (IsEmulated(device())) return;
  for (const Merge merge : {Merge::kReplace, Merge::kAdd}) {
    for (const std::size_t segments : {63, 64})
      CheckScatter(draw, kFloat32, merge, {segments, 16385, 9000, 1}, Spread::kZipf);
  }
}

DEVICE_TEST(ScatterMethodsTest, ManyRowsAreSummedIntoASmallTable) {
  Draw draw(device(), 0);
  // Several copies of the table, the largest single one, and several blocks along a row.
  for (const Sizes& sizes : {Sizes{1, 2500, 5, 17}, {1, 13400, 832, 16}, {1, 200, 3, 301}}) {
    for (const DataType dtype : {kFloat16, kBFloat16, kFloat32})
      CheckScatter(draw, dtype, Merge::kAdd, sizes, AnySpread(draw));
  }
}

DEVICE_TEST(ScatterMethodsTest, SingleElementsAreSummedIntoALongLine) {
  Draw draw(device(), 0);
  for (const Spread spread : {Spread::kUniform, Spread::kZipf, Spread::kSingle}) {
    for (const DataType dtype : {kFloat16, kBFloat16, kFloat32})
      CheckScatter(draw, dtype, Merge::kAdd, {1, 17001, 9001, 1}, spread, draw.OneIn(2));
  }
  for (const Sizes& sizes : {Sizes{2, 16385, 4100, 1}, {1, 16385, 4100, 2}})
    CheckScatter(draw, kFloat32, Merge::kAdd, sizes, Spread::kRound);
  const SmallCalls small_calls;  // They do not look for a sorted index.
  for (const Spread spread : {Spread::kSorted, Spread::kSingle})
    CheckScatter(draw, kFloat32, Merge::kAdd, {1, 17001, 9001, 1}, spread);
}

DEVICE_TEST(ScatterMethodsTest, ALineBeyondTheCacheIsSummedInPasses) {
  if (device().IsHost() || IsEmulated(device())) GTEST_SKIP() << "It needs a real GPU";
  Draw draw(device(), 0);
  constexpr std::size_t kDests = 4'200'000, kLength = 4 * kDests;
  std::vector<Real> indices(kLength), terms(kLength), sums(kDests);
  for (std::size_t i = 0; i < kLength; ++i) {
    const std::size_t dest = draw.Below(kDests);
    indices[i] = dest;
    // The terms of some destinations are far from the common scale.
    sums[dest] += terms[i] = std::ldexp(static_cast<Real>(1 + i % 7), dest % 16 == 0 ? -60 : 0);
  }
  Array out = Make(kFloat32, {kDests}, std::vector<Real>(kDests));
  ScatterAdd::Call(out, Make(kInt32, {kLength}, indices), Make(kFloat32, {kLength}, terms), 0, out);
  EXPECT_TRUE(out.Holds(sums));
}

using Call = std::function<void()>;

// Sums down the columns of a matrix, by an index that is sorted in each but for `flaw`, which
// replaces the index at `flawed_row` of the last.
void CheckSortedSum(
    Draw& draw, DataType dtype, const Sizes& sizes, Spread spread, std::size_t flawed_row = 0,
    std::optional<Real> flaw = std::nullopt,
    const std::function<void(const Call&)>& run = [](const Call& call) { call(); }) {
  const Device device = TestedDevice();
  Array src(device, dtype, {sizes.length, sizes.segments});
  Array index(device, draw.Of({kInt32, kInt64}), src.shape());
  FillExact(draw, Merge::kAdd, src, sizes.length);
  FillIndex(draw, spread, index, sizes.dests);
  if (flaw) index.Set({flawed_row, sizes.segments - 1}, Encode(*flaw, index.dtype()));
  index.Upload();
  for (const bool in_place : {false, true}) {
    Array input(device, dtype, {sizes.dests, sizes.segments});
    Array other(device, dtype, input.shape());
    FillExact(draw, Merge::kAdd, input, 1);
    Array& out = in_place ? input : other;
    run([&] { RunPlanned<ScatterAdd>(device, input, index, src, 0, out); });
    ModelScatter(input, index, index.shape(), src, 0, {Merge::kAdd}, out);
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike)) << (in_place ? "in place" : "");
  }
}

DEVICE_TEST(ScatterMethodsTest, ASortedIndexIsSummedByRuns) {
  Draw draw(device(), 0);
  for (const DataType dtype :
       {kInt8, kUInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64})
    CheckSortedSum(draw, dtype, {5, 300, 90, 1}, Spread::kSorted);
  // Columns with two levels of lists, and lines whose other methods are tiles, fixed point and a
  // sort.
  if (!IsEmulated(device())) CheckSortedSum(draw, kFloat32, {5, 70000, 3, 1}, Spread::kSorted);
  for (const Sizes& sizes : {Sizes{2, 4500, 4100, 1}, {1, 16500, 4100, 1}, {1, 16500, 140000, 1}}) {
    for (const Spread spread : {Spread::kSorted, Spread::kSingle})
      CheckSortedSum(draw, kFloat32, sizes, spread);
  }
}

// The sample misses these flaws, which lie within a chunk and at the start of one.
DEVICE_TEST(ScatterMethodsTest, OneIndexOutOfOrderOrRangeIsNotTakenForSorted) {
  Draw draw(device(), 0);
  for (const Sizes& sizes : {Sizes{5, 2100, 90, 1}, {1, 4500, 4100, 1}}) {
    for (const std::size_t row : {2047, 2048})
      CheckSortedSum(draw, kFloat32, sizes, Spread::kSorted, row, 1);
    if (device().IsHost()) continue;  // It would throw before it writes.
    CheckSortedSum(draw, kFloat32, sizes, Spread::kSorted, sizes.length - 1, sizes.dests,
                   [&](const Call& call) {
                     EXPECT_NE(BadData(call).find("out of range"), std::string::npos);
                   });
  }
}

DEVICE_TEST(ScatterMethodsTest, TheBlocksOfASmallCallSplitTheDestinations) {
  Draw draw(device(), 0);
  const SmallCalls small_calls;
  for (const Sizes& sizes : {Sizes{1, 2100, 700, 1}, {3, 300, 257, 1}}) {
    for (const Merge merge : {Merge::kMean, Merge::kMultiply})
      CheckScatter(draw, kFloat16, merge, sizes, AnySpread(draw));
  }
}

DEVICE_TEST(ScatterMethodsTest, MisalignedRowsOfSeveralAxesAreSummed) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kUInt8, kFloat16}) {
    for (const std::size_t length : {3, 140}) {
      // All-pairs takes the sparse index, and sort-reduce the dense one.
      Array out = Empty(dtype, {3, 40, 33}), source = Empty(dtype, {3, length, 33});
      Array index = Empty(kInt64, {length});
      FillExact(draw, Merge::kAdd, out, 1);
      FillExact(draw, Merge::kAdd, source, length);
      FillIndex(draw, Spread::kZipf, index, 40);
      RunPlanned<IndexAdd>(device(), out, index, source, 1, 1.0, out);
      ModelSlices(out, index, source, 1, {Merge::kAdd}, out);
      EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
    }
  }
}

DEVICE_TEST(ScatterMethodsTest, LongRunsAreSummedThroughEachLevelOfTheTree) {
  Draw draw(device(), 0);
  for (const std::size_t length : {128, 129, 8255, 8256}) {
    CheckScatter(draw, kFloat64, Merge::kAdd, {length < 200 ? 3U : 1U, length, 3, 4},
                 Spread::kZipf);
  }
  {
    const SmallCalls small_calls;  // They have smaller nodes.
    CheckScatter(draw, kFloat32, Merge::kMean, {1, 9000, 5000, 1}, Spread::kSingle);
  }
  if (IsEmulated(device())) return;
  CheckScatter(draw, kFloat32, Merge::kMean, {1, 600'000, 80'000, 1}, Spread::kSingle);
}

DEVICE_TEST(ScatterMethodsTest, AtomicSumsHoldUnderAnySkew) {
  Draw draw(device(), 0);
  const Deterministic no(false);
  for (const DataType dtype : {kInt32, kInt64, kFloat32, kFloat64}) {
    for (const Spread spread : {Spread::kUniform, Spread::kZipf, Spread::kSingle})
      CheckScatter(draw, dtype, Merge::kAdd, {1, 3000, 30000, 1}, spread);
  }
}

DEVICE_TEST(ScatterMethodsTest, AtomicExtremesHoldUnderAnySkew) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kInt32, kInt64, kFloat32, kFloat64}) {
    for (const Spread spread : {Spread::kUniform, Spread::kZipf, Spread::kSingle})
      CheckScatter(draw, dtype, draw.Of({Merge::kMin, Merge::kMax}), {2, 1500, 3000, 1}, spread,
                   true);
  }
}

DEVICE_TEST(ScatterMethodsTest, ANanWinsAnAtomicExtreme) {
  std::vector<Real> indices, terms, expected(3000, 1);
  for (std::size_t i = 0; i < 300; ++i) {
    indices.push_back(i % 3);
    terms.push_back(i == 100 ? -NAN : i == 200 ? NAN : 1);
  }
  expected[0] = expected[1] = expected[2] = NAN;
  for (const char* reduce : {"amin", "amax"}) {
    std::vector<Real> input(3000, 1);
    input[0] = -NAN;
    Array out = Make(kFloat32, {3000}, input);
    ScatterReduce::Call(out, Make(kInt32, {300}, indices), Make(kFloat32, {300}, terms), 0, reduce,
                        true, out);
    for (std::size_t i = 0; i < 3000; ++i) out.Set({i}, Encode(expected[i], kFloat32));
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike)) << reduce;
  }
}

// Aligned rows go in packs and others by element, which a compiler might round differently.
DEVICE_TEST(ScatterMethodsTest, AScaledSumHasTheSameBitsAtAnyAlignment) {
  Draw draw(device(), 0);
  for (const auto& [length, width] : {std::array<std::size_t, 2>{40, 16}, {300, 16}, {300, 36}}) {
    std::vector<Real> fractions(length * width);
    for (Real& fraction : fractions) fraction = static_cast<float>(draw.Below(1000)) / 7;
    const Array input = Make(kFloat32, {length, width}, fractions);
    Array index = Empty(kInt32, {length});
    FillIndex(draw, Spread::kUniform, index, length);
    const auto sums = [&](std::size_t shift) {
      Array out = Empty(kFloat32, input.shape());
      IndexAdd::Call(input, index, Make(kFloat32, input.shape(), fractions, Shifted(shift)), 0, 0.3,
                     out);
      return out.Fetch().Flat();
    };
    EXPECT_EQ(sums(0), sums(1));
  }
}

// No two dimensions of these tensors merge.
Array Scrambled(Device device, DataType dtype, const Shape& shape) {
  Placement placement{std::vector<std::ptrdiff_t>(shape.size())};
  std::ptrdiff_t step = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    placement.strides[d] = d % 3 == 0 ? -step : step;
    step = step * static_cast<std::ptrdiff_t>(shape[d]) + 1;
  }
  return {device, dtype, shape, placement};
}

DEVICE_TEST(ScatterMethodsTest, MoreAxesThanAKernelTakesAreLoopedOver) {
  Draw draw(device(), 0);
  const Shape shape(9, 2);
  Array x = Scrambled(device(), kFloat32, shape);
  Array out = Scrambled(device(), kFloat32, shape);
  Array src = Empty(kFloat32, shape);
  FillExact(draw, Merge::kAdd, x, 1);
  FillExact(draw, Merge::kAdd, src, Count(shape));
  for (const Shape& stored : {shape, Shape{2, 1, 1, 1, 1, 1, 1, 1, 1}}) {
    Array index = Empty(kInt64, stored);
    FillIndex(draw, Spread::kUniform, index, 2);
    RunPlanned<ScatterAdd>(device(), x, index.tensor().Expand(shape), src, 0, out);
    ModelScatter(x, index, shape, src, 0, {Merge::kAdd}, out);
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
  }
  Array index = Empty(kInt64, shape);
  FillIndex(draw, Spread::kZipf, index, Count(shape), /*wraps=*/true);
  RunPlanned<Put>(device(), x, index, src, true, out);
  ModelPut(x, index, src, {Merge::kAdd}, out);
  EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
}

}  // namespace
}  // namespace infini::ops::testing
