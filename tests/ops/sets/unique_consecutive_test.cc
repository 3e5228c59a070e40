#include "base/unique_consecutive.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(UniqueConsecutiveTest);

// The naive reference: the run of each element or slice, and where each run starts.
struct Runs {
  Runs(const Array& input, std::optional<std::size_t> axis) {
    std::vector<std::vector<Real>> slices(axis ? input.shape()[*axis] : 0);
    ForEachPlace(input.shape(), [&](const Place& at) {
      (axis ? slices[at[*axis]] : slices.emplace_back()).push_back(input.Value(at));
    });
    for (std::size_t i = 0; i < slices.size(); ++i) {
      if (i == 0 || slices[i] != slices[i - 1]) {
        starts.push_back(i);
        lengths.push_back(0);
      }
      ++lengths.back();
      inverse.push_back(static_cast<Real>(starts.size() - 1));
    }
  }

  std::vector<std::size_t> starts;
  std::vector<Real> lengths, inverse;
};

PROPERTY_TEST(UniqueConsecutiveTest, MatchesANaiveLoop, 300) {
  Array input = draw.Output(draw.Type(), draw.AnyShape());
  std::optional<std::size_t> axis;
  std::optional<std::int64_t> dim;
  if (!input.shape().empty() && draw.OneIn(2)) dim = draw.Dim(input.shape(), axis.emplace());
  // Runs of a few slices, and now and then an element that breaks one.
  const std::size_t run = draw.Of<std::size_t>({1, 3, 50});
  const std::size_t rarity = 1 + draw.Below(Count(input.shape()) + 1);
  const std::uint64_t pool[] = {draw.Element(input.dtype()), draw.Element(input.dtype()), 0};
  std::size_t position = 0;
  input.Fill([&](const Place& at) {
    const std::size_t i = axis ? at[*axis] : position;
    return pool[++position % rarity == 0 ? 2 : i / run % 2];
  });

  const Runs runs(input, axis);
  const bool wants_inverse = draw.OneIn(2);
  const bool wants_counts = draw.OneIn(2);
  const bool has_count = draw.OneIn(2);
  const std::size_t size = has_count ? draw.Below(runs.starts.size() + 1) : runs.starts.size();
  Shape shape = axis ? input.shape() : Shape{0};
  shape[axis.value_or(0)] = size;
  Array out = draw.Output(input.dtype(), shape);
  Array inverse = draw.Output(kInt64, !wants_inverse ? Shape{0}
                                      : axis         ? Shape{runs.inverse.size()}
                                                     : input.shape());
  Array counts = draw.Output(kInt64, {wants_counts ? size : 0});
  if (has_count) {
    Array count = Empty(kInt64, {});
    RunPlanned<UniqueConsecutive>(device(), input, wants_inverse, wants_counts, dim, out, inverse,
                                  counts, count);
    EXPECT_TRUE(count.Holds({static_cast<Real>(runs.starts.size())}));
  } else {
    RunPlanned<UniqueConsecutive>(device(), input, wants_inverse, wants_counts, dim, out, inverse,
                                  counts);
  }

  const std::vector<std::uint64_t> flat = input.Flat();
  ForEachPlace(shape, [&](const Place& at) {
    Place from = at;
    from[axis.value_or(0)] = runs.starts[at[axis.value_or(0)]];
    out.Set(at, axis ? input.Get(from) : flat[from[0]]);
  });
  EXPECT_TRUE(out.Matches());
  EXPECT_TRUE(inverse.Holds(wants_inverse ? runs.inverse : std::vector<Real>{}));
  EXPECT_TRUE(
      counts.Holds({runs.lengths.begin(), runs.lengths.begin() + (wants_counts ? size : 0)}));
}

