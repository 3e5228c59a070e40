#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/fixture.h"

#include "base/arange.h"
#include "base/cat.h"
#include "base/diagonal.h"
#include "base/eye.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(DiagonalTest);
DEVICE_SUITE(ArangeTest);

Real DiagonalAt(const Place& at) {
  return static_cast<Real>(at.back()) - static_cast<Real>(at[at.size() - 2]);
}

// `out` may be `input`.
void CheckTriangle(bool is_upper, const Array& input, std::int64_t diagonal, Array& out) {
  const Device device = out.device();
  is_upper ? RunPlanned<Triu>(device, input, diagonal, out)
           : RunPlanned<Tril>(device, input, diagonal, out);
  ForEachPlace(out.shape(), [&](const Place& at) {
    const bool stays = is_upper ? DiagonalAt(at) >= diagonal : DiagonalAt(at) <= diagonal;
    out.Set(at, stays ? input.Get(at) : 0);
  });
  EXPECT_TRUE(out.Matches()) << (is_upper ? "triu " : "tril ") << diagonal;
}

std::int64_t AnyDiagonal(Draw& draw, std::size_t rows, std::size_t columns) {
  if (draw.OneIn(3)) return draw.Of<std::int64_t>({0, 0, 0, 1, 1, -1, INT64_MIN, INT64_MAX});
  return static_cast<std::int64_t>(draw.Below(rows + columns + 3) - rows - 1);
}

PROPERTY_TEST(DiagonalTest, TrianglesMatchANaiveLoop, 300) {
  Shape shape;
  while (shape.size() < 2) shape = draw.OneIn(3) ? draw.AnyShape() : draw.SmallShape();
  const std::int64_t diagonal = AnyDiagonal(draw, shape[shape.size() - 2], shape.back());
  const bool is_in_place = draw.OneIn(3);
  Array input = draw.Input(draw.Type(), shape, is_in_place);
  Array out = draw.Output(input.dtype(), shape);
  CheckTriangle(draw.OneIn(2), input, diagonal, is_in_place ? input : out);
}

DEVICE_TEST(DiagonalTest, TrianglesTakeUnitsOfEveryWidthAcrossTinyMatrices) {
  for (const std::int64_t limit : {INT32_MAX, 0}) {
    const LowOffsetLimit low(limit);
    for (const std::size_t shift : {0, 1, 2, 4, 8}) {
      Array x(device(), kUInt8, {301, 3, 3}, Shifted(shift));
      std::uint64_t count = 0;
      x.Fill([&](auto&) { return 1 + count++ % 255; });
      CheckTriangle(shift % 4 == 0, x, 0, x);
    }
  }
}

PROPERTY_TEST(DiagonalTest, DiagAndEyeMatchANaiveLoop, 100) {
  const Shape shape{draw.Below(40), draw.Below(40)};
  const Array matrix = draw.Input(draw.Type(), shape);
  const DataType dtype = matrix.dtype();
  const std::int64_t diagonal = AnyDiagonal(draw, shape[0], shape[1]);
  Array eye = draw.Output(dtype, shape);
  std::vector<std::uint64_t> found;
  ForEachPlace(shape, [&](const Place& at) {
    eye.Set(at, Encode(at[0] == at[1] ? 1 : 0, dtype));
    if (DiagonalAt(at) == diagonal) found.push_back(matrix.Get(at));
  });
  RunPlanned<Eye>(device(), eye);
  EXPECT_TRUE(eye.Matches());

  Array vector = draw.Output(dtype, {found.size()});
  RunPlanned<Diag>(device(), matrix, diagonal, vector);
  for (std::size_t i = 0; i < found.size(); ++i) vector.Set({i}, found[i]);
  EXPECT_TRUE(vector.Matches());

  const std::int64_t near = diagonal % 5;
  const std::size_t side = found.size() + static_cast<std::size_t>(std::abs(near));
  Array square = draw.Output(dtype, {side, side});
  RunPlanned<Diag>(device(), vector, near, square);
  ForEachPlace(square.shape(), [&](const Place& at) {
    square.Set(at, DiagonalAt(at) == near ? found[std::min(at[0], at[1])] : 0);
  });
  EXPECT_TRUE(square.Matches());
}

DEVICE_TEST(DiagonalTest, RefusesWhatDoesNotFit) {
  const Array x = Empty(kInt8, {3, 3});
  const Tensor row = x.tensor().Select(0, 0);
  EXPECT_REFUSED(Triu::Call(row, row),
                 "triu: input has shape [3]; expected at least two dimensions");
  EXPECT_REFUSED(Tril::Make(x, Like(kInt16, {3, 3})), "tril: out has dtype int16; expected int8");
  EXPECT_REFUSED(Tril::Call(x, x.tensor().Transpose(0, 1)),
                 "tril: out overlaps input; expected the very same view or separate memory");
  EXPECT_REFUSED(Diag::Call(row, x), "diag: out overlaps input; expected separate memory");
  EXPECT_REFUSED(Diag::Call(row, 1, x), "diag: out has shape [3, 3]; expected [4, 4]");
  EXPECT_REFUSED(Diag::Make(Like(kInt8, {}), x),
                 "diag: input has shape []; expected a vector or a matrix");
  EXPECT_REFUSED(Diag::InferOutput(row, INT64_MIN),
                 "diag: diagonal is -9223372036854775808; the size overflows 64 bits");
  EXPECT_REFUSED(Eye::Call(row), "eye: out has shape [3]; expected a matrix");
  EXPECT_TRUE(x.Matches());
}

