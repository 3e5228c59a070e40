// `RmsNorm`, `FusedAddRmsNorm` and `LayerNorm`.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "rows.h"

#include "base/layer_norm.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(LayerNormTest);

struct NormCase {
  static std::optional<Tensor> TensorOf(const std::optional<Array>& array) {
    return array ? std::optional(array->tensor()) : std::nullopt;
  }

  // `out` may be `input` itself.
  void Expect(const Array& input, Array& out) const {
    std::vector<std::size_t> axes(rank);
    std::iota(axes.begin(), axes.end(), input.shape().size() - rank);
    const auto rows = RowsOf(input.shape(), axes);
    std::vector<std::vector<Real>> normalized;
    normalized.reserve(rows.size());
    for (const auto& places : rows) normalized.push_back(Normalized(input, places));
    if (centers) {
      const Dims sizes(
          Shape(input.shape().end() - static_cast<std::ptrdiff_t>(rank), input.shape().end()));
      RunPlanned<LayerNorm>(input.device(), input, TensorOf(weight), TensorOf(bias), sizes, eps,
                            out);
    } else {
      RunPlanned<RmsNorm>(input.device(), input, TensorOf(weight), eps, out);
    }
    ResultCheck check(out);
    for (std::size_t r = 0; r < rows.size(); ++r) {
      // A centred element is off by a part of the row's spread, which is 1 unless `eps` counts.
      Real spread = 0;
      for (const Real y : normalized[r]) spread = std::min(std::max(spread, std::fabs(y)), Real{1});
      for (std::size_t i = 0; i < rows[r].size(); ++i) {
        const Real w = weight ? weight->Value(rows[r][i]) : 1;
        const Real b = bias ? bias->Value(rows[r][i]) : 0;
        const Real y = normalized[r][i];
        check.Expect(rows[r][i], y * w + b, 12,
                     (std::fabs(y) + (centers ? spread / 4 : 0)) * std::fabs(w) + std::fabs(b));
      }
    }
  }

  std::vector<Real> Normalized(const Array& input, const std::vector<Place>& places) const {
    std::vector<Real> x;
    x.reserve(places.size());
    for (const Place& place : places) x.push_back(input.Value(place));
    const auto count = static_cast<Real>(x.size());
    // The second round removes what the first mean was rounded by.
    for (int round = 0; centers && round < 2; ++round) {
      const Real mean = std::accumulate(x.begin(), x.end(), Real{0}) / count;
      for (Real& each : x) each -= mean;
    }
    const Real root =
        std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), Real{0}) / count + eps);
    for (Real& each : x) each /= root;
    return x;
  }

  bool centers;
  double eps = 1e-5;
  std::size_t rank = 1;
  std::optional<Array> weight{}, bias{};
};

// Rows for a part of a warp, a block and several blocks.
Shape AnyRows(Draw& draw) {
  if (draw.OneIn(2)) {
    const Shape shape = draw.SmallShape();
    return shape.empty() ? Shape{1} : shape;
  }
  const auto count = draw.Of<std::size_t>({1, 2, 9});
  return {count, draw.Of<std::size_t>({300, 5000, 36000}) / count / 4 * 4 + draw.Of({0, 0, 1, 3})};
}

std::optional<Array> AnyParameter(Draw& draw, DataType dtype, const Shape& shape) {
  if (draw.OneIn(4)) return std::nullopt;
  Array parameter = draw.Input(draw.OneIn(3) ? AnyFormat(draw).dtype : dtype, shape);
  FillNormally(parameter, draw.Below(1000));
  return parameter;
}

NormCase AnyNorm(Draw& draw, DataType dtype, const Shape& shape) {
  NormCase norm{.centers = draw.OneIn(2)};
  if (norm.centers && draw.OneIn(3)) norm.rank += draw.Below(shape.size());
  const Shape last(shape.end() - static_cast<std::ptrdiff_t>(norm.rank), shape.end());
  norm.weight = AnyParameter(draw, dtype, last);
  if (norm.centers) norm.bias = AnyParameter(draw, dtype, last);
  return norm;
}

PROPERTY_TEST(LayerNormTest, NormalisesEachRow, 120) {
  const Shape shape = AnyRows(draw);
  const DataType dtype = AnyFormat(draw).dtype;
  const bool is_in_place = draw.OneIn(4);
  Array input = draw.Input(dtype, shape, is_in_place);
  FillNormally(input, draw.seed(), draw.Of<Real>({0, 5}), draw.Of<Real>({0.001, 1, 30}));
  Array out = draw.Output(dtype, shape);
  AnyNorm(draw, dtype, shape).Expect(input, is_in_place ? input : out);
}

