#include <cmath>

#include "support/fixture.h"
#include "support/sort_check.h"

#include "base/argsort.h"
#include "base/sort.h"
#include "base/sort_key_value.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(SortingTest);

PROPERTY_TEST(SortingTest, SortAndArgsortMatchAStableSort, 200) {
  const Array input = draw.Keys(draw.Type(), draw.SmallShape());
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(input.shape(), axis);
  SortCheck check(input, dim, draw.Of({kInt32, kInt64}), &draw);
  const bool descending = draw.OneIn(2);
  EXPECT_TRUE(draw.OneIn(3) ? check.Argsort(descending) : check.Sort(descending));
}

PROPERTY_TEST(SortingTest, ValuesMoveWithTheirKeys, 80) {
  const bool in_place = draw.OneIn(2);
  Array keys = draw.Keys(draw.Type(), draw.SmallShape(), in_place);
  Array values = draw.Input(draw.Type(), keys.shape(), in_place);
  std::size_t axis = 0;
  SortCheck check(keys, draw.Dim(keys.shape(), axis), kInt64, &draw);
  const bool descending = draw.OneIn(2);
  EXPECT_TRUE(in_place ? check.SortInPlace(keys, values, descending)
                       : check.SortKeyValue(values, descending));
}

DEVICE_TEST(SortingTest, EveryDtypeSortsInEveryPattern) {
  for (const DataType dtype : kAllTypes) {
    for (const Pattern pattern : kAllPatterns) {
      const Array input = Patterned(pattern, device(), dtype, {2, 37});
      SortCheck check(input, 1);
      ASSERT_TRUE(check.Sort(false)) << NameOf(pattern);
      ASSERT_TRUE(check.Sort(true)) << NameOf(pattern);
    }
  }
}

DEVICE_TEST(SortingTest, ZerosTieAndKeepTheirSigns) {
  const Array input = Make(kFloat32, {4}, {0.0L, -0.0L, 0.0L, -0.0L});
  for (const bool descending : {false, true}) {
    Array values = Empty(kFloat32, {4});
    Array indices = Empty(kInt64, {4});
    Sort::Call(input, true, 0, descending, values, indices);
    EXPECT_TRUE(values.Holds({0.0L, -0.0L, 0.0L, -0.0L}));
    EXPECT_TRUE(indices.Holds({0, 1, 2, 3}));
  }
}

DEVICE_TEST(SortingTest, NanOfEitherSignRanksAboveInfinity) {
  const Array input = Make(kFloat64, {5}, {-NAN, INFINITY, NAN, -INFINITY, 1});
  Array out = Empty(kInt64, {5});
  Argsort::Call(input, out);
  EXPECT_TRUE(out.Holds({3, 4, 1, 0, 2}));
  Argsort::Call(input, 0, true, false, out);
  EXPECT_TRUE(out.Holds({0, 2, 1, 4, 3}));
}

DEVICE_TEST(SortingTest, TakesScalarsAndEmptyTensors) {
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{0, 3}, Shape{3, 0}, Shape{1}}) {
    const Array input = Patterned(Pattern::kRandom, device(), kFloat16, shape);
    SortCheck check(input, -1);
    EXPECT_TRUE(check.Sort(false));
    EXPECT_TRUE(check.Argsort(true));
    EXPECT_TRUE(check.SortKeyValue(input, false));
  }
}

DEVICE_TEST(SortingTest, HasNoLimitOnRowCountOrLength) {
  for (const Shape& shape : {Shape{65536, 2}, Shape{2, 1025}, Shape{2, 8193}, Shape{1, 128256}}) {
    const Array input = Patterned(Pattern::kRandom, device(), kBFloat16, shape);
    EXPECT_TRUE(SortCheck(input, 1).Sort(true));
  }
}

DEVICE_TEST(SortingTest, NeedsAtMostTwoKeysAndTwoIndicesForEachElement) {
  constexpr std::size_t kFixed = 4 << 20;
  for (const DataType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const std::size_t rows : {1, 2, 7, 64, 1000, 300000}) {
      for (std::size_t length = 1; length * rows < std::size_t{1} << 34; length += length / 2 + 1) {
        const std::size_t limit = rows * length * 2 * (ElementSize(dtype) + 8) + kFixed;
        for (const std::int64_t dim : {0, 1}) {
          const Tensor::Shape shape{dim == 0 ? length : rows, dim == 0 ? rows : length};
          const Tensor x = Like(dtype, shape);
          const Tensor indices = Like(kInt64, shape);
          ASSERT_LE(Sort::Make(x, dim, false, x, indices)->workspace_size_in_bytes(), limit)
              << x.ToString() << " along " << dim;
          ASSERT_LE(Argsort::Make(x, dim, false, indices)->workspace_size_in_bytes(), limit)
              << x.ToString() << " along " << dim;
        }
      }
    }
  }
}

DEVICE_TEST(SortingTest, RefusesWrongArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor indices = Like(kInt64, {2, 3});
  EXPECT_REFUSED(Sort::Make(x, 2, false, x, indices), "sort: dim is 2; expected -2 to 1");
  EXPECT_REFUSED(Sort::Make(x, indices, indices), "sort: values has dtype int64; expected float32");
  EXPECT_REFUSED(Sort::Make(x, x, Like(kInt64, {3})),
                 "sort: indices has shape [3]; expected [2, 3]");
  EXPECT_REFUSED(Argsort::Make(x, x),
                 "argsort: out has dtype float32; expected int32 or int64 for 3 elements");
  EXPECT_REFUSED(Argsort::Make(Like(kInt8, {3000000000}), Like(kInt32, {3000000000})),
                 "argsort: out has dtype int32; expected int64 for 3000000000 elements");
  EXPECT_REFUSED(SortKeyValue::Make(x, Like(kInt8, {3}), 1, false, x, indices),
                 "sort_key_value: values has shape [3]; expected [2, 3]");
  EXPECT_REFUSED(SortKeyValue::Make(x, indices, 1, false, x, x),
                 "sort_key_value: out_values has dtype float32; expected int64");
}

DEVICE_TEST(SortingTest, OnlySortKeyValueRunsInPlace) {
  const Array x = Make(kInt64, {3}, {3, 1, 2});
  const Array out = Empty(kInt64, {3});
  EXPECT_NE(Refusal([&] { Sort::Call(x, x, out); }).find("overlap"), std::string::npos);
  EXPECT_NE(Refusal([&] { Sort::Call(x, out, out); }).find("overlap"), std::string::npos);
  EXPECT_NE(Refusal([&] { Argsort::Call(x, x); }).find("overlap"), std::string::npos);
  EXPECT_TRUE(x.Matches());
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(SortingTest, KeysAndValuesMayTradePlaces) {
  Array a = Make(kInt32, {4}, {3, 1, 2, 1});
  Array b = Make(kInt32, {4}, {10, 20, 30, 40});
  SortKeyValue::Call(a, b, 0, false, b, a);
  EXPECT_TRUE(b.Holds({1, 1, 2, 3}));
  EXPECT_TRUE(a.Holds({20, 40, 30, 10}));
}

}  // namespace
}  // namespace infini::ops::testing
