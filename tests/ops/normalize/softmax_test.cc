// `Softmax`, `LogSoftmax` and `Logsumexp`.

#include <algorithm>
#include <cmath>

#include "rows.h"

#include "base/softmax.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(SoftmaxTest);

constexpr Real kInf = INFINITY;

// A row's elements as `dtype`, and the logarithm of its sum of exponentials, as `max + log`.
struct TrueRow {
  TrueRow(const Array& input, const std::vector<Place>& places, DataType dtype) {
    for (const Place& place : places)
      x.push_back(Decode(Cast(input.Get(place), input.dtype(), dtype), dtype));
    if (x.empty()) return;
    const auto largest = std::ranges::max_element(x);
    max = *largest;
    Real rest = 0;
    for (const Real& each : x)
      rest += &each == &*largest || std::isinf(max) ? 0 : std::exp(each - max);
    log =
        std::ranges::any_of(x, [](Real each) { return std::isnan(each); }) ? NAN : std::log1p(rest);
  }

  // The difference from the maximum is rounded, and its exponential magnifies that.
  Real StepsOfLog() const { return 8 + (log > 0 ? 2 * std::fabs(std::log(log)) : 0); }

  std::vector<Real> x;
  Real max = -kInf;
  Real log = 0;
};

// `out` may be `input` itself.
template <class Key>
void ExpectSoftmax(const Array& input, std::int64_t dim, Array& out) {
  const auto rank = static_cast<std::int64_t>(input.shape().size());
  std::vector<std::size_t> axes;
  if (rank > 0) axes.push_back(static_cast<std::size_t>((dim + rank) % rank));
  const auto rows = RowsOf(input.shape(), axes);
  std::vector<TrueRow> truths;
  truths.reserve(rows.size());
  for (const auto& places : rows) truths.emplace_back(input, places, out.dtype());
  RunPlanned<Key>(input.device(), input, dim, out);
  ResultCheck check(out);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const TrueRow& row = truths[r];
    for (std::size_t i = 0; i < row.x.size(); ++i) {
      const Real log = std::isinf(row.max) ? NAN : row.x[i] - row.max - row.log;
      if constexpr (std::is_same_v<Key, LogSoftmax>) {
        check.Expect(rows[r][i], log, row.StepsOfLog(), std::fabs(log));
      } else {
        const Real want = std::exp(log);
        check.Expect(rows[r][i], want, 16 + 2 * std::min<Real>(std::fabs(log), 1000), want);
      }
    }
  }
}

void ExpectLogsumexp(Draw& draw, const Array& input, const std::vector<std::size_t>& axes) {
  const bool keepdim = draw.OneIn(2);
  const TensorSpec spec = Logsumexp::InferOutput(input, axes, keepdim);
  Array out = draw.Output(spec.dtype, {spec.shape.begin(), spec.shape.end()});
  RunPlanned<Logsumexp>(input.device(), input, Dims(axes), keepdim, out);
  ResultCheck check(out);
  const auto rows = RowsOf(input.shape(), axes);
  auto places = rows.begin();
  ForEachPlace(out.shape(), [&](const Place& place) {
    const TrueRow row(input, *places++, out.dtype());
    check.Expect(place, row.max + row.log, row.StepsOfLog(), row.log + std::fabs(row.max) / 8);
  });
}

// Rows or columns for a part of a warp, a block and several blocks, or any shape.
Shape AnyRows(Draw& draw, std::size_t& axis, std::int64_t& dim) {
  if (draw.OneIn(2)) {
    const Shape shape = draw.SmallShape();
    dim = draw.Dim(shape, axis);
    return shape;
  }
  const auto count = draw.Of<std::size_t>({1, 2, 9, 40});
  const std::size_t length =
      draw.Of<std::size_t>({200, 6000, 40000}) / count / 4 * 4 + draw.Of({0, 0, 1, 3});
  axis = draw.Below(2);
  dim = static_cast<std::int64_t>(axis);
  return axis == 0 ? Shape{length, count} : Shape{count, length};
}