DEVICE_TEST(UniqueConsecutiveTest, WholeTilesMayHoldOnlyRunsOfOneElement) {
  std::vector<Real> elements(9000), values;
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = std::max<Real>(i, 200);
  const Array input = Make(kInt32, {elements.size()}, elements);
  const Runs runs(input, std::nullopt);
  for (const std::size_t start : runs.starts) values.push_back(elements[start]);
  Array out = Empty(kInt32, {values.size()});
  Array inverse = Empty(kInt64, input.shape());
  Array counts = Empty(kInt64, out.shape());
  UniqueConsecutive::Call(input, true, true, std::optional<std::int64_t>(), out, inverse, counts);
  EXPECT_TRUE(out.Holds(values));
  EXPECT_TRUE(inverse.Holds(runs.inverse));
  EXPECT_TRUE(counts.Holds(runs.lengths));
}

DEVICE_TEST(UniqueConsecutiveTest, ARunMaySpanManyTiles) {
  const std::vector<Real> lengths{1, 8191, 8192, 50000, 3, 30000};
  std::vector<Real> elements;
  for (std::size_t run = 0; run < lengths.size(); ++run)
    elements.insert(elements.end(), static_cast<std::size_t>(lengths[run]), run);
  const Array input = Make(kInt16, {elements.size()}, elements);
  Array out = Empty(kInt16, {lengths.size()});
  Array inverse = Empty(kInt64, {elements.size()});
  Array counts = Empty(kInt64, {lengths.size()});
  const Threads threads(5);
  RunPlanned<UniqueConsecutive>(device(), input, true, true, out, inverse, counts);
  EXPECT_TRUE(out.Holds({0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(inverse.Holds(elements));
  EXPECT_TRUE(counts.Holds(lengths));
}

DEVICE_TEST(UniqueConsecutiveTest, AllocatorsAreAskedForJustEnough) {
  const Array input = Make(kFloat32, {2, 5}, {1, 1, NAN, NAN, 2, 0, -0.0, 3, 3, 2});
  for (const auto& [dim, shape, values, lengths] :
       {std::tuple<std::optional<int>, Shape, std::vector<Real>, std::vector<Real>>{
            std::nullopt, {7}, {1, NAN, NAN, 2, 0, 3, 2}, {2, 1, 1, 1, 2, 2, 1}},
        {1, {2, 4}, {1, NAN, NAN, 2, 0, 3, 3, 2}, {2, 1, 1, 1}}}) {
    std::optional<Array> out, counts;
    const auto into = [&](std::optional<Array>& array) -> Allocator {
      return [&](const TensorSpec& spec) {
        return array.emplace(device(), spec.dtype, spec.shape).tensor().data();
      };
    };
    UniqueConsecutive::Call(input, false, true, dim, into(out), Like(kInt64, {0}), into(counts));
    ASSERT_EQ(out->shape(), shape);
    EXPECT_TRUE(out->Holds(values));
    EXPECT_TRUE(counts->Holds(lengths));
  }
}

DEVICE_TEST(UniqueConsecutiveTest, ACapacityMayExceedTheRunsAndTheInput) {
  const Array input = Make(kInt32, {3, 1}, {4, 4, 5});
  Array count = Empty(kInt64, {});
  Array out = Empty(kInt32, {8, 1});
  const Tensor none = Like(kInt64, {0});
  UniqueConsecutive::Call(input, false, false, 0, out, none, none, count);
  EXPECT_EQ(out.Fetch().Value({0, 0}), 4);
  EXPECT_EQ(out.Value({1, 0}), 5);
  EXPECT_TRUE(count.Holds({2}));
}

DEVICE_TEST(UniqueConsecutiveTest, AWrongSizeIsRefused) {
  const Array input = Make(kInt32, {3}, {4, 4, 5});
  const Tensor none = Like(kInt64, {0});
  const Array out = Empty(kInt32, {3});
  EXPECT_EQ(BadData([&] { UniqueConsecutive::Call(input, out, none, none); }),
            "unique_consecutive: out has size 3; expected 2, the number found, or pass a count");
  EXPECT_REFUSED(UniqueConsecutive::Make(input, false, true, out, none, none),
                 "unique_consecutive: counts has shape [0]; expected [3]");
}

}  // namespace
}  // namespace infini::ops::testing
