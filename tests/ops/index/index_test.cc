#include <cstdint>
#include <vector>

#include "support/fixture.h"

#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/take.h"
#include "base/take_along_dim.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(IndexFillTest);
DEVICE_SUITE(IndexReadTest);

std::int64_t SizeAt(const Shape& shape, std::size_t axis) {
  return shape.empty() ? 1 : static_cast<std::int64_t>(shape[axis]);
}

std::size_t Position(Real index, std::int64_t size) {
  return static_cast<std::size_t>(index < 0 ? index + size : index);
}

// How many indices to draw into a dimension of `size`: few, about as many, or more.
std::size_t IndexCount(Draw& draw, std::int64_t size) {
  const auto n = static_cast<std::size_t>(size);
  return n == 0 ? 0 : draw.Of({draw.Below(4), draw.Below(n + 1), n, n, n < 1100 ? 5 * n : n});
}

Shape VectorShape(Draw& draw, std::size_t count) {
  return count == 1 && draw.OneIn(2) ? Shape{} : Shape{count};
}

PROPERTY_TEST(IndexFillTest, MatchesANaiveLoop, 500) {
  const bool in_place = draw.OneIn(2);
  Array input = draw.Input(draw.Type(), draw.AnyShape(), in_place);
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(input.shape(), axis);
  const std::int64_t size = SizeAt(input.shape(), axis);
  const Array index = draw.Index(VectorShape(draw, IndexCount(draw, size)), -size, size);
  const Array value = draw.OnHost(draw.OneIn(2)).Input(input.dtype(), {});
  Array other = draw.Output(input.dtype(), input.shape());
  Array& out = in_place ? input : other;
  RunPlanned<IndexFill>(device(), input, index, value, dim, out);
  std::vector<bool> is_filled(static_cast<std::size_t>(size));
  ForEachPlace(index.shape(),
               [&](const Place& at) { is_filled[Position(index.Value(at), size)] = true; });
  ForEachPlace(out.shape(), [&](const Place& at) {
    out.Set(at, is_filled[at.empty() ? 0 : at[axis]] ? value.Get({}) : input.Get(at));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(IndexFillTest, KeepsALargeIntegerExact) {
  constexpr std::int64_t kValue = (std::int64_t{1} << 53) + 1;
  Array x = Make(kInt64, {3}, {1, 2, 3});
  const Array index = Make(kInt32, {1}, {1});
  const auto plan = IndexFill::Make(x, index, 0.0, 0, x);
  (*plan)(x, index, kValue, 0, x);
  EXPECT_TRUE(x.Holds({1, kValue, 3}));
  (*plan)(x, index, 2.5, 0, x);
  EXPECT_TRUE(x.Holds({1, 2, 3}));
}

DEVICE_TEST(IndexFillTest, ABadIndexIsBadDataOnEveryPath) {
  for (const std::size_t rows : {0, 1, 64}) {  // Nothing to write, a few slices, a streaming pass.
    std::vector<Real> expected;
    for (std::size_t r = 0; r < rows; ++r) expected.insert(expected.end(), {1, 7, 1});
    const Array input = Make(kFloat32, {rows, 3}, std::vector<Real>(3 * rows, 1));
    const Array index = Make(kInt64, {2}, {1, -4});
    Array out = Empty(kFloat32, {rows, 3});
    EXPECT_EQ(BadData([&] { IndexFill::Call(input, index, 7.0, 1, out); }),
              "index_fill: index -4 is out of range for size 3");
    EXPECT_TRUE(device().IsHost() ? out.Matches() : out.Holds(expected));
  }
}

DEVICE_TEST(IndexFillTest, AnOverflowingValueOnTheDeviceWritesNothing) {
  Array x = Make(kInt8, {3}, {1, 2, 3});
  const Array index = Make(kInt64, {1}, {0});
  const Array value = Make(kInt32, {}, {300});
  EXPECT_EQ(BadData([&] { IndexFill::Call(x, index, value, 0, x); }),
            "index_fill: value 300 overflows int8");
  EXPECT_TRUE(x.Holds({1, 2, 3}));
}

DEVICE_TEST(IndexFillTest, AFewRowsOfAHugeTableNeedNoWorkspace) {
  const Tensor table = Like(kFloat32, {100'000'000, 32});
  EXPECT_EQ(IndexFill::Make(table, Like(kInt64, {16}), 0.0, 0, table)->workspace_size_in_bytes(),
            0U);
}

PROPERTY_TEST(IndexReadTest, IndexSelectMatchesANaiveLoop, 500) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(input.shape(), axis);
  const std::int64_t size = SizeAt(input.shape(), axis);
  Shape shape = input.shape();
  if (!shape.empty()) shape[axis] = IndexCount(draw, size);
  const Array index = draw.Index(VectorShape(draw, shape.empty() ? 1 : shape[axis]), 0, size);
  Array out = draw.Output(input.dtype(), shape);
  RunPlanned<IndexSelect>(device(), input, index, dim, out);
  Place from;
  Place entry(1);
  ForEachPlace(shape, [&](const Place& at) {
    from = at;
    if (!at.empty()) {
      entry[0] = at[axis];
      from[axis] = Position(index.Value(entry), size);
    }
    out.Set(at, input.Get(from));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(IndexReadTest, GatherTakesAnEmptyIndexOfAnyDtype) {
  const Array out = Empty(kFloat32, {2, 0});
  Gather::Call(Make(kFloat32, {2}, {1, 2}), Empty(kUInt8, {2, 0}), 0, out);
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(IndexReadTest, GatherMatchesANaiveLoop, 500) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(input.shape(), axis);
  const std::int64_t size = SizeAt(input.shape(), axis);
  Shape shape = input.shape();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (d == axis || draw.OneIn(4))
      shape[d] = d == axis ? IndexCount(draw, size) : draw.Below(shape[d] + 1);
  }
  const Array index = draw.Index(size > 0 && draw.OneIn(3) ? draw.Part(shape) : shape, 0, size);
  Array out = draw.Output(input.dtype(), shape);
  RunPlanned<Gather>(device(), input, index.tensor().Expand(shape), dim, out);
  Place from;
  ForEachPlace(shape, [&](const Place& at) {
    from = at;
    if (!at.empty()) from[axis] = Position(index.Value(at), size);
    out.Set(at, input.Get(from));
  });
  EXPECT_TRUE(out.Matches());
}

// A GPU's block holds four, two or one such row in shared memory, or none.
DEVICE_TEST(IndexReadTest, ReadsWithinRowsOfEachSize) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kUInt8, kFloat16, kInt32, kFloat64}) {
    for (const std::size_t bytes : {2048, 2056, 10008, 12296, 24584, 40000, 49160}) {
      const Shape shape{5, bytes / ElementSize(dtype)};
      const Array input =
          Patterned(Pattern::kMixed, device(), dtype, shape, Shifted(draw.Below(2)));
      const Array index = draw.Index({shape[1] / 3}, 0, static_cast<std::int64_t>(shape[1]));
      Array out = Empty(dtype, {5, shape[1] / 3});
      RunPlanned<IndexSelect>(device(), input, index, 1, out);
      ForEachPlace(out.shape(),
                   [&](const Place& at) { out.Set(at, input.Get({at[0], index.Get({at[1]})})); });
      EXPECT_TRUE(out.Matches()) << bytes;
    }
  }
}

// A GPU reads the aligned rows of a small call with one pack for each thread.
DEVICE_TEST(IndexReadTest, ASmallCallReadsAlignedRowsOfEachWidth) {
  const SmallCalls small_calls;
  for (const DataType dtype : {kUInt8, kFloat16, kInt32, kFloat64}) {
    for (const std::size_t bytes : {16, 1200}) {
      const Array input =
          Patterned(Pattern::kMixed, device(), dtype, {7, bytes / ElementSize(dtype)});
      const Array index = Make(bytes == 16 ? kInt32 : kInt64, {5}, {6, 0, 3, 3, 1});
      Array out = Empty(dtype, {5, input.shape()[1]});
      RunPlanned<IndexSelect>(device(), input, index, 0, out);
      ForEachPlace(out.shape(),
                   [&](const Place& at) { out.Set(at, input.Get({index.Get({at[0]}), at[1]})); });
      EXPECT_TRUE(out.Matches()) << bytes;
    }
  }
}

// The CPU takes such a table in bands of columns.
DEVICE_TEST(IndexReadTest, GathersDownTheColumnsOfAWideTable) {
  Draw draw(device(), 0);
  for (const std::size_t columns : {384, 421}) {
    const Array input = draw.Input(kInt64, {2, 200, columns});
    const Array index = draw.Index({2, 5, columns}, 0, 200);
    Array out = Empty(kInt64, index.shape());
    RunPlanned<Gather>(device(), input, index, 1, out);
    ForEachPlace(out.shape(),
                 [&](const Place& at) { out.Set(at, input.Get({at[0], index.Get(at), at[2]})); });
    EXPECT_TRUE(out.Matches()) << columns;
  }
}

PROPERTY_TEST(IndexReadTest, TakeMatchesANaiveLoop, 300) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  const std::vector<std::uint64_t> elements = input.Flat();
  const auto size = static_cast<std::int64_t>(elements.size());
  const Array index = draw.Index(size == 0 ? Shape{0} : draw.AnyShape(), -size, size);
  Array out = draw.Output(input.dtype(), index.shape());
  RunPlanned<Take>(device(), input, index, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, elements[Position(index.Value(at), size)]); });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(IndexReadTest, ABadIndexNamesItselfAndTheNextCallWorks) {
  const Array input = Make(kFloat32, {3}, {10, 20, 30});
  const Array bad = Make(kInt64, {1}, {3});
  const Array good = Make(kInt64, {1}, {1});
  Array out = Empty(kFloat32, {1});
  EXPECT_EQ(BadData([&] { Gather::Call(input, bad, 0, out); }),
            "gather: index 3 is out of range for size 3");
  EXPECT_TRUE(device().IsHost() ? out.Matches() : out.Holds({NAN}));
  Gather::Call(input, good, 0, /*sparse_grad=*/true, out);
  EXPECT_TRUE(out.Holds({20}));
}

