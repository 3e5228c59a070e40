#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "support/fixture.h"

#include "base/all_any.h"
#include "base/dist.h"
#include "base/equal.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/variance.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Reals = std::vector<Real>;
using Bits = std::vector<std::uint64_t>;

DEVICE_SUITE(ReductionTest);

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

// Which dimensions of a shape are reduced.
struct Cut {
  Cut(Shape shape, std::vector<std::int64_t> dims, bool keepdim = false)
      : shape(std::move(shape)), dims(std::move(dims)), keepdim(keepdim) {}

  static Cut Any(Draw& draw, bool has_one_dim = false) {
    Cut cut(draw.OneIn(4) ? draw.AnyShape() : draw.SmallShape(), {}, draw.OneIn(3));
    for (std::size_t d = 0; d < cut.shape.size(); ++d) {
      if (draw.OneIn(2) || (has_one_dim && !cut.dims.empty())) continue;
      cut.dims.insert(draw.OneIn(2) ? cut.dims.begin() : cut.dims.end(),
                      static_cast<std::int64_t>(draw.OneIn(2) ? d : d - cut.shape.size()));
    }
    return cut;
  }

  bool Reduces(std::size_t d) const {
    const auto has = [&](std::size_t dim) {
      return std::count(dims.begin(), dims.end(), static_cast<std::int64_t>(dim)) > 0;
    };
    return dims.empty() || has(d) || has(d - shape.size());
  }
  Shape Part(bool reduced) const {
    Shape part = shape;
    for (std::size_t d = 0; d < shape.size(); ++d) part[d] = Reduces(d) == reduced ? shape[d] : 1;
    return part;
  }
  std::size_t Length() const { return Count(Part(true)); }
  // What is left of a shape or a place.
  Shape Kept(const Shape& whole) const {
    Shape kept;
    for (std::size_t d = 0; d < whole.size(); ++d) {
      if (keepdim || !Reduces(d)) kept.push_back(whole[d]);
    }
    return kept;
  }
  Shape Result() const { return Kept(Part(false)); }

  // Calls `visit(place, elements)` for each output.
  void ForEachOutput(const Array& input,
                     const std::function<void(const Place&, const Bits&)>& visit) const {
    ForEachPlace(Part(false), [&](const Place& output) {
      Bits elements;
      Place at = output;
      ForEachPlace(Part(true), [&](const Place& within) {
        for (std::size_t d = 0; d < at.size(); ++d) at[d] = output[d] + within[d];
        elements.push_back(input.Get(at));
      });
      visit(Kept(output), elements);
    });
  }

  Shape shape;
  std::vector<std::int64_t> dims;
  bool keepdim;
};

Reals Decoded(const Bits& elements, DataType dtype) {
  Reals values;
  values.reserve(elements.size());
  for (const std::uint64_t bits : elements) values.push_back(Decode(bits, dtype));
  return values;
}

Array& Jitter(Draw& draw, Array& input, Real middle = 0) {
  return input.Fill([&](auto&) {
    return Encode(middle + static_cast<Real>(draw.Below(4001)) / 1000 - 2, input.dtype());
  });
}

template <class First, class Second, class... Arguments>
void RunEither(bool is_first, const Arguments&... arguments) {
  is_first ? RunPlanned<First>(TestedDevice(), arguments...)
           : RunPlanned<Second>(TestedDevice(), arguments...);
}

// Each output is within rounding of `reference(elements)`, and nothing else was written.
void ExpectNear(const Cut& cut, const Array& input, Array& out,
                const std::function<Real(const Reals&)>& reference, Real tolerance = 3e-6) {
  if (out.dtype() != kFloat32) tolerance = out.dtype() == kFloat64 ? 1e-13 : 5e-3;
  EXPECT_TRUE(out.Fetch().Matches());
  int failures = 0;
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    const Real exact = reference(Decoded(elements, input.dtype()));
    const Real got = out.Value(at);
    if (got == Decode(Encode(exact, out.dtype()), out.dtype()) ||
        (std::isnan(got) && std::isnan(exact)) ||
        std::abs(got - exact) <= tolerance * std::abs(exact) + (out.dtype() == kFloat16 ? 1e-7 : 0))
      return;
    if (++failures < 3)
      ADD_FAILURE() << got << " is not " << exact << " in " << out.tensor().ToString();
  });
}

Real SumOf(const Reals& values) { return std::accumulate(values.begin(), values.end(), 0.0L); }

