#include "base/aminmax.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(AminmaxTest);

bool IsBelow(Real a, Real b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

// `min` and `max` have the rank of `input`.
void ExpectBounds(const Array& input, const Tensor& min_view, const Tensor& max_view, Array& min,
                  Array& max, std::optional<std::int64_t> dim, bool keepdim) {
  RunPlanned<Aminmax>(input.device(), input, dim, keepdim, min_view, max_view);
  const DataType dtype = input.dtype();
  const Real infinity = INFINITY;
  ForEachPlace(min.shape(), [&](const Place& place) {
    min.Set(place, Encode(IsFloatingPoint(dtype) ? infinity : Highest(dtype), dtype));
    max.Set(place, Encode(IsFloatingPoint(dtype) ? -infinity : Lowest(dtype), dtype));
  });
  ForEachPlace(input.shape(), [&](const Place& place) {
    const Real x = input.Value(place);
    if (std::isnan(x) || IsBelow(x, min.Value(place))) min.Set(place, Encode(x, dtype));
    if (std::isnan(x) || IsBelow(max.Value(place), x)) max.Set(place, Encode(x, dtype));
  });
  EXPECT_TRUE(min.Matches(Array::Nans::kAreAllAlike));
  EXPECT_TRUE(max.Matches(Array::Nans::kAreAllAlike));
}

PROPERTY_TEST(AminmaxTest, GivesBothExtremesOrNan, 200) {
  Shape shape = draw.AnyShape();
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  const bool takes_all = draw.OneIn(3);
  const bool keepdim = draw.OneIn(2);
  Shape kept = shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (!takes_all && d != axis) continue;
    shape[d] = std::max<std::size_t>(shape[d], 1);
    kept[d] = 1;
  }
  const Array input = draw.Keys(draw.Type(), shape);
  Array min = draw.Output(input.dtype(), kept);
  Array max = draw.Output(input.dtype(), kept);
  const auto view = [&](Tensor out) {
    for (std::size_t d = shape.size(); d-- > 0 && !keepdim;) {
      if (takes_all || d == axis) out = out.Select(static_cast<std::int64_t>(d), 0);
    }
    return out;
  };
  ExpectBounds(input, view(min), view(max), min, max, takes_all ? std::nullopt : std::optional(dim),
               keepdim);
}

DEVICE_TEST(AminmaxTest, EveryWidthReducesLongRowsAndColumns) {
  for (const DataType dtype : {kInt8, kFloat16, kFloat32, kUInt64}) {
    for (const Shape& shape : {Shape{150000, 1}, Shape{3000, 40}}) {
      const Array input = Patterned(Pattern::kRandom, device(), dtype, shape);
      Array min = Empty(dtype, {1, shape[1]});
      Array max = Empty(dtype, {1, shape[1]});
      ExpectBounds(input, min, max, min, max, 0, true);
    }
  }
}

DEVICE_TEST(AminmaxTest, RefusesNoElementsAndWrongOutputs) {
  const Tensor out = Like(kFloat32, {});
  EXPECT_REFUSED(Aminmax::Make(Like(kFloat32, {0}), out, out),
                 "aminmax: input has size 0 in dimension 0; expected at least 1");
  EXPECT_REFUSED(Aminmax::Make(Like(kFloat32, {2}), out, Like(kFloat64, {})),
                 "aminmax: max has dtype float64; expected float32");
}

}  // namespace
}  // namespace infini::ops::testing