DEVICE_TEST(IndexReadTest, ABadIndexIsAnIndexError) {
  const Array input = Make(kFloat32, {1}, {10});
  const Array index = Make(kInt32, {1}, {1});
  const Array out = Empty(kFloat32, {1});
  const auto run = [&] {
    Take::Call(input, index, out);
    Synchronize(device());
  };
  EXPECT_THROW(run(), IndexError);
}

PROPERTY_TEST(IndexReadTest, ExtremeIndicesAreSkippedOnEveryPath, 60) {
  const Shape shape = draw.Of<Shape>({{5, 3}, {5, 1100}, {512, 8}});
  const Array input = draw.Input(draw.Type(), shape);
  const std::size_t axis = draw.Below(2);
  const auto size = static_cast<std::int64_t>(shape[axis]);
  Array index = draw.Index({shape[axis]}, 0, size);
  const Real bad = draw.Of<Real>({-1, static_cast<Real>(size), Lowest(index.dtype()),
                                  Highest(index.dtype()), index.dtype() == kInt64 ? 0x1p32L : -2});
  index.Set({draw.Below(shape[axis])}, Encode(bad, index.dtype()));
  index.Upload();
  Array out = draw.Output(input.dtype(), shape);
  EXPECT_EQ(BadData([&] { RunPlanned<IndexSelect>(device(), input, index, axis, out); }),
            "index_select: index " + std::to_string(static_cast<std::int64_t>(bad)) +
                " is out of range for size " + std::to_string(size));
  ForEachPlace(device().IsHost() ? Shape{0} : shape, [&](const Place& at) {
    Place from = at;
    from[axis] = index.Get({at[axis]});
    const std::uint64_t poison = IsFloatingPoint(out.dtype()) ? Encode(NAN, out.dtype()) : 0;
    out.Set(at, index.Value({at[axis]}) == bad ? poison : input.Get(from));
  });
  EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
}