// Enough bytes for four threads to write around the cache. `Array` would take too long over them.
TEST(StreamingStoresTest, MatchesANaiveLoop) {
  constexpr std::size_t kCount = 1100000;
  std::vector<std::int64_t> in(kCount), got(kCount), want(kCount);
  std::iota(in.begin(), in.end(), 1);
  const Threads threads(4);
  for (const std::size_t width : {11, 1100, 275000}) {
    const Tensor x{in.data(), {kCount / width, width}, kInt64};
    const Tensor out = x.WithData(got.data());
    const std::size_t cut = width / 3;
    const auto at = static_cast<std::int64_t>(cut);
    Cat::Call({x.Slice(1, at, INT64_MAX), x.Slice(1, 0, at)}, 1, out);
    for (std::size_t i = 0; i < kCount; ++i) want[i] = in[i - i % width + (i + cut) % width];
    EXPECT_TRUE(got == want) << "cat " << width;
    Tril::Call(x, at, out);
    for (std::size_t i = 0; i < kCount; ++i) want[i] = i % width <= i / width + cut ? in[i] : 0;
    EXPECT_TRUE(got == want) << "tril " << width;
  }
  Arange::Call(1, kCount + 1, Tensor{got.data(), {kCount}, kInt64});
  EXPECT_TRUE(got == in);
}

PROPERTY_TEST(ArangeTest, MatchesANaiveLoop, 100) {
  const std::size_t size = draw.Below(draw.OneIn(20) ? 70000 : 3000);
  Array out = draw.Output(kAllTypes[1 + draw.Below(kAllTypes.size() - 1)], {size});
  // Eighths, so that every sum is exact.
  const double unit = IsFloatingPoint(out.dtype()) ? 0.125 : 1;
  const double start = unit * (static_cast<double>(draw.Below(200)) - 100);
  const double step = unit * static_cast<double>(1 + draw.Below(9)) * draw.Of({1, -1});
  RunPlanned<Arange>(device(), start, start + step * static_cast<double>(size), step, out);
  for (std::size_t i = 0; i < size; ++i)
    out.Set({i}, Encode(start + step * static_cast<double>(i), out.dtype()));
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(ArangeTest, CountsIntegersExactlyAndFloatsAsPyTorchDoes) {
  const struct {
    Scalar start, end, step;
    DataType dtype;
    std::vector<Real> result;
  } cases[] = {{INT64_MAX - 2, INT64_MAX, 1, kInt64, {0x1p63L - 3, 0x1p63L - 2}},
               {INT64_MIN, INT64_MAX, INT64_MAX, kInt64, {-0x1p63L, -1, 0x1p63L - 2}},
               {UINT64_MAX, UINT64_MAX - 3, -2, kUInt64, {0x1p64L - 1, 0x1p64L - 3}},
               {0, 1, 0.4, kFloat32, {0, 0.4F, 0.8F}},
               {0.5, 2.9, 1.0, kInt32, {0, 1, 2}},
               {0.5, 2.9, 1.0, kInt64, {0, 1}},
               {3, 3, -1, kInt8, {}}};
  for (const auto& [start, end, step, dtype, result] : cases) {
    Array out = Empty(dtype, {result.size()});
    Arange::Call(start, end, step, out);
    EXPECT_TRUE(out.Holds(result));
  }
  EXPECT_EQ(Arange::InferOutput(0, 3).dtype, kInt64);
  EXPECT_EQ(Arange::InferOutput(0, 3.0).dtype, kFloat32);
}

DEVICE_TEST(ArangeTest, ChecksItsNumbersAtEachCall) {
  Array out = Empty(kInt64, {2});
  const auto plan = Arange::Make(2, out);
  EXPECT_REFUSED((*plan)(3, out), "arange: out has shape [2]; expected [3]");
  EXPECT_REFUSED((*plan)(0, 1, 0.5, out),
                 "arange: step is 0.5; expected one that is not 0 as int64");
  EXPECT_REFUSED((*plan)(2, 0, out), "arange: step is 1; expected one that leads from 2 to 0");
  EXPECT_REFUSED((*plan)(INFINITY, out), "arange: end is inf; expected a finite number");
  EXPECT_REFUSED((*plan)(1e30, out), "arange: end is 1e+30; expected a number that fits in int64");
  EXPECT_REFUSED(Arange::InferOutput(0, 1e30),
                 "arange: the range has 1e+30 elements; expected fewer than 2^63");
  EXPECT_REFUSED(Arange::Make(1, Like(kBool, {1})), "arange: the dtype is bool; expected a number");
  EXPECT_TRUE(out.Matches());
  (*plan)(7, 3, -2, out);
  EXPECT_TRUE(out.Holds({7, 5}));
}

}  // namespace
}  // namespace infini::ops::testing
