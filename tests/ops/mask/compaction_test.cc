#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "support/fixture.h"

#include "base/count_nonzero.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(MaskedSelectTest);
DEVICE_SUITE(MaskedScatterTest);
DEVICE_SUITE(NonzeroTest);
DEVICE_SUITE(CountNonzeroTest);

// Often a mask of whole rows.
Shape MaskShape(Draw& draw, const Shape& whole) {
  if (!draw.OneIn(3)) return draw.Part(whole);
  Shape shape = whole;
  std::fill(shape.begin() + static_cast<std::ptrdiff_t>(draw.Below(shape.size() + 1)), shape.end(),
            1);
  return shape;
}

std::size_t CountTrue(const Array& mask, const Shape& shape) {
  std::size_t count = 0;
  ForEachPlace(shape, [&](const Place& at) { count += mask.Value(at) != 0 ? 1 : 0; });
  return count;
}

// Runs `Key` with the exact size, an allocator, or a count and any capacity. Returns `out`, its
// model unset.
template <class Key, class... Inputs>
Array Compact(Device device, Draw& draw, DataType dtype, Shape shape, const Inputs&... inputs) {
  const std::size_t total = shape[0];
  if (draw.OneIn(3)) {
    Array out(device, dtype, shape);
    std::optional<TensorSpec> asked;
    RunPlanned<Key>(device, inputs..., [&](const TensorSpec& spec) {
      asked = spec;
      return out.tensor().data();
    });
    EXPECT_TRUE(asked && Shape(asked->shape) == shape && asked->dtype == dtype);
    return out;
  }
  const bool counts = draw.OneIn(2);
  if (counts) shape[0] = draw.Below(2 * total + 2);
  Array out = draw.Output(dtype, shape);
  if (counts) {
    Array count = draw.Output(kInt64, {});
    RunPlanned<Key>(device, inputs..., out, count);
    EXPECT_TRUE(count.Holds({static_cast<Real>(total)}));
  } else {
    RunPlanned<Key>(device, inputs..., out);
  }
  return out;
}

PROPERTY_TEST(MaskedSelectTest, MatchesANaiveLoop, 400) {
  const Shape whole = draw.AnyShape();
  const Array input = draw.Input(draw.Type(), draw.OneIn(4) ? draw.Part(whole) : whole);
  const Array mask = draw.Mask(MaskShape(draw, whole));
  const Shape shape = Broadcast(input.shape(), mask.shape());
  EXPECT_EQ(Shape(MaskedSelect::InferOutput(input, mask).shape), Shape{Count(shape)});
  std::vector<std::uint64_t> picked;
  ForEachPlace(shape, [&](const Place& at) {
    if (mask.Value(at) != 0) picked.push_back(input.Get(at));
  });
  Array out = Compact<MaskedSelect>(device(), draw, input.dtype(), {picked.size()}, input, mask);
  ForEachPlace({std::min(picked.size(), out.shape()[0])},
               [&](const Place& at) { out.Set(at, picked[at[0]]); });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(MaskedSelectTest, AWrongSizeWithoutACountIsBadData) {
  const Array input = Make(kInt32, {4}, {1, 2, 3, 4});
  const Array mask = Make(kBool, {4}, {1, 0, 1, 1});
  for (const std::size_t size : {0, 2, 4}) {
    const Array out = Empty(kInt32, {size});
    EXPECT_EQ(BadData([&] { MaskedSelect::Call(input, mask, out); }),
              "masked_select: out has size " + std::to_string(size) +
                  "; expected 3, the number found, or pass a count");
    EXPECT_TRUE(out.KeepsGuards());
  }
}

DEVICE_TEST(MaskedSelectTest, AnAllocatorMustReturnMemory) {
  const Array input = Make(kInt32, {4}, {1, 2, 3, 4});
  const Array mask = Make(kBool, {4}, {1, 0, 1, 1});
  EXPECT_THROW(MaskedSelect::Call(input, mask, [](const TensorSpec&) { return nullptr; }), Error);
  EXPECT_THROW(MaskedSelect::Call(input, mask, Allocator()), Error);
}

PROPERTY_TEST(MaskedScatterTest, MatchesANaiveLoop, 400) {
  const Shape whole = draw.AnyShape();
  const bool in_place = draw.OneIn(4);
  Array input =
      draw.Input(draw.Type(), !in_place && draw.OneIn(4) ? draw.Part(whole) : whole, in_place);
  const Array mask = draw.Mask(MaskShape(draw, whole));
  Array other = draw.Output(input.dtype(), Broadcast(input.shape(), mask.shape()));
  Array& out = in_place ? input : other;
  const std::size_t total = CountTrue(mask, out.shape());
  const Array source = draw.Input(
      input.dtype(), draw.Of<Shape>({{total}, {total + draw.Below(9)}, {total / 8 + 1, 8}}));
  RunPlanned<MaskedScatter>(device(), input, mask, source, out);
  const std::vector<std::uint64_t> elements = source.Flat();
  auto next = elements.begin();
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, mask.Get(at) != 0 ? *next++ : input.Get(at)); });
  EXPECT_TRUE(out.Matches());
}

