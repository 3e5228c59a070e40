#include "base/repeat_interleave.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "lengths.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(RepeatInterleaveTest);

PROPERTY_TEST(RepeatInterleaveTest, MatchesANaiveLoop, 250) {
  const Array input = draw.Input(draw.Type(), draw.OneIn(8) ? Shape{3, 2500} : draw.SmallShape());
  std::optional<std::int64_t> dim;
  std::size_t axis = 0;
  if (!input.shape().empty() && !draw.OneIn(3)) dim = draw.Dim(input.shape(), axis);
  Shape shape = dim ? input.shape() : Shape{Count(input.shape())};
  const std::size_t length = shape[axis];
  const bool is_uniform = draw.OneIn(3);
  const std::size_t each = draw.Below(4);
  const std::vector<std::size_t> counts =
      is_uniform ? std::vector(length, each)
                 : DrawLengths(draw, length, draw.Below(5 * length + 1));
  std::vector<std::size_t> sources;
  for (std::size_t i = 0; i < length; ++i) sources.insert(sources.end(), counts[i], i);
  const Array repeats = is_uniform ? DrawIntegers(draw, draw.Of<Shape>({{}, {1}}), {each})
                                   : DrawIntegers(draw, {length}, counts);

  const bool has_count = draw.OneIn(3);
  shape[axis] = has_count ? draw.Below(2 * sources.size() + 2) : sources.size();
  Array out = draw.Output(input.dtype(), shape);
  if (has_count) {
    Array count = Empty(kInt64, {});
    RunPlanned<RepeatInterleave>(device(), input.tensor(), repeats, dim, out, count);
    EXPECT_TRUE(count.Holds({static_cast<Real>(sources.size())}));
  } else if (is_uniform && draw.OneIn(2)) {
    RunPlanned<RepeatInterleave>(device(), input, each, dim, out);
  } else {
    RunPlanned<RepeatInterleave>(device(), input.tensor(), repeats, dim, out);
  }
  const std::vector<std::uint64_t> flat = input.Flat();
  ForEachPlace(shape, [&](const Place& at) {
    if (at[axis] >= sources.size()) return out.Set(at, 0);
    Place from = at;
    from[axis] = sources[at[axis]];
    out.Set(at, dim ? input.Get(from) : flat[from[0]]);
  });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(RepeatInterleaveTest, WithoutAnInputItRepeatsPositions, 40) {
  const std::size_t length = draw.Of<std::size_t>({0, 1, 31, 32, 33, 1024, 9000});
  const std::vector<std::size_t> counts =
      DrawLengths(draw, length, draw.Of<std::size_t>({0, 7, 9000}));
  const Array repeats = DrawIntegers(draw, {length}, counts);
  std::vector<Real> expected;
  for (std::size_t i = 0; i < length; ++i) expected.insert(expected.end(), counts[i], i);
  std::optional<Array> out;
  const Allocator allocate = [&](const TensorSpec& spec) {
    return out.emplace(device(), spec.dtype, spec.shape).tensor().data();
  };
  std::optional<std::int64_t> output_size;
  if (draw.OneIn(2)) output_size = std::ssize(expected);
  RepeatInterleave::Call(repeats, output_size, allocate);
  ASSERT_EQ(out->shape(), Shape{expected.size()});
  EXPECT_EQ(out->dtype(), repeats.dtype());
  EXPECT_TRUE(out->Holds(expected));
}

// A GPU counts the segments that end within a tile in 16 bits, and searches if there are more.
DEVICE_TEST(RepeatInterleaveTest, PositionsSkipLongStretchesOfEmptySegments) {
  for (const std::size_t empty : {65533, 65534}) {
    std::vector<Real> counts(empty + 3);
    counts[0] = 8193, counts[empty + 1] = 2, counts[empty + 2] = 9000;
    std::vector<Real> expected;
    for (std::size_t i = 0; i < counts.size(); ++i)
      expected.insert(expected.end(), static_cast<std::size_t>(counts[i]), i);
    Array out = Empty(kInt32, {expected.size()});
    RepeatInterleave::Call(Make(kInt32, {counts.size()}, counts), std::nullopt,
                           [&](const TensorSpec&) { return out.tensor().data(); });
    EXPECT_TRUE(out.Holds(expected)) << empty;
  }
}

DEVICE_TEST(RepeatInterleaveTest, RowsOfEveryWidth) {
  for (const std::size_t width : {1, 2, 4, 8, 16, 2049}) {
    Array input = Empty(kUInt8, {3, width});
    input.Fill([](const Place& at) { return at[0] + 3 * at[1]; });
    Array out = Empty(kUInt8, {5, width});
    RepeatInterleave::Call(input.tensor(), Make(kInt32, {3}, {2, 0, 3}), 0, out);
    ForEachPlace(out.shape(),
                 [&](const Place& at) { out.Set(at, (at[0] < 2 ? 0 : 2) + 3 * at[1]); });
    EXPECT_TRUE(out.Matches()) << width;
  }
}

// On a GPU, each block takes several tiles of these.
DEVICE_TEST(RepeatInterleaveTest, ManyBatchesShareTheirSegments) {
  constexpr std::size_t kBatches = 4099, kCount = 1100;
  Array input = Empty(kUInt8, {kBatches, 2});
  input.Fill([](const Place& at) { return at[0] * 3 + at[1]; });
  Array out = Empty(kUInt8, {kBatches, kCount});
  RepeatInterleave::Call(input.tensor(), Make(kInt32, {2}, {1, kCount - 1}), 1, out);
  ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, at[0] * 3 + (at[1] > 0 ? 1 : 0)); });
  EXPECT_TRUE(out.Matches());
}