Real VarianceOf(const Reals& values, Real correction) {
  const auto count = static_cast<Real>(values.size());
  const Real mean = SumOf(values) / count;
  Real squares = 0;
  for (const Real x : values) squares += (x - mean) * (x - mean);
  return values.empty() ? kNan : squares / std::max<Real>(count - correction, 0);
}

Real NormOf(const Reals& values, double p) {
  Real total = p == -kInf ? kInf : 0;
  for (const Real x : values) {
    if (std::isinf(p)) {
      total = p > 0 ? std::max(total, std::abs(x)) : std::min(total, std::abs(x));
    } else {
      total +=
          p == 0 ? Real{x != 0 ? 1.0 : 0.0} : Real{std::pow(std::abs(static_cast<double>(x)), p)};
    }
  }
  return p == 0 || std::isinf(p) ? total : std::pow(total, 1 / Real{p});
}

// With elements whose total is exact in whatever order they are combined.
void CheckTotal(Draw& draw, const Cut& cut, Array& input, Array& out, bool multiplies) {
  const DataType from = input.dtype();
  const DataType to = out.dtype();
  const bool has_sign = from != kBool && !IsUnsigned(from);
  const std::size_t length = cut.Length();
  input.Fill([&](auto&) {
    if (!IsFloatingPoint(to) && !IsFloatingPoint(from))
      return draw.Element(from) | (multiplies && !draw.OneIn(4 * length) ? 1 : 0);
    if (!multiplies) return Encode(static_cast<Real>(draw.Below(5)) - (has_sign ? 2 : 0), from);
    return Encode((has_sign && draw.OneIn(2) ? -1 : 1) * (draw.Below(length) < 6 ? 2 : 1), from);
  });
  RunEither<Prod, Sum>(multiplies, input, cut.dims, cut.keepdim, out);
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    std::uint64_t integer = multiplies ? 1 : 0;
    Real real = integer;
    for (const std::uint64_t element : elements) {
      const std::uint64_t bits = Cast(element, from, to);
      const Real value = Decode(bits, to);
      integer = multiplies ? integer * bits : integer + bits;
      if (!IsInteger(to)) real = multiplies ? real * value : real + value;
    }
    out.Set(at, IsInteger(to) ? integer : Encode(real, to));
  });
  EXPECT_TRUE(out.Matches()) << (multiplies ? "prod of " : "sum of ") << input.tensor().ToString();
}

// The position of the first NaN, or else of the first smallest or largest.
std::size_t BestOf(const Reals& values, bool is_max) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < values.size() && !std::isnan(values[best]); ++i) {
    if (std::isnan(values[i]) || (is_max ? values[i] > values[best] : values[i] < values[best]))
      best = i;
  }
  return best;
}

void CheckIndices(const Cut& cut, const Array& input, Array& out, bool is_max) {
  const auto dim = cut.dims.empty() ? std::nullopt : std::optional(cut.dims[0]);
  RunEither<Argmax, Argmin>(is_max, input, dim, cut.keepdim, out);
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    out.Set(at, BestOf(Decoded(elements, input.dtype()), is_max));
  });
  EXPECT_TRUE(out.Matches()) << (is_max ? "argmax of " : "argmin of ") << input.tensor().ToString();
}

DataType AnyFloat(Draw& draw) { return draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64}); }

PROPERTY_TEST(ReductionTest, SumsAndProductsMatchANaiveLoop, 300) {
  const Cut cut = Cut::Any(draw);
  Array input = draw.Input(draw.Type(), cut.shape);
  Array out =
      draw.Output(draw.OneIn(3) ? draw.Type() : Sum::InferOutput(input).dtype, cut.Result());
  CheckTotal(draw, cut, input, out, draw.OneIn(3));
}

PROPERTY_TEST(ReductionTest, MeansAndVariancesMatchANaiveLoop, 150) {
  const Cut cut = Cut::Any(draw);
  Array out = draw.Output(AnyFloat(draw), cut.Result());
  if (draw.OneIn(3)) {
    Array input = draw.Input(draw.Type(), cut.shape);
    input.Fill([&](auto&) { return Encode(static_cast<Real>(draw.Below(5)), input.dtype()); });
    RunPlanned<Mean>(device(), input, cut.dims, cut.keepdim, out);
    return ExpectNear(cut, input, out,
                      [](const Reals& x) { return SumOf(x) / static_cast<Real>(x.size()); });
  }
  Array input = draw.Input(out.dtype(), cut.shape);
  Jitter(draw, input, draw.Of({0, 100}));
  const double correction = draw.Of({0.0, 1.0, 2.5});
  const bool is_var = draw.OneIn(2);
  RunEither<Var, Std>(is_var, input, cut.dims, correction, cut.keepdim, out);
  ExpectNear(cut, input, out, [&](const Reals& x) {
    return is_var ? VarianceOf(x, correction) : std::sqrt(VarianceOf(x, correction));
  });
}

