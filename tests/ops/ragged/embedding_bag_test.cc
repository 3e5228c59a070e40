#include "base/embedding_bag.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lengths.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(EmbeddingBagTest);

enum Mode : std::int64_t { kSum, kMean, kMax };

// A drawn call, and what a naive loop makes of it.
struct Bags {
  explicit Bags(Draw& draw)
      : mode(static_cast<std::int64_t>(draw.Below(3))),
        rows(draw.Of<std::size_t>({1, 5, 60})),
        width(draw.Of<std::size_t>({0, 1, 3, 4, 16, 20, 24, 132})),
        count(draw.Of<std::size_t>({1, 2, 9, 50})),
        length(std::min(draw.Of<std::size_t>({0, 1, 18, 450, 1800}), 40000 / (width + 1))),
        padding(draw.OneIn(2) ? -1 : static_cast<std::int64_t>(draw.Below(rows))),
        weight(DrawExactFloats(draw, DrawFloatType(draw), {rows, width})),
        indices(draw.Index({length}, 0, static_cast<std::int64_t>(rows))),
        sizes(count) {
    if (mode == kSum && draw.OneIn(2)) scales = DrawExactFloats(draw, weight.dtype(), {length});
    for (const std::size_t size : DrawLengths(draw, count, length)) {
      bag_of_index.insert(bag_of_index.end(), size, starts.size());
      starts.push_back(bag_of_index.size() - size);
    }
    results.resize(count * width);
    maxima.resize(count * width, weight.device().IsHost() ? 0 : -1);
    for (std::size_t i = 0; i < length; ++i) {
      if (IsPadding(i)) continue;
      const std::size_t bag = bag_of_index[i];
      for (std::size_t c = 0, at = bag * width; c < width; ++c, ++at) {
        const Real x = weight.Value({Row(i), c});
        if (mode != kMax) {
          results[at] += x * Scale(i);
        } else if (sizes[bag] == 0 || x > results[at]) {
          results[at] = x;
          maxima[at] = Row(i);
        }
      }
      ++sizes[bag];
    }
    for (std::size_t at = 0; mode == kMean && at < results.size(); ++at)
      results[at] = static_cast<double>(results[at]) / std::max<double>(sizes[at / width], 1);
  }

  std::size_t Row(std::size_t i) const { return indices.Get({i}); }
  bool IsPadding(std::size_t i) const { return static_cast<std::int64_t>(Row(i)) == padding; }
  Real Scale(std::size_t i) const { return scales ? scales->Value({i}) : 1; }
  std::optional<Tensor> Scales() const {
    return scales ? std::optional(scales->tensor()) : nullopt;
  }

  std::int64_t mode;
  std::size_t rows, width, count, length;
  std::int64_t padding;
  Array weight, indices;
  std::optional<Array> scales;
  std::vector<std::size_t> starts, bag_of_index, sizes;
  std::vector<Real> results, maxima;
};

PROPERTY_TEST(EmbeddingBagTest, MatchesANaiveLoop, 250) {
  Bags bags(draw);
  const bool has_last = draw.OneIn(2);
  if (has_last) bags.starts.push_back(bags.length);
  const Array offsets = DrawIntegers(draw, {bags.starts.size()}, bags.starts);
  Array out = draw.Output(bags.weight.dtype(), {bags.count, bags.width});
  if (draw.OneIn(3)) {
    constexpr std::string_view kModes[] = {"sum", "mean", "max"};
    std::optional<std::int64_t> padding;
    if (bags.padding >= 0)
      padding = bags.padding - static_cast<std::int64_t>(bags.rows * draw.Below(2));
    RunPlanned<EmbeddingBag>(device(), bags.indices, bags.weight, offsets.tensor(), bags.Scales(),
                             kModes[bags.mode], has_last, padding, out);
  } else {
    if (draw.OneIn(4)) bags.bag_of_index.clear();
    if (draw.OneIn(2)) bags.sizes.resize(bags.starts.size());
    if (bags.mode != kMax) bags.maxima.assign(draw.Below(2) * bags.count, 0);
    Array offset2bag = draw.Output(offsets.dtype(), {bags.bag_of_index.size()});
    Array bag_size = draw.Output(offsets.dtype(), {bags.sizes.size()});
    Array maxima =
        draw.Output(offsets.dtype(), bags.mode == kMax ? out.shape() : Shape{bags.maxima.size()});
    RunPlanned<EmbeddingBag>(device(), bags.weight, bags.indices, offsets, false, bags.mode, false,
                             bags.Scales(), has_last, bags.padding, out, offset2bag, bag_size,
                             maxima);
    EXPECT_TRUE(offset2bag.Holds({bags.bag_of_index.begin(), bags.bag_of_index.end()}));
    EXPECT_TRUE(bag_size.Holds({bags.sizes.begin(), bags.sizes.end()}));
    EXPECT_TRUE(maxima.Holds(bags.maxima));
  }
  EXPECT_TRUE(out.Holds(bags.results));
}