// Neighbouring rows, and the parts of a long row, have different scales.
PROPERTY_TEST(LayerNormTest, NoSquareOverflowsOrUnderflows, 80) {
  const Format& format = AnyFormat(draw);
  const Shape shape =
      draw.OneIn(6) ? Shape{1, 17000} : Shape{6, draw.Of<std::size_t>({2, 12, 130, 600})};
  Array input = Empty(format.dtype, shape);
  int exponent = 0;
  input.Fill([&](const Place& place) {
    if (place[1] == 0) exponent = format.AnyExponent(draw) - (draw.OneIn(4) ? 5 : 0);
    if (place[1] == 9000) exponent -= draw.Of({0, 1, 3});
    return Encode(std::ldexp(static_cast<Real>(draw.Below(255)) / 64 - 1.99L, exponent),
                  format.dtype);
  });
  Array out = Empty(format.dtype, shape);
  NormCase{draw.OneIn(2), draw.Of({0.0, 1e-60, 1e-5})}.Expect(input, out);
}

// The mean of such a row lies between two subnormal numbers. The root of 1e-88 is subnormal in
// float32, and 1e-20 hides the underflow of the squares.
DEVICE_TEST(LayerNormTest, SubnormalElementsLoseNoDigits) {
  for (const Format& format : kFormats) {
    for (const std::size_t length : {3, 100}) {
      Array x = Empty(format.dtype, {2, length});
      x.Fill([&](const Place& place) {
        const std::size_t steps = place[0] == 0 ? (place[1] == 0 ? 1 : 0) : 1 + place[1] * 5 % 7;
        return Encode(format.Smallest() * static_cast<Real>(steps), format.dtype);
      });
      for (const double eps : {0.0, 1e-88, 1e-20, 1e-5}) {
        for (const bool centers : {false, true}) {
          SCOPED_TRACE(eps);
          Array out = Empty(format.dtype, x.shape());
          NormCase{centers, eps}.Expect(x, out);
        }
      }
    }
  }
}

DEVICE_TEST(LayerNormTest, ALargeMeanCostsNoDigits) {
  for (const std::size_t length : {7, 4096, 20001}) {
    for (const auto& [dtype, mean] : {std::pair{kFloat32, 1e6}, {kFloat64, 1e15}}) {
      Array x = Empty(dtype, {2, length});
      FillNormally(x, length, mean);
      NormCase{.centers = true}.Expect(x, x);
    }
  }
}

DEVICE_TEST(LayerNormTest, AnOutlierInFirstPlaceCostsNoDigits) {
  Array x = Empty(kFloat32, {4096});
  FillNormally(x, 1);
  x.Set({0}, Encode(1e5, kFloat32));
  x.Upload();
  NormCase{.centers = true}.Expect(x, x);
}

DEVICE_TEST(LayerNormTest, AConstantRowBecomesZeroAtAnyScale) {
  for (const std::size_t length : {5, 17000}) {
    for (const Real value : {0.0, 0.1, 3e38}) {
      for (const double eps : {1e-5, 1e-300}) {
        Array x = Make(kFloat32, {length}, std::vector(length, value));
        LayerNorm::Call(x, std::nullopt, std::nullopt, length, eps, x);
        EXPECT_TRUE(x.Holds(std::vector<Real>(length, 0)));
      }
    }
  }
}

DEVICE_TEST(LayerNormTest, ABadRowDisturbsNoOther) {
  for (const bool centers : {false, true}) {
    Array x = Make(kFloat32, {4, 2}, {1, NAN, 3, 4, INFINITY, 1, -2, 5});
    NormCase{centers}.Expect(x, x);
  }
}

DEVICE_TEST(LayerNormTest, TakesEachDtypeOfWeightAtAnyAlignment) {
  for (const Format& format : kFormats) {
    for (const DataType weight_type : {format.dtype, kFloat32}) {
      for (const std::size_t variant : {0, 1, 2, 3}) {
        NormCase norm{.centers = variant / 2 == 1, .weight = Empty(weight_type, {72})};
        FillNormally(*norm.weight, 1);
        Array x = Empty(format.dtype, {3, 72}, Shifted(variant % 2));
        FillNormally(x, 2);
        norm.Expect(x, x);
      }
    }
  }
}