// The CPU joins short rows in a buffer, which these fill several times.
DEVICE_TEST(MaskedScatterTest, UndoesASelectionFromManyShortRows) {
  Draw draw(device(), 0);
  const Shape shape{2, 3001, 3};
  const Placement apart{.strides = {20000, 5, 1}};
  Array input = Empty(kInt64, shape, apart);
  Array mask = Empty(kBool, shape);
  std::vector<Real> picked;
  ForEachPlace(shape, [&](const Place& at) {
    input.Set(at, draw.Below(1 << 30));
    mask.Set(at, draw.Below(2));
    if (mask.Get(at) != 0) picked.push_back(input.Value(at));
  });
  input.Upload();
  mask.Upload();
  Array selected = Empty(kInt64, {picked.size()});
  MaskedSelect::Call(input, mask, selected);
  EXPECT_TRUE(selected.Holds(picked));
  Array out = Empty(kInt64, shape, apart);
  MaskedScatter::Call(Make(kInt64, {}, {7}), mask, selected, out);
  ForEachPlace(shape, [&](const Place& at) { out.Set(at, mask.Get(at) != 0 ? input.Get(at) : 7); });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(MaskedScatterTest, AShortSourceIsBadDataThatGivesBothCounts) {
  const Array input = Make(kFloat32, {4}, {1, 2, 3, 4});
  const Array mask = Make(kBool, {4}, {1, 0, 1, 1});
  const Array source = Make(kFloat32, {2}, {8, 9});
  Array out = Empty(kFloat32, {4});
  EXPECT_EQ(BadData([&] { MaskedScatter::Call(input, mask, source, out); }),
            "masked_scatter: source has 2 elements; expected at least 3, as many as mask selects");
  EXPECT_TRUE(device().IsHost() ? out.Matches() : out.Holds({8, 2, 9, 0}));
}

DEVICE_TEST(MaskedScatterTest, AHugeSourceCostsOnlyWhatIsUsed) {
  Array x = Make(kFloat32, {4}, {1, 2, 3, 4});
  const Array mask = Make(kBool, {4}, {1, 0, 1, 1});
  const Array pair = Make(kFloat32, {2}, {8, 9});
  MaskedScatter::Call(x, mask, pair.tensor().Expand({1 << 20, 1 << 20, 2}), x);
  EXPECT_TRUE(x.Holds({8, 2, 9, 8}));
}

DEVICE_TEST(MaskedScatterTest, TheWorkspaceOfARowMaskIgnoresTheRowLength) {
  const auto workspace = [&](std::size_t length) {
    const Tensor rows = Like(kBFloat16, {16384, length});
    return MaskedScatter::Make(rows, Like(kBool, {16384, 1}), rows, rows)
        ->workspace_size_in_bytes();
  };
  EXPECT_EQ(workspace(4096), workspace(2));
  EXPECT_LT(workspace(4096), 16384U);
}

PROPERTY_TEST(NonzeroTest, MatchesANaiveLoop, 400) {
  const Array input =
      draw.OneIn(2) ? draw.Mask(draw.AnyShape()) : draw.Input(draw.Type(), draw.AnyShape());
  const std::size_t count = CountTrue(input, input.shape());
  const std::size_t rank = input.shape().size();
  std::vector<std::size_t> coordinates;
  ForEachPlace(input.shape(), [&](const Place& at) {
    if (input.Value(at) != 0) coordinates.insert(coordinates.end(), at.begin(), at.end());
  });
  Array out = Compact<Nonzero>(device(), draw, kInt64, {count, rank}, input);
  ForEachPlace(out.shape(), [&](const Place& at) {
    if (at[0] < count) out.Set(at, coordinates[at[0] * rank + at[1]]);
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(NonzeroTest, FindsNanButNotNegativeZero) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Array input = Make(dtype, {3}, {-0.0, NAN, 0.0});
    Array out = Empty(kInt64, {1, 1});
    Nonzero::Call(input, out);
    EXPECT_TRUE(out.Holds({1}));
  }
}

DEVICE_TEST(NonzeroTest, AWrongSizeWithoutACountIsBadData) {
  const Array input = Make(kInt8, {2, 2}, {1, 0, 1, 1});
  const Array out = Empty(kInt64, {2, 2});
  EXPECT_EQ(BadData([&] { Nonzero::Call(input, out); }),
            "nonzero: out has size 2; expected 3, the number found, or pass a count");
  EXPECT_TRUE(out.KeepsGuards());
}

PROPERTY_TEST(CountNonzeroTest, MatchesANaiveLoop, 500) {
  const Shape shape =
      draw.OneIn(30) ? draw.Of<Shape>({{150001}, {70000, 2}, {600, 272}}) : draw.AnyShape();
  const Array input = draw.Input(draw.Type(), shape);
  std::vector<std::int64_t> dims;
  std::vector<std::size_t> kept;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (draw.OneIn(2)) {
      dims.insert(draw.OneIn(2) ? dims.begin() : dims.end(),
                  static_cast<std::int64_t>(draw.OneIn(2) ? d : d - shape.size()));
    } else {
      kept.push_back(d);
    }
  }
  if (dims.empty()) kept.clear();
  Place place(kept.size());
  const auto keep = [&](const Place& at) -> const Place& {
    for (std::size_t i = 0; i < kept.size(); ++i) place[i] = at[kept[i]];
    return place;
  };
  Array out = draw.Output(kInt64, keep(shape));
  RunPlanned<CountNonzero>(device(), input, dims, out);
  ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, 0); });
  ForEachPlace(shape, [&](const Place& at) {
    if (input.Value(at) != 0) out.Set(keep(at), out.Get(keep(at)) + 1);
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(CountNonzeroTest, TakesDimensionsAsPeopleWriteThem) {
  const Array input = Make(kFloat32, {2, 3}, {1, 0, 2, 0, 0, 3});
  Array columns = Empty(kInt64, {3});
  CountNonzero::Call(input, 0, columns);
  EXPECT_TRUE(columns.Holds({1, 0, 2}));
  Array totals[] = {Empty(kInt64, {}), Empty(kInt64, {}), Empty(kInt64, {})};
  CountNonzero::Call(input, {0, -1}, totals[0]);
  CountNonzero::Call(input, std::nullopt, totals[1]);
  CountNonzero::Call(input, totals[2]);
  for (Array& total : totals) EXPECT_TRUE(total.Holds({3}));
}

}  // namespace
}  // namespace infini::ops::testing