PROPERTY_TEST(ReductionTest, NormsOfEveryOrderMatchANaiveLoop, 150) {
  const Cut cut = Cut::Any(draw);
  const double p = draw.Of({0.0, 1.0, 2.0, 3.0, 0.5, -1.0, -2.5, kInf, -kInf});
  if (cut.Length() == 0 && (p < 0 || p == kInf)) return;
  Array input = draw.Input(AnyFloat(draw), cut.shape);
  const DataType wider = input.tensor().element_size() == 2 ? kFloat32 : kFloat64;
  Array out = draw.Output(draw.OneIn(4) ? wider : input.dtype(), cut.Result());
  RunPlanned<linalg::VectorNorm>(device(), Jitter(draw, input), p, cut.dims, cut.keepdim, out);
  ExpectNear(cut, input, out, [&](const Reals& x) { return NormOf(x, p); });
}

PROPERTY_TEST(ReductionTest, ExtremesMatchANaiveLoop, 300) {
  const bool gives_places = draw.OneIn(2);
  const Cut cut = Cut::Any(draw, gives_places);
  if (cut.Length() == 0) return;
  const Array input = draw.Keys(draw.Type(), cut.shape);
  const bool is_max = draw.OneIn(2);
  Array out = draw.Output(gives_places ? draw.Of({kInt32, kInt64}) : input.dtype(), cut.Result());
  if (gives_places) return CheckIndices(cut, input, out, is_max);
  RunEither<Amax, Amin>(is_max, input, cut.dims, cut.keepdim, out);
  // Over several dimensions, which of two zeros or NaNs comes first depends on the layout.
  out.Fetch();
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    const std::uint64_t best = elements[BestOf(Decoded(elements, input.dtype()), is_max)];
    const Real value = Decode(best, input.dtype());
    const bool is_alike =
        (out.Value(at) == value || (std::isnan(out.Value(at)) && std::isnan(value))) &&
        std::count(elements.begin(), elements.end(), out.Get(at)) > 0;
    if (cut.dims.size() == 1 || !is_alike) out.Set(at, best);
  });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(ReductionTest, MinAndMaxGiveValuesWithTheirIndices, 100) {
  const Cut cut = Cut::Any(draw, true);
  if (cut.Length() == 0 || cut.dims.empty()) return;
  const Array input = draw.Keys(draw.Type(), cut.shape);
  Array values = draw.Output(input.dtype(), cut.Result());
  Array indices = draw.Output(draw.Of({kInt32, kInt64}), cut.Result());
  const bool is_max = draw.OneIn(2);
  RunEither<Max, Min>(is_max, input, cut.dims[0], cut.keepdim, values, indices);
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    indices.Set(at, BestOf(Decoded(elements, input.dtype()), is_max));
    values.Set(at, elements[indices.Get(at)]);
  });
  EXPECT_TRUE(values.Matches());
  EXPECT_TRUE(indices.Matches());
}

PROPERTY_TEST(ReductionTest, RenormScalesTheSlicesThatAreTooLong, 40) {
  const Shape shape{draw.Below(6), 1 + draw.Below(40), 1 + draw.Below(4)};
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  const double p = draw.Of({1.0, 2.0, 2.5, kInf});
  Array input = draw.Output(AnyFloat(draw), shape);
  Jitter(draw, input);
  std::vector<Reals> slices(shape[axis]);
  Reals before;
  ForEachPlace(shape, [&](const Place& at) {
    slices[at[axis]].push_back(input.Value(at));
    before.push_back(input.Value(at));
  });
  const auto limit = static_cast<double>(slices.empty() ? 1 : 0.99 * NormOf(slices[0], p));
  Reals factors;
  for (const Reals& slice : slices)
    factors.push_back(NormOf(slice, p) > limit ? limit / (NormOf(slice, p) + 1e-7) : 1);
  Array other = draw.Output(input.dtype(), shape);
  Array& out = draw.OneIn(2) ? input : other;
  RunPlanned<Renorm>(device(), input, p, dim, limit, out);
  EXPECT_TRUE(out.Fetch().Matches());
  const Real tolerance = input.tensor().element_size() == 2 ? 1e-2 : 3e-6;
  auto x = before.begin();
  ForEachPlace(shape, [&](const Place& at) {
    const Real exact = *x++ * factors[at[axis]];
    EXPECT_LE(std::abs(out.Value(at) - exact), tolerance * std::abs(exact));
  });
}

