#include "base/unique.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(UniqueTest);

// The naive reference: a stable sort of the elements or slices, in which neighbours are compared.
struct Groups {
  Groups(const Array& input, std::optional<std::size_t> axis) {
    std::vector<std::vector<Real>> slices(axis ? input.shape()[*axis] : 0);
    ForEachPlace(input.shape(), [&](const Place& at) {
      (axis ? slices[at[*axis]] : slices.emplace_back()).push_back(input.Value(at));
    });
    std::vector<std::size_t> order(slices.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_before = [&](std::size_t a, std::size_t b) {
      return std::ranges::lexicographical_compare(slices[a], slices[b], [](Real x, Real y) {
        return x < y || (!std::isnan(x) && std::isnan(y));
      });
    };
    std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
      return is_before(a, b) || (!is_before(b, a) && a < b);
    });
    inverse.resize(slices.size());
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (i == 0 || slices[order[i]] != slices[order[i - 1]]) {
        firsts.push_back(order[i]);
        sizes.push_back(0);
      }
      ++sizes.back();
      inverse[order[i]] = static_cast<Real>(firsts.size() - 1);
    }
  }

  std::vector<std::size_t> firsts;
  std::vector<Real> sizes, inverse;
};

// Runs one of the three forms, with any of the optional results.
void CheckUnique(Draw& draw, const Array& input, std::optional<std::int64_t> dim,
                 std::optional<std::size_t> axis) {
  const Device device = input.device();
  const Groups groups(input, axis);
  const bool wants_inverse = !draw.OneIn(3);
  const bool wants_counts = !draw.OneIn(3);
  const bool allocates = draw.OneIn(2);
  const bool has_count = !allocates && draw.OneIn(2);
  const std::size_t size = has_count ? draw.Below(groups.firsts.size() + 1) : groups.firsts.size();
  Shape shape = axis ? input.shape() : Shape{0};
  shape[axis.value_or(0)] = size;
  Array inverse = draw.Output(kInt64, !wants_inverse ? Shape{0}
                                      : axis         ? Shape{groups.inverse.size()}
                                                     : input.shape());
  std::optional<Array> out, counts;
  if (allocates) {
    const auto into = [&](std::optional<Array>& array) -> Allocator {
      return [&](const TensorSpec& spec) {
        EXPECT_FALSE(array.has_value());
        return array.emplace(device, spec.dtype, spec.shape).tensor().data();
      };
    };
    RunPlanned<Unique>(device, input, true, wants_inverse, wants_counts, dim, into(out), inverse,
                       into(counts));
    ASSERT_EQ(out.value().shape(), shape);
  } else {
    out.emplace(draw.Output(input.dtype(), shape));
    counts.emplace(draw.Output(kInt64, {wants_counts ? size : 0}));
    Array count(device, kInt64, {});
    if (has_count) {
      RunPlanned<Unique>(device, input, true, wants_inverse, wants_counts, dim, *out, inverse,
                         *counts, count);
      EXPECT_TRUE(count.Holds({static_cast<Real>(groups.firsts.size())}));
    } else {
      RunPlanned<Unique>(device, input, true, wants_inverse, wants_counts, dim, *out, inverse,
                         *counts);
    }
  }

  const std::vector<std::uint64_t> flat = input.Flat();
  ForEachPlace(shape, [&](const Place& at) {
    Place from = at;
    from[axis.value_or(0)] = groups.firsts[at[axis.value_or(0)]];
    out->Set(at, axis ? input.Get(from) : flat[from[0]]);
  });
  EXPECT_TRUE(out->Matches());
  EXPECT_TRUE(inverse.Holds(wants_inverse ? groups.inverse : std::vector<Real>{}));
  if (!wants_counts) return;
  EXPECT_TRUE(counts.value().Holds({groups.sizes.begin(), groups.sizes.begin() + size}));
}

PROPERTY_TEST(UniqueTest, MatchesANaiveLoop, 300) {
  const Array input = draw.Keys(draw.Type(), draw.SmallShape());
  std::optional<std::size_t> axis;
  std::optional<std::int64_t> dim;
  if (!input.shape().empty() && draw.OneIn(2)) dim = draw.Dim(input.shape(), axis.emplace());
  CheckUnique(draw, input, dim, axis);
}