PROPERTY_TEST(EmbeddingBagTest, TheGradientMatchesANaiveLoop, 100) {
  const Bags bags(draw);
  const bool by_frequency = draw.OneIn(3);
  const Array grad = DrawExactFloats(draw, bags.weight.dtype(), {bags.count, bags.width});
  const Array offset2bag = DrawIntegers(draw, {bags.length}, bags.bag_of_index);
  const Array bag_size = DrawIntegers(draw, {bags.count}, bags.sizes);
  const Array maxima = Make(kInt64, grad.shape(), bags.maxima);
  Array out = draw.Output(grad.dtype(), {bags.rows, bags.width});
  RunPlanned<EmbeddingBagDenseBackward>(device(), grad, bags.indices, offset2bag, bag_size, maxima,
                                        bags.rows, by_frequency, bags.mode, bags.Scales(),
                                        bags.padding, out);

  std::vector<Real> expected(bags.rows * bags.width), frequencies(bags.rows);
  for (std::size_t i = 0; i < bags.length; ++i) ++frequencies[bags.Row(i)];
  for (std::size_t i = 0; bags.mode != kMax && i < bags.length; ++i) {
    if (bags.IsPadding(i)) continue;
    const std::size_t bag = bags.bag_of_index[i];
    const Real scale = bags.Scale(i) / (bags.mode == kMean ? bags.sizes[bag] : 1) /
                       (by_frequency ? frequencies[bags.Row(i)] : 1);
    for (std::size_t c = 0; c < bags.width; ++c)
      expected[bags.Row(i) * bags.width + c] += scale * grad.Value({bag, c});
  }
  ForEachPlace(grad.shape(), [&](const Place& at) {
    if (bags.mode == kMax && bags.sizes[at[0]] > 0)
      expected[maxima.Get(at) * bags.width + at[1]] += grad.Value(at);
  });
  if (bags.mode == kMax || (bags.mode == kSum && !by_frequency)) {
    EXPECT_TRUE(out.Holds(expected));
    return;
  }
  EXPECT_TRUE(out.Fetch().Matches());
  const Real rounding = ElementSize(out.dtype()) == 2 ? 0x1p-8 : 0x1p-23;
  ForEachPlace(out.shape(), [&](const Place& at) {
    const Real want = expected[at[0] * bags.width + at[1]];
    EXPECT_LE(std::fabs(out.Value(at) - want), 2e-4 + rounding * std::fabs(want));
  });
}

// One bag has row 2 once, rows 0 and 1 in turns, and row 1 as padding. On a GPU, the first width
// takes two levels of nodes, and the second is read in packs.
DEVICE_TEST(EmbeddingBagTest, EveryDtypeAndModeOfALongBag) {
  Array indices = Empty(kInt32, {2200});
  indices.Fill([](const Place& at) { return at[0] == 1501 ? 2 : at[0] % 2; });
  const Array offsets = Make(kInt32, {1}, {0});
  const Tensor none = Like(kInt32, {0});
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const std::size_t width : {17, 8}) {
      Array weight = Empty(dtype, {3, width});
      weight.Fill([&](const Place& at) { return Encode(std::array{0, 9000, 1101}[at[0]], dtype); });
      const Real last = weight.Value({2, 0});
      Array out = Empty(dtype, {1, width}), maxima = Empty(kInt32, {1, width}),
            size = Empty(kInt32, {1});
      EmbeddingBag::Call(indices, weight, offsets.tensor(), nullopt, "mean", false, 1, out);
      EXPECT_TRUE(out.Holds(std::vector(width, last / 1101)));
      EmbeddingBag::Call(indices, weight, offsets.tensor(), nullopt, "max", false, 1, out);
      EXPECT_TRUE(out.Holds(std::vector(width, last)));
      EmbeddingBag::Call(weight, indices, offsets, false, 2, false, nullopt, false, 1, out, none,
                         size, maxima);
      EXPECT_TRUE(maxima.Holds(std::vector<Real>(width, 2)));
      EXPECT_TRUE(size.Holds({1101}));
    }
  }
}

// On a GPU, a group of lanes reduces each short bag of a small call, and a block the long one.
DEVICE_TEST(EmbeddingBagTest, EveryDtypeAndModeOfShortBagsBesideALongOne) {
  const SmallCalls small_calls;
  constexpr std::size_t kWidth = 37;
  Array indices = Empty(kInt32, {131});
  indices.Fill([](const Place& at) { return at[0] == 100 ? 2 : at[0] % 2; });
  const Array offsets = Make(kInt32, {5}, {0, 1, 1, 129, 131});
  const auto rows_of = [](const std::vector<Real>& values) {
    std::vector<Real> rows;
    for (const Real value : values) rows.insert(rows.end(), kWidth, value);
    return rows;
  };
  const Real no_index = device().IsHost() ? 0 : -1;
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Array weight = Make(dtype, {3, kWidth}, rows_of({1, 99, 5}));
    Array out = Empty(dtype, {5, kWidth}), maxima = Empty(kInt32, {5, kWidth}),
          sizes = Empty(kInt32, {5});
    EmbeddingBag::Call(indices, weight, offsets.tensor(), nullopt, "sum", false, 1, out);
    EXPECT_TRUE(out.Holds(rows_of({1, 0, 63 + 5, 1, 0})));
    EmbeddingBag::Call(indices, weight, offsets.tensor(), nullopt, "max", false, 1, out);
    EXPECT_TRUE(out.Holds(rows_of({1, 0, 5, 1, 0})));
    EmbeddingBag::Call(weight, indices, offsets, false, 2, false, nullopt, false, 1, out,
                       Like(kInt32, {0}), sizes, maxima);
    EXPECT_TRUE(maxima.Holds(rows_of({0, no_index, 2, 0, no_index})));
    EXPECT_TRUE(sizes.Holds({1, 0, 64, 1, 0}));
  }
}

