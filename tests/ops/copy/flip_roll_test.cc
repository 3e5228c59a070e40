#include <cstdint>
#include <numeric>
#include <vector>

#include "base/flip.h"
#include "base/roll.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(FlipRollTest);

// Where `shift` moves the element at `i`.
std::size_t Moved(std::size_t i, std::int64_t shift, std::size_t size) {
  const auto n = static_cast<std::int64_t>(size);
  return static_cast<std::size_t>((static_cast<std::int64_t>(i) + shift % n + n) % n);
}

PROPERTY_TEST(FlipRollTest, FlipMatchesANaiveLoop, 200) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  const Shape& shape = input.shape();
  Dims dims;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (draw.OneIn(2)) dims.push_back(static_cast<std::int64_t>(d));
  }
  Array out = draw.Output(input.dtype(), shape);
  RunPlanned<Flip>(device(), input, dims, out);
  ForEachPlace(shape, [&](const Place& at) {
    Place to = at;
    for (const std::int64_t d : dims) to[d] = shape[d] - 1 - at[d];
    out.Set(to, input.Get(at));
  });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(FlipRollTest, RollMatchesANaiveLoop, 200) {
  const Array input = draw.Input(draw.Type(), draw.AnyShape());
  const Shape& shape = input.shape();
  Dims shifts, dims;
  std::vector<std::size_t> axes(shape.empty() ? 0 : draw.Below(5));
  for (std::size_t& axis : axes) dims.push_back(draw.Dim(shape, axis));
  while (shifts.size() < dims.size() || shifts.empty())
    shifts.push_back(draw.Of<std::int64_t>({0, 1, -1, 3, 16, -37, 1000, INT64_MIN, INT64_MAX}));
  Array out = draw.Output(input.dtype(), shape);
  RunPlanned<Roll>(device(), input, shifts, dims, out);

  const std::vector<std::uint64_t> flat = input.Flat();
  std::vector<std::uint64_t> rolled(flat.size());
  for (std::size_t i = 0; i < flat.size(); ++i) rolled[Moved(i, shifts[0], flat.size())] = flat[i];
  std::size_t position = 0;
  ForEachPlace(shape, [&](const Place& at) {
    Place to = at;
    for (std::size_t k = 0; k < axes.size(); ++k)
      to[axes[k]] = Moved(to[axes[k]], shifts[k], shape[axes[k]]);
    out.Set(to, axes.empty() ? rolled[position++] : input.Get(at));
  });
  EXPECT_TRUE(out.Matches());
}

void RollEveryWidth(Device device) {
  for (const DataType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    Array input(device, dtype, {3, 41});
    input.Fill([](const Place& at) { return at[0] * 41 + at[1]; });
    Array out(device, dtype, {3, 41});
    RunPlanned<Roll>(device, input, Dims{1, 5}, Dims{0, 1}, out);
    ForEachPlace(out.shape(), [&](const Place& at) {
      out.Set({(at[0] + 1) % 3, (at[1] + 5) % 41}, input.Get(at));
    });
    EXPECT_TRUE(out.Matches());
  }
}

DEVICE_TEST(FlipRollTest, EveryWidthWithOffsetsOf64Bits) {
  const LowOffsetLimit limit(10);
  RollEveryWidth(device());
}

DEVICE_TEST(FlipRollTest, EveryWidthInASmallCall) {
  const SmallCalls shortcuts;
  RollEveryWidth(device());
}

// On the CPU, so many threads write a result of this size with non-temporal stores, in short
// pieces.
TEST(CpuFlipRollTest, LargeResultsAreStreamed) {
  const Threads threads(Threads::Count() == 1 ? 1 : 8);
  for (const std::size_t columns : {3, 1025}) {
    const std::size_t rows = (1 << 20) / columns + 1;
    std::vector<std::int64_t> input(rows * columns), flipped(input.size()), rolled(input.size());
    std::iota(input.begin(), input.end(), 0);
    const auto matrix = [&](std::vector<std::int64_t>& values) {
      return Tensor(values.data(), {rows, columns}, kInt64);
    };
    Flip::Call(matrix(input), Dims{1}, matrix(flipped));
    Roll::Call(matrix(input), Dims{5, -2}, Dims{0, 1}, matrix(rolled));
    std::size_t wrong = 0;
    for (std::size_t r = 0; r < rows; ++r) {
      for (std::size_t c = 0; c < columns; ++c) {
        wrong += flipped[r * columns + columns - 1 - c] != input[r * columns + c];
        wrong +=
            rolled[Moved(r, 5, rows) * columns + Moved(c, -2, columns)] != input[r * columns + c];
      }
    }
    EXPECT_EQ(wrong, 0U) << columns;
  }
}

DEVICE_TEST(FlipRollTest, BadDimensionsAreRefused) {
  const Tensor x = Like(kInt8, {2, 3});
  EXPECT_REFUSED(Flip::Make(x, {1, -1}, x),
                 "flip: dims names dimension -1 twice; expected it once");
  EXPECT_REFUSED(Roll::Make(x, {1, 2}, x),
                 "roll: shifts has 2 entries; expected 1, as there are no dims");
  EXPECT_REFUSED(Roll::Make(x, 1, {0, 1}, x),
                 "roll: shifts has 1 entries; expected as many as dims");
  EXPECT_THROW(Roll::Make(x, 1, 2, x), IndexError);
  EXPECT_REFUSED(Flip::Make(x, 0, Like(kInt8, {3, 2})),
                 "flip: out has shape [3, 2]; expected [2, 3]");
}

}  // namespace
}  // namespace infini::ops::testing