DEVICE_TEST(ReductionTest, DistIsTheNormOfTheDifference) {
  const Array x = Make(kFloat32, {2, 2}, {1, 7, 3, 5});
  const Array row = Make(kInt8, {2}, {1, 5});
  Array out = Empty(kFloat32, {});
  for (const auto& [p, distance] : {std::pair{0.0, 2}, {1.0, 4}, {kInf, 2}, {-kInf, 0}}) {
    RunPlanned<Dist>(device(), row, x, p, out);
    EXPECT_TRUE(out.Holds({static_cast<Real>(distance)})) << p;
  }
  Dist::Call(x, Scalar(3.0).AsTensor(), out);
  EXPECT_TRUE(out.Holds({std::sqrt(24.0F)}));
  Dist::Call(Like(kFloat32, {0, 2}), row, out);
  EXPECT_TRUE(out.Holds({0}));
}

DEVICE_TEST(ReductionTest, EqualFindsAnyOneDifference) {
  const auto are_equal = [&](const Tensor& a, const Tensor& b) {
    Array out = Empty(kBool, {});
    RunPlanned<Equal>(device(), a, b, out);
    out.Fetch();
    EXPECT_LE(out.Get({}), 1U);
    return out.Get({}) == 1;
  };
  const Shape shape{150, 120};
  const Array x = Make(kInt8, shape, Reals(Count(shape), 1));
  Array y = Make(kFloat32, shape, Reals(Count(shape), 1), {.strides = {1, 150}});
  EXPECT_TRUE(are_equal(x, y));
  EXPECT_FALSE(are_equal(x, y.tensor().Slice(0, 0, 1)));
  EXPECT_TRUE(are_equal(Like(kInt8, {0, 2}), Like(kBool, {0, 2})));
  for (const Place& at : {Place{0, 3}, Place{149, 119}}) {
    y.Set(at, Encode(kNan, kFloat32));
    y.Upload();
    EXPECT_FALSE(are_equal(x, y));
    EXPECT_FALSE(are_equal(y, y));
    y.Set(at, Encode(1, kFloat32));
  }
}

PROPERTY_TEST(ReductionTest, AllAndAnyMatchANaiveLoop, 100) {
  const Cut cut = Cut::Any(draw);
  const bool is_all = draw.OneIn(2);
  Array input = draw.Input(draw.Type(), cut.shape);
  input.Fill([&, length = cut.Length()](auto&) {
    const bool is_zero = draw.OneIn(length + 1) == is_all;
    return is_zero ? Encode(draw.Of({0.0, -0.0}), input.dtype()) : draw.Element(input.dtype()) | 1;
  });
  Array out = draw.Output(draw.Of({kBool, kUInt8}), cut.Result());
  RunEither<All, Any>(is_all, input, cut.dims, cut.keepdim, out);
  cut.ForEachOutput(input, [&](const Place& at, const Bits& elements) {
    const Reals values = Decoded(elements, input.dtype());
    const auto zeros = static_cast<std::size_t>(std::count(values.begin(), values.end(), 0));
    out.Set(at, (is_all ? zeros == 0 : zeros < values.size()) ? 1 : 0);
  });
  EXPECT_TRUE(out.Matches());
}

// Each shares its outputs among blocks and among tasks: rows, columns, few columns, and short runs.
const Cut kLongCuts[] = {
    {{70001}, {0}}, {{2200, 36}, {0}}, {{22000, 3}, {0}}, {{9000, 2, 9}, {0, 2}}};

DEVICE_TEST(ReductionTest, LongReductionsOfEveryWidthAreSplit) {
  Draw draw(device(), 1);
  for (const DataType dtype : {kInt8, kBFloat16, kFloat32, kFloat64}) {
    for (const Cut& cut : kLongCuts) {
      if (dtype != kFloat32 && &cut > kLongCuts + 1) continue;
      const DataType whole = dtype == kBFloat16  ? kInt16
                             : dtype == kFloat32 ? kInt32
                             : dtype == kFloat64 ? kInt64
                                                 : dtype;
      Array integers = Empty(whole, cut.shape);
      Array counts = Empty(kInt64, cut.Result());
      CheckTotal(draw, cut, integers, counts, false);
      if (cut.dims.size() == 1) CheckIndices(cut, integers, counts, true);
      if (dtype == kInt8) continue;
      Array input = Empty(dtype, cut.shape);
      Array out = Empty(dtype, cut.Result());
      CheckTotal(draw, cut, input, out, false);
      RunPlanned<Var>(device(), input, cut.dims, out);
      ExpectNear(cut, input, out, [](const Reals& x) { return VarianceOf(x, 1); });
      RunPlanned<Norm>(device(), input, 3, cut.dims, out);
      ExpectNear(cut, input, out, [](const Reals& x) { return NormOf(x, 3); });
    }
  }
}