PROPERTY_TEST(LayerNormTest, FusingGivesTheBitsOfAnAddAndANorm, 60) {
  const Shape shape = AnyRows(draw);
  const DataType dtype = AnyFormat(draw).dtype;
  Array input = draw.Input(dtype, shape, /*is_writable=*/true);
  Array residual = draw.Input(dtype, shape, /*is_writable=*/true);
  FillNormally(input, draw.seed());
  FillNormally(residual, draw.seed() + 1);
  const std::optional<Array> weight = AnyParameter(draw, dtype, {shape.back()});
  Array sum = Empty(dtype, shape);
  sum.Fill([&](const Place& place) {
    const Real a = input.Value(place), b = residual.Value(place);
    return Encode(dtype == kFloat64 ? static_cast<double>(a) + static_cast<double>(b) : a + b,
                  dtype);
  });
  Array norm = Empty(dtype, shape);
  RmsNorm::Call(sum, NormCase::TensorOf(weight), 1e-6, norm);
  norm.Fetch();

  RunPlanned<FusedAddRmsNorm>(device(), input, residual, NormCase::TensorOf(weight));
  ForEachPlace(shape, [&](const Place& place) {
    residual.Set(place, sum.Get(place));
    input.Set(place, norm.Get(place));
  });
  EXPECT_TRUE(residual.Matches());
  EXPECT_TRUE(input.Matches());
}

DEVICE_TEST(LayerNormTest, FusesWithEachDtypeOfWeight) {
  for (const Format& format : kFormats) {
    for (const DataType weight_type : {format.dtype, kFloat32}) {
      Array input = Make(format.dtype, {4}, {1, 2, 3, 4});
      Array residual = Make(format.dtype, {4}, {1, -4, -1, -2});
      const Array weight = Make(weight_type, {4}, {1, 2, 3, 4});
      FusedAddRmsNorm::Call(input, residual, weight.tensor(), 0);
      EXPECT_TRUE(residual.Holds({2, -2, 2, 2}));
      EXPECT_TRUE(input.Holds({1, -2, 3, 4}));
    }
  }
}

// The row is also at another alignment, has other threads, and has no neighbour that is rescaled.
PROPERTY_TEST(LayerNormTest, ARowHasTheSameBitsAlone, 30) {
  const DataType dtype = AnyFormat(draw).dtype;
  const auto length = draw.Of<std::size_t>({3, 64, 197, 1500, 17000});
  const std::size_t count = length > 2000 ? 2 : 20;
  const bool centers = draw.OneIn(2);
  const auto normalize = [&](const Array& x) {
    if (centers) return RunPlanned<LayerNorm>(device(), x, std::nullopt, std::nullopt, length, x);
    RunPlanned<RmsNorm>(device(), x, std::nullopt, x);
  };
  Array batch = Empty(dtype, {count, length});
  FillNormally(batch, draw.seed(), 1);
  batch.Set({0, 0}, Encode(FormatOf(dtype).Largest(), dtype));
  batch.Upload();
  Array row = Empty(dtype, {length}, Shifted(draw.Below(2)));
  row.Fill([&](const Place& place) { return batch.Get({1, place[0]}); });
  normalize(batch);
  batch.Fetch();
  const Threads threads(3);
  normalize(row);
  for (std::size_t i = 0; i < length; ++i) row.Set({i}, batch.Get({1, i}));
  EXPECT_TRUE(row.Matches());
}

DEVICE_TEST(LayerNormTest, RefusesWrongArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor number = Like(kFloat32, {});
  constexpr auto kNone = std::nullopt;
  EXPECT_REFUSED(RmsNorm::Make(Like(kInt32, {2, 3}), kNone, x),
                 "rms_norm: input has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(RmsNorm::Make(number, kNone, number),
                 "rms_norm: input has 0 dimensions; expected at least 1");
  EXPECT_REFUSED(RmsNorm::Make(x, Like(kFloat32, {2}), x),
                 "rms_norm: weight has shape [2]; expected [3]");
  EXPECT_REFUSED(RmsNorm::Make(x, kNone, 1e39, x),
                 "rms_norm: eps is 1e+39; expected a finite float32");
  EXPECT_REFUSED(FusedAddRmsNorm::Make(x, Like(kFloat16, {2, 3}), kNone),
                 "fused_add_rms_norm: residual has dtype float16; expected float32");
  EXPECT_REFUSED(LayerNorm::Make(x, kNone, Like(kInt8, {3}), 3, x),
                 "layer_norm: bias has dtype int8; expected a floating-point one");
  EXPECT_REFUSED(LayerNorm::Make(x, kNone, kNone, 2, x),
                 "layer_norm: normalized_shape is [2]; expected one or more last sizes of [2, 3], "
                 "the shape of input");
  const Array both = Make(kFloat32, {2}, {1, 2});
  EXPECT_THROW(FusedAddRmsNorm::Call(both, both, kNone), Error);
}

}  // namespace
}  // namespace infini::ops::testing