Array AnyLogits(Draw& draw, DataType dtype, const Shape& shape, bool is_writable) {
  Array input = draw.Keys(dtype, shape, is_writable);
  if (IsFloatingPoint(dtype) && !draw.OneIn(3))
    FillNormally(input, draw.seed(), draw.Of<Real>({0, -1000}), draw.Of<Real>({0.1, 3, 40}));
  return input;
}

PROPERTY_TEST(SoftmaxTest, DividesTheExponentialsByTheirSum, 150) {
  std::size_t axis = 0;
  std::int64_t dim = 0;
  const Shape shape = AnyRows(draw, axis, dim);
  const DataType dtype = AnyFormat(draw).dtype;
  const bool is_in_place = draw.OneIn(4);
  Array input =
      AnyLogits(draw, is_in_place || !draw.OneIn(4) ? dtype : draw.Type(), shape, is_in_place);
  Array out = draw.Output(dtype, shape);
  const auto expect = draw.OneIn(2) ? ExpectSoftmax<Softmax> : ExpectSoftmax<LogSoftmax>;
  expect(input, dim, is_in_place ? input : out);
}

PROPERTY_TEST(SoftmaxTest, LogsumexpTakesAnyDimensions, 100) {
  std::size_t axis = 0;
  std::int64_t dim = 0;
  const Shape shape = AnyRows(draw, axis, dim);
  std::vector<std::size_t> axes;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (d == axis || draw.OneIn(4)) axes.push_back(d);
  }
  const DataType dtype = draw.OneIn(6) ? draw.Type() : AnyFormat(draw).dtype;
  ExpectLogsumexp(draw, AnyLogits(draw, dtype, shape, false), axes);
}

DEVICE_TEST(SoftmaxTest, TakesEachDtypeAtAnyLengthAndAlignment) {
  Draw draw(device(), 1);
  for (const Format& format : kFormats) {
    for (const auto& [length, shift] :
         {std::pair<std::size_t, std::size_t>{4, 0}, {4, 1}, {16400, 0}, {16400, 1}}) {
      Array input = Empty(format.dtype, {length}, Shifted(shift));
      FillNormally(input, shift, 0, 3);
      Array out = Empty(format.dtype, {length});
      ExpectSoftmax<Softmax>(input, 0, out);
      Array single = Empty(kFloat32, {length});
      ExpectSoftmax<LogSoftmax>(input, 0, single);
      ExpectLogsumexp(draw, input, {0});
    }
  }
}

// A GPU merges the partials of such a column in two levels.
DEVICE_TEST(SoftmaxTest, TakesAColumnOfManyChunks) {
  Draw draw(device(), 1);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    Array input = Empty(dtype, {263000}, {{2}});
    FillNormally(input, 1);
    ExpectLogsumexp(draw, input, {0});
    ExpectSoftmax<Softmax>(input, 0, input);
  }
}

DEVICE_TEST(SoftmaxTest, AMaskedVocabularyGivesExactZeros) {
  constexpr std::size_t kLength = 131072;
  std::vector<Real> values(kLength, -kInf);
  values[kLength - 2] = 1000;
  values[kLength - 1] = 1001;
  const Array input = Make(kFloat32, {kLength}, values);
  Array out = Empty(kFloat32, {kLength});
  Softmax::Call(input, 0, out);
  std::ranges::fill(values, 0);
  EXPECT_NEAR(values[kLength - 2] = out.Fetch().Value({kLength - 2}), 0.268941, 1e-6);
  EXPECT_NEAR(values[kLength - 1] = out.Value({kLength - 1}), 0.731059, 1e-6);
  EXPECT_TRUE(out.Holds(values));
  Array sum = Empty(kFloat32, {});
  Logsumexp::Call(input, 0, sum);
  EXPECT_NEAR(sum.Fetch().Value({}), 1001.31326, 1e-4);
}