DEVICE_TEST(EmbeddingBagTest, TheRowsOfAMatrixAreBags) {
  const Array weight = Make(kFloat32, {3, 2}, {1, 2, 10, 20, 100, 200});
  Array out = Empty(kFloat32, {2, 2});
  EmbeddingBag::Call(Make(kInt32, {2, 2}, {0, 1, 2, 2}), weight, out);
  EXPECT_TRUE(out.Holds({5.5, 11, 100, 200}));
}

DEVICE_TEST(EmbeddingBagTest, BadDataWritesNothingOutsideTheOutputs) {
  const Array weight = Make(kFloat32, {3, 1}, {1, 2, 3});
  const auto bad_data = [&](const std::vector<Real>& indices, const std::vector<Real>& offsets) {
    const Array out = Empty(kFloat32, {2, 1});
    const Array bags = Empty(kInt64, {3}), sizes = Empty(kInt64, {2}),
                maxima = Empty(kInt64, {2, 1});
    const Array input = Make(kInt64, {3}, indices), starts = Make(kInt64, {3}, offsets);
    const std::string message = BadData([&] {
      EmbeddingBag::Call(weight, input, starts, false, 2, false, nullopt, true, -1, out, bags,
                         sizes, maxima);
    });
    for (const Array* array : {&out, &bags, &sizes, &maxima}) EXPECT_TRUE(array->KeepsGuards());
    return message;
  };
  const std::string rule = " is out of place; expected offsets that run from 0 to 3, in order";
  EXPECT_EQ(bad_data({0, 3, 1}, {0, 1, 3}), "embedding_bag: index 3 is out of range for size 3");
  EXPECT_EQ(bad_data({-1, 0, 1}, {0, 1, 3}), "embedding_bag: index -1 is out of range for size 3");
  EXPECT_EQ(bad_data({0, 1, 2}, {1, 1, 3}), "embedding_bag: offset 1" + rule);
  EXPECT_EQ(bad_data({0, 1, 2}, {0, 1, 2}), "embedding_bag: offset 2" + rule);
  EXPECT_EQ(bad_data({0, 1, 2}, {0, 900, 3}), "embedding_bag: offset 900" + rule);

  const auto bad_gradient = [&](const std::vector<Real>& indices, const std::vector<Real>& bags) {
    const Array out = Empty(kFloat32, {4, 1}), sizes = Make(kInt64, {3}, {1, 1, 0});
    const Array input = Make(kInt64, {2}, indices), offset2bag = Make(kInt64, {2}, bags);
    const std::string message = BadData([&] {
      EmbeddingBagDenseBackward::Call(weight, input, offset2bag, sizes, sizes, 4, false, 1, nullopt,
                                      out);
    });
    EXPECT_TRUE(out.KeepsGuards());
    return message;
  };
  EXPECT_EQ(bad_gradient({0, 4}, {0, 1}),
            "embedding_bag_dense_backward: index 4 is out of range for size 4");
  EXPECT_EQ(bad_gradient({0, 1}, {0, 7}),
            "embedding_bag_dense_backward: index 7 is out of range for size 3");
}

DEVICE_TEST(EmbeddingBagTest, BadArgumentsAreRefused) {
  const Tensor x = Like(kFloat32, {2, 2});
  const Tensor ids = Like(kInt64, {2, 2});
  EXPECT_REFUSED(EmbeddingBag::Make(ids, x, Like(kInt64, {2}), x),
                 "embedding_bag: input has 2 dimensions; expected 1 with offsets, and 2 without");
  EXPECT_REFUSED(EmbeddingBag::Make(ids, x, nullopt, x, "max", x),
                 "embedding_bag: per_sample_weights is given; expected it only for a sum");
  EXPECT_REFUSED(EmbeddingBag::Make(ids, x, nullopt, nullopt, "min", x),
                 R"(embedding_bag: mode is "min"; expected "sum", "mean" or "max")");
  EXPECT_REFUSED(EmbeddingBag::Make(ids, x, nullopt, nullopt, "sum", false, 2, x),
                 "embedding_bag: padding_idx is 2; expected one of the 2 rows of weight");
  EXPECT_REFUSED(
      EmbeddingBag::Make(ids, x, nullopt, nullopt, "sum", false, nullopt, 1.5, x),
      "embedding_bag: max_norm is 1.5; expected none, as weight is only read: call renorm first");
}

}  // namespace
}  // namespace infini::ops::testing