DEVICE_TEST(IndexReadTest, EveryIndexIntoAnEmptyTensorIsBad) {
  const Array input = Empty(kFloat32, {0});
  const Array index = Make(kInt64, {1}, {0});
  const Array out = Empty(kFloat32, {1});
  EXPECT_EQ(BadData([&] { Take::Call(input, index, out); }),
            "take: index 0 is out of range for size 0");
  EXPECT_EQ(BadData([&] { IndexSelect::Call(input, index, 0, out); }),
            "index_select: index 0 is out of range for size 0");
  EXPECT_EQ(BadData([&] { IndexFill::Call(input, index, 1.0, 0, input); }),
            "index_fill: index 0 is out of range for size 0");
}

PROPERTY_TEST(IndexReadTest, TakeAlongDimMatchesANaiveLoop, 300) {
  const Shape shape = draw.SmallShape();
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  Shape input_shape = shape;
  Shape index_shape = shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (d == axis) input_shape[d] = 1 + draw.Below(9);
    if (d != axis && draw.OneIn(2)) (draw.OneIn(2) ? input_shape : index_shape)[d] = 1;
  }
  const Array input = draw.Input(draw.Type(), input_shape);
  const std::int64_t size = SizeAt(input_shape, axis);
  const Array indices = draw.Index(index_shape, -size, size);
  Array out = draw.Output(input.dtype(), shape);
  RunPlanned<TakeAlongDim>(device(), input, indices, dim, out);
  ForEachPlace(shape, [&](const Place& at) {
    Place from = at;
    if (!at.empty()) from[axis] = Position(indices.Value(at), size);
    out.Set(at, input.Get(from));
  });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(IndexReadTest, TakeAlongNoDimReadsRowMajorPositions) {
  const Array input = Make(kInt16, {2, 3}, {10, 11, 12, 13, 14, 15}, {.strides = {1, 2}});
  Array out = Empty(kInt16, {4}, {.strides = {-2}});
  TakeAlongDim::Call(input, Make(kInt64, {2, 2}, {5, 1, -3, 0}), out);
  EXPECT_TRUE(out.Holds({15, 11, 13, 10}));
  const Array beyond = Make(kInt64, {2, 2}, {5, 1, 6, 0});
  EXPECT_EQ(BadData([&] { TakeAlongDim::Call(input, beyond, out); }),
            "take_along_dim: index 6 is out of range for size 6");
  const Array row = Make(kInt64, {1, 1}, {9});
  EXPECT_EQ(
      BadData([&] { TakeAlongDim::Call(Like(kInt16, {0, 4}), row, 1, Like(kInt16, {0, 1})); }),
      "take_along_dim: index 9 is out of range for size 4");
  EXPECT_REFUSED(TakeAlongDim::Make(input, Like(kInt64, {3, 1}), 1, out),
                 "take_along_dim: indices has shape [3, 1]; expected one that broadcasts with [2, "
                 "3] in all but dimension 1");
}

}  // namespace
}  // namespace infini::ops::testing
