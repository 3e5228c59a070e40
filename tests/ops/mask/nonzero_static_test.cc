#include "base/nonzero_static.h"

#include <cstdint>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(NonzeroStaticTest);

PROPERTY_TEST(NonzeroStaticTest, MatchesANaiveLoop, 100) {
  const Shape shape = draw.AnyShape();
  const Array input = draw.OneIn(2) ? draw.Mask(shape) : draw.Input(draw.Type(), shape);
  const std::size_t size = draw.Below(Count(shape) + 3);
  const auto fill_value = draw.Of<std::int64_t>({-1, 0, INT64_MAX});
  Array out = draw.Output(kInt64, {size, shape.size()});
  RunPlanned<NonzeroStatic>(device(), input, size, fill_value, out);
  std::vector<Real> expected;
  ForEachPlace(shape, [&](const Place& at) {
    if (input.Value(at) != 0) expected.insert(expected.end(), at.begin(), at.end());
  });
  expected.resize(size * shape.size(), static_cast<Real>(fill_value));
  EXPECT_TRUE(out.Holds(expected));
}

DEVICE_TEST(NonzeroStaticTest, RefusesANegativeSize) {
  EXPECT_REFUSED(NonzeroStatic::Make(Like(kBool, {3}), -1, Like(kInt64, {0, 1})),
                 "nonzero_static: size is -1; expected at least 0");
}

}  // namespace
}  // namespace infini::ops::testing