DEVICE_TEST(SoftmaxTest, ABadRowDisturbsNoOther) {
  const Array input =
      Make(kFloat32, {5, 2}, {-kInf, -kInf, 0, kInf, NAN, kInf, -kInf, 7, 3e38, -3e38});
  Array out = Empty(kFloat32, {5, 2});
  ExpectSoftmax<Softmax>(input, 1, out);
  EXPECT_TRUE(std::isnan(out.Value({1, 0})));
  EXPECT_EQ(out.Value({3, 1}), 1);
  Array sums = Empty(kFloat32, {5});
  Logsumexp::Call(input, 1, sums);
  EXPECT_EQ(sums.Fetch().Value({0}), -kInf);
  EXPECT_EQ(sums.Value({1}), kInf);
  EXPECT_TRUE(std::isnan(sums.Value({2})));
  EXPECT_EQ(sums.Value({3}), 7);
}

DEVICE_TEST(SoftmaxTest, TheLogarithmOfANearCertaintyKeepsItsDigits) {
  Array x = Make(kFloat32, {2}, {0, -30});
  LogSoftmax::Call(x, 0, x);
  EXPECT_NEAR(x.Fetch().Value({0}) / -std::exp(-30.0), 1, 1e-6);
}

// The row is also computed in place, at another alignment and with other threads.
PROPERTY_TEST(SoftmaxTest, ARowHasTheSameBitsAlone, 30) {
  const DataType dtype = AnyFormat(draw).dtype;
  const auto length = draw.Of<std::size_t>({3, 21, 64, 197, 1500, 17000});
  const std::size_t count = length > 2000 ? 2 : draw.Of({3, 20});
  const bool is_column = draw.OneIn(2);
  const auto stride = static_cast<std::ptrdiff_t>(is_column ? count : 1);
  Array batch = Empty(dtype, {count, length}, is_column ? Placement{{1, stride}} : Placement{});
  FillNormally(batch, draw.seed(), 0, 3);
  Array out = Empty(dtype, {count, length}, is_column ? Placement{{1, stride}} : Placement{});
  Softmax::Call(batch, 1, out);
  out.Fetch();

  const Threads threads(3);
  Array row = Empty(dtype, {length}, {{stride}, draw.Below(2)});
  row.Fill([&](const Place& place) { return batch.Get({1, place[0]}); });
  RunPlanned<Softmax>(device(), row, 0, row);
  for (std::size_t i = 0; i < length; ++i) row.Set({i}, out.Get({1, i}));
  EXPECT_TRUE(row.Matches());
}

DEVICE_TEST(SoftmaxTest, TakesTheArgumentsOfAten) {
  const Array input = Make(kBFloat16, {2}, {5, 5});
  Array single = Empty(kFloat32, {2});
  Softmax::Call(input, 0, true, single);
  EXPECT_TRUE(single.Holds({0.5, 0.5}));
  EXPECT_EQ(LogSoftmax::InferOutput(input, 0, true).dtype, kFloat32);
  EXPECT_EQ(LogSoftmax::InferOutput(input, 0, false).dtype, kBFloat16);
  EXPECT_REFUSED(Softmax::Make(input, 0, false, single),
                 "softmax: out has dtype float32; expected bfloat16");
  EXPECT_REFUSED(
      Softmax::Make(single, 0, true, single),
      "softmax: half_to_float is set, but input has dtype float32; expected float16 or bfloat16");
}

DEVICE_TEST(SoftmaxTest, RefusesIntegersAndWrongShapes) {
  const Tensor x = Like(kFloat32, {2, 3});
  EXPECT_REFUSED(Softmax::InferOutput(Like(kInt32, {2}), 0),
                 "softmax: input has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(LogSoftmax::Make(x, 0, Like(kInt32, {2, 3})),
                 "log_softmax: out has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(Softmax::Make(x, 0, kFloat64, x),
                 "softmax: out has dtype float32; expected float64, as dtype says");
  EXPECT_REFUSED(Softmax::Make(x, 0, Like(kFloat32, {3, 2})),
                 "softmax: out has shape [3, 2]; expected [2, 3]");
  EXPECT_THROW(Softmax::Make(x, 2, x), IndexError);
  EXPECT_REFUSED(Logsumexp::Make(x, Dims{1, -1}, Like(kFloat32, {2})),
                 "logsumexp: dim is [1, -1]; expected dimension 1 only once");
}

}  // namespace
}  // namespace infini::ops::testing