// The CPU's threads divide the bytes of the huge rows, and the tiles and batches of the short runs.
DEVICE_TEST(RepeatInterleaveTest, HugeRowsAndBatchesOfShortRuns) {
  for (const Shape& shape : {Shape{1, 1, 400001}, Shape{45, 1500, 1}}) {
    Array input = Empty(kUInt8, shape);
    const auto element = [](const Place& at, std::size_t i) { return (at[0] + i + at[2]) % 251; };
    input.Fill([&](const Place& at) { return element(at, at[1]); });
    Array out = Empty(kUInt8, {shape[0], 2 * shape[1], shape[2]});
    RepeatInterleave::Call(input.tensor(), Make(kInt32, {1}, {2}), 1, out);
    ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, element(at, at[1] / 2)); });
    EXPECT_TRUE(out.Matches()) << shape[0];
  }
}

DEVICE_TEST(RepeatInterleaveTest, BadCountsWriteNothingOutsideOut) {
  const Array input = Make(kInt32, {3}, {7, 8, 9});
  const auto bad_data = [&](const std::vector<Real>& counts, std::size_t size) {
    const Array repeats = Make(kInt64, {3}, counts);
    const Array out = Empty(kInt32, {size});
    const std::string message =
        BadData([&] { RepeatInterleave::Call(input.tensor(), repeats, out); });
    EXPECT_TRUE(out.KeepsGuards());
    return message;
  };
  EXPECT_EQ(bad_data({2, 0, 3}, 4), "repeat_interleave: the counts add up to 5; expected 4");
  EXPECT_EQ(bad_data({2, 0, 3}, 6), "repeat_interleave: the counts add up to 5; expected 6");
  EXPECT_EQ(
      bad_data({3, -1, 3}, 5),
      "repeat_interleave: a count is -1; expected none below 0, and a sum that fits in int64");
  // These wrap around to 2.
  EXPECT_EQ(bad_data({0x1p63L - 1, 0x1p63L - 1, 4}, 2),
            "repeat_interleave: a count is 9223372036854775807; expected none below 0, and a sum "
            "that fits in int64");
}

DEVICE_TEST(RepeatInterleaveTest, AResultThatIsTooLargeNeverReachesTheAllocator) {
  const Array repeats = Make(kInt64, {1}, {0x1p62});
  const Allocator allocate = [](const TensorSpec&) -> void* {
    ADD_FAILURE();
    return nullptr;
  };
  EXPECT_THROW(RepeatInterleave::Call(repeats, allocate), Error);
}

DEVICE_TEST(RepeatInterleaveTest, BadArgumentsAreRefused) {
  const Tensor x = Like(kFloat32, {3});
  EXPECT_REFUSED(RepeatInterleave::Make(x, -1, x),
                 "repeat_interleave: repeats is -1; expected at least 0");
  EXPECT_REFUSED(RepeatInterleave::Make(x, 1, 0, 4, x),
                 "repeat_interleave: output_size is 4; expected 3");
  EXPECT_REFUSED(RepeatInterleave::Make(x, INT64_MAX, x),
                 "repeat_interleave: repeats is 9223372036854775807; expected a result whose size "
                 "fits in int64");
  EXPECT_REFUSED(RepeatInterleave::Make(x, Like(kInt64, {2}), x),
                 "repeat_interleave: repeats has shape [2]; expected [3]");
  EXPECT_REFUSED(RepeatInterleave::Make(x, x, x),
                 "repeat_interleave: repeats has dtype float32; expected int32 or int64");
}

}  // namespace
}  // namespace infini::ops::testing