// Ranges on both sides of what a table takes, with keys that are rare, frequent, or in long runs.
PROPERTY_TEST(UniqueTest, MatchesANaiveLoopInAnyRange, 60) {
  const std::size_t count = draw.Of<std::size_t>({300, 2000, 9000, 9000, 40000});
  const auto range = draw.Of<std::size_t>({1, 3, 200, count, 7 * count, 200 * count});
  const std::size_t run = draw.Of<std::size_t>({1, 1, 5, count / 2});
  Array input = draw.Output(draw.Type(), {count});
  const std::uint64_t lowest = draw.Of<std::uint64_t>({0, 0 - range / 2, 1000});
  std::mt19937_64 random(draw.seed());
  std::uint64_t bits = 0;
  input.Fill([&](const Place& at) {
    if (at[0] % run == 0) bits = lowest + (random() % range >> random() % 2 * 8);
    return bits & ~std::uint64_t{0} >> (64 - 8 * ElementSize(input.dtype()));
  });
  CheckUnique(draw, input, std::nullopt, std::nullopt);
}

// Copies of a few slices, which differ in one element anywhere.
PROPERTY_TEST(UniqueTest, MatchesANaiveLoopOnSlicesThatDifferLate, 80) {
  const std::size_t width = draw.Of<std::size_t>({2, 3, 9, 20, 130});
  const std::size_t count =
      1 + draw.Below((draw.OneIn(8) ? 12000 : 1200) / width / (width > 9 ? 3 : 1));
  const std::size_t axis = draw.Below(2);
  Array input = draw.Output(draw.Type(), axis == 0 ? Shape{count, width} : Shape{width, count});
  const std::uint64_t pool[] = {0, 1, 2, draw.OneIn(2) ? draw.Element(input.dtype()) : 3};
  std::vector<std::size_t> kinds(count);
  for (std::size_t& kind : kinds) kind = draw.Below(4 * width);
  input.Fill([&](const Place& at) {
    const std::size_t kind = kinds[at[axis]];
    return pool[at[1 - axis] == kind / 4 ? kind % 4 : 1];
  });
  CheckUnique(draw, input, axis, axis);
}

// A GPU then sorts the keys without their positions.
DEVICE_TEST(UniqueTest, TheValuesMayBeWantedAlone) {
  for (const DataType dtype : {kBool, kFloat16, kFloat32, kInt64}) {
    const Array input = Patterned(Pattern::kMixed, device(), dtype, {3000});
    const Groups groups(input, std::nullopt);
    Array out = Empty(dtype, {groups.firsts.size()});
    RunPlanned<Unique>(device(), input, out, Like(kInt64, {0}), Like(kInt64, {0}));
    for (std::size_t i = 0; i < groups.firsts.size(); ++i)
      out.Set({i}, input.Get({groups.firsts[i]}));
    EXPECT_TRUE(out.Matches());
  }
}

DEVICE_TEST(UniqueTest, NarrowIntegersNeedOnlyATableOnAGpu) {
  if (device().IsHost()) GTEST_SKIP() << "The CPU has a method of its own";
  const Tensor none = Like(kInt64, {0});
  for (const DataType dtype : {kUInt8, kInt16}) {
    const auto plan = Unique::Make(Like(dtype, {std::size_t{1} << 32}), true, false, false,
                                   std::nullopt, Like(dtype, {256}), none, none);
    EXPECT_LT(plan->workspace_size_in_bytes(), 1U << 20);
  }
}

DEVICE_TEST(UniqueTest, NoNanEqualsAnother) {
  for (const Shape& shape : {Shape{7}, Shape{7, 1}}) {
    const Array input = Make(kFloat32, shape, {3, NAN, 1, 3, NAN, 1, 3});
    Shape distinct = shape;
    distinct[0] = 4;
    Array out = Empty(kFloat32, distinct);
    Array inverse = Empty(kInt64, {7});
    Array counts = Empty(kInt64, {4});
    Unique::Call(input, true, true, true, 0, out, inverse, counts);
    EXPECT_TRUE(out.Holds({1, 3, NAN, NAN}));
    EXPECT_TRUE(counts.Holds({2, 3, 1, 1}));
    EXPECT_TRUE(inverse.Holds({1, 2, 0, 1, 3, 0, 1}));
  }
}

DEVICE_TEST(UniqueTest, AWrongSizeIsRefused) {
  const Array input = Make(kInt32, {3}, {4, 5, 4});
  const Tensor none = Like(kInt64, {0});
  const Array out = Empty(kInt32, {1});
  EXPECT_EQ(BadData([&] { Unique::Call(input, out, none, none); }),
            "unique: out has size 1; expected 2, the number found, or pass a count");
  EXPECT_TRUE(out.KeepsGuards());
  EXPECT_REFUSED(Unique::Make(input, true, true, out, none, none),
                 "unique: inverse has shape [0]; expected [3]");
  EXPECT_THROW(Unique::Make(input, true, false, false, 1, out, none, none), IndexError);
}

}  // namespace
}  // namespace infini::ops::testing