DEVICE_TEST(ReductionTest, TheFirstIndexIsThatOfRowMajorOrderInATransposedInput) {
  Draw draw(device(), 2);
  for (const std::ptrdiff_t rows : {5, 70}) {
    const Cut cut({static_cast<std::size_t>(rows), 300}, {});
    Array input = Empty(kFloat16, cut.shape, {.strides = {1, rows}});
    Array out = Empty(kInt64, {});
    input.Fill([&](auto&) { return Encode(draw.OneIn(100) ? 1 : 0, kFloat16); });
    CheckIndices(cut, input, out, true);
  }
}

DEVICE_TEST(ReductionTest, VariancesKeepTheirDigitsBesideALargeMean) {
  Draw draw(device(), 3);
  for (const Cut& cut : {kLongCuts[0], kLongCuts[1], Cut({40, 5}, {1}), Cut({9, 100}, {1})}) {
    Array input = Empty(kFloat32, cut.shape);
    Array out = Empty(kFloat32, cut.Result());
    Jitter(draw, input, 1e6);
    for (const Real first : {1e6, 0.0}) {  // Nor does an outlier in first place cost many.
      input.Set(Place(cut.shape.size()), Encode(first, kFloat32));
      input.Upload();
      Var::Call(input, cut.dims, out);
      ExpectNear(
          cut, input, out, [](const Reals& x) { return VarianceOf(x, 1); },
          first == 0 ? 1e-5 : 1e-6);
    }
  }
}

// One after the other, these would be off by 0.4%.
DEVICE_TEST(ReductionTest, LongSumsAreAsAccurateAsPairwiseOnes) {
  constexpr std::size_t kLength = 1 << 19;
  const Array tenths = Make(kFloat32, {8}, Reals(8, 0.1));
  for (const std::size_t width : {1, 8}) {
    const Tensor many = tenths.tensor().Slice(0, 0, width).Expand({kLength, width});
    Array out = Empty(kFloat32, {width});
    Sum::Call(many, 0, out);
    out.Fetch();
    EXPECT_NEAR(static_cast<double>(out.Value({0})) / (kLength * double{0.1F}), 1, 5e-7);
  }
}

DEVICE_TEST(ReductionTest, BitsDependOnNeitherAlignmentNorThreads) {
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    for (const Cut& cut : {kLongCuts[0], kLongCuts[1], Cut({20, 1000}, {1})}) {
      std::vector<Bits> results;
      for (const std::size_t shift : {0, 1, 6}) {
        const Threads threads(shift == 1 ? 3 : 1);
        Draw draw(device(), 4);
        Array input = Empty(dtype, cut.shape, Shifted(shift));
        Array out = Empty(kFloat32, cut.Result());
        Sum::Call(Jitter(draw, input), cut.dims, out);
        results.push_back(out.Fetch().Flat());
        EXPECT_EQ(results.back(), results.front()) << input.tensor().ToString();
      }
    }
  }
}

DEVICE_TEST(ReductionTest, NanAndInfinitySpreadAsInPyTorch) {
  const Array x = Make(kFloat32, {3, 3}, {1, kNan, 2, 1, kInf, 0, -0.0, 3e30, -3e30});
  Array out = Empty(kFloat32, {3});
  Sum::Call(x, 1, out);
  EXPECT_TRUE(out.Holds({kNan, kInf, 0}));
  Prod::Call(x.tensor().Slice(1, 0, 2), 1, out);
  EXPECT_TRUE(out.Holds({kNan, kInf, -0.0}));
  Var::Call(x, 1, out);
  EXPECT_TRUE(out.Holds({kNan, kNan, kInf}));
  Amin::Call(x, 1, out);
  EXPECT_TRUE(out.Holds({kNan, 0, -3e30}));
  Norm::Call(x, -kInf, 1, out);
  EXPECT_TRUE(out.Holds({kNan, 0, 0}));
  Norm::Call(x, -1, 1, out);
  EXPECT_TRUE(out.Holds({kNan, 0, 0}));
  Norm::Call(x, 0, 1, out);
  EXPECT_TRUE(out.Holds({3, 2, 2}));
  Norm::Call(x.tensor().Slice(1, 2, 3), 2, 1, out);
  EXPECT_TRUE(out.Holds({2, 0, 3e30}));
}

}  // namespace
}  // namespace infini::ops::testing
