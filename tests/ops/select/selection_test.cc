#include <algorithm>
#include <cmath>

#include "support/fixture.h"
#include "support/sort_check.h"

#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/topk.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(SelectionTest);

// A check of a drawn input. Where `needs_elements`, its rows are not empty.
void WithCheck(Draw& draw, bool needs_elements, const std::function<void(SortCheck&)>& run) {
  Shape shape = draw.SmallShape();
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  if (needs_elements && !shape.empty()) shape[axis] = std::max<std::size_t>(shape[axis], 1);
  const Array input = draw.Keys(draw.Type(), shape);
  SortCheck check(input, dim, draw.Of({kInt32, kInt64}), &draw);
  run(check);
}

PROPERTY_TEST(SelectionTest, TopkIsTheStartOfAStableSort, 200) {
  WithCheck(draw, false, [&](SortCheck& check) {
    const std::size_t most = std::min(check.length(), draw.Of<std::size_t>({8, 40, SIZE_MAX}));
    const std::size_t k = draw.OneIn(8) ? check.length() : draw.Below(most + 1);
    EXPECT_TRUE(check.Topk(k, draw.OneIn(2)));
  });
}

PROPERTY_TEST(SelectionTest, KthvalueIsTheFirstElementOfItsRank, 120) {
  WithCheck(draw, true, [&](SortCheck& check) {
    const std::size_t any = 1 + draw.Below(check.length());
    const auto k = draw.Of<std::size_t>({1, any, any, check.length()});
    EXPECT_TRUE(check.Kthvalue(k, draw.OneIn(2)));
  });
}

PROPERTY_TEST(SelectionTest, MedianIsTheLowerMiddleOrTheFirstNan, 80) {
  WithCheck(draw, true, [&](SortCheck& check) {
    EXPECT_TRUE(draw.OneIn(3) ? check.MedianOfAll() : check.Median(draw.OneIn(2)));
  });
}

PROPERTY_TEST(SelectionTest, ModeIsTheSmallestOfTheMostFrequent, 120) {
  WithCheck(draw, true, [&](SortCheck& check) { EXPECT_TRUE(check.Mode(draw.OneIn(2))); });
}

DEVICE_TEST(SelectionTest, EveryDtypeSelectsInEveryPattern) {
  for (const DataType dtype : kAllTypes) {
    for (const Pattern pattern : kAllPatterns) {
      SCOPED_TRACE(NameOf(pattern));
      const Array input = Patterned(pattern, device(), dtype, {2, 37});
      SortCheck check(input, 1);
      ASSERT_TRUE(check.Topk(5, true));
      ASSERT_TRUE(check.Kthvalue(30));
      ASSERT_TRUE(check.Median());
      ASSERT_TRUE(check.Mode());
    }
  }
}

DEVICE_TEST(SelectionTest, TakesEveryK) {
  const Array input = Patterned(Pattern::kMixed, device(), kFloat32, {2, 70});
  SortCheck check(input, 1);
  for (std::size_t k = 0; k <= check.length(); ++k) {
    ASSERT_TRUE(check.Topk(k, k % 2 == 0));
    ASSERT_TRUE(k == 0 || check.Kthvalue(k)) << k;
  }
}

DEVICE_TEST(SelectionTest, TheLowestIndexWinsATie) {
  Array values = Empty(kInt32, {3});
  Array indices = Empty(kInt64, {3});
  Topk::Call(Make(kInt32, {6}, {3, 2, 3, 2, 1, 1}), 3, values, indices);
  EXPECT_TRUE(values.Holds({3, 3, 2}));
  EXPECT_TRUE(indices.Holds({0, 2, 1}));

  Array first = Empty(kInt32, {8});
  Topk::Call(Make(kFloat32, {256}, std::vector<Real>(256, -INFINITY)), 8, 0, true, false,
             Empty(kFloat32, {8}), first);
  EXPECT_TRUE(first.Holds({0, 1, 2, 3, 4, 5, 6, 7}));

  Array value = Empty(kInt32, {});
  Array index = Empty(kInt64, {});
  Mode::Call(Make(kInt32, {5}, {1, 2, 3, 3, 2}), value, index);
  EXPECT_TRUE(value.Holds({2}));
  EXPECT_TRUE(index.Holds({1}));
  Kthvalue::Call(Make(kInt32, {5}, {1, 2, 3, 3, 2}), 5, value, index);
  EXPECT_TRUE(value.Holds({3}));
  EXPECT_TRUE(index.Holds({2}));
}

DEVICE_TEST(SelectionTest, NanWinsTheMedianAndLosesTheMode) {
  const Array input = Make(kFloat32, {5}, {7, NAN, NAN, 5, 6});
  Array value = Empty(kFloat32, {});
  Array index = Empty(kInt64, {});
  Median::Call(input, 0, false, value, index);
  EXPECT_TRUE(value.Holds({NAN}));
  EXPECT_TRUE(index.Holds({1}));
  Mode::Call(input, value, index);
  EXPECT_TRUE(value.Holds({5}));
  EXPECT_TRUE(index.Holds({3}));
}

DEVICE_TEST(SelectionTest, TakesScalarsAndEmptyTensors) {
  Array value = Empty(kFloat32, {});
  Array index = Empty(kInt64, {});
  Kthvalue::Call(Make(kFloat32, {}, {2}), 1, value, index);
  EXPECT_TRUE(value.Holds({2}));
  EXPECT_TRUE(index.Holds({0}));
  for (const DataType dtype : {kInt16, kFloat64}) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{1}}) {
      const Array input = Patterned(Pattern::kRandom, device(), dtype, shape);
      SortCheck check(input, -1);
      EXPECT_TRUE(check.Topk(0, true));
      EXPECT_TRUE(check.Topk(1, true));
      EXPECT_TRUE(check.Median(true));
      EXPECT_TRUE(check.MedianOfAll());
      EXPECT_TRUE(check.Mode());
    }
  }
}

DEVICE_TEST(SelectionTest, TakesOddRowsAndShiftedViews) {
  const Array input = Patterned(Pattern::kRandom, device(), kFloat32, {2, 50257}, {{}, 1});
  SortCheck check(input, 1);
  EXPECT_TRUE(check.Topk(50, true));
  EXPECT_TRUE(check.Median());
}

DEVICE_TEST(SelectionTest, TopkNeedsAtMostAQuarterOfItsInput) {
  constexpr std::size_t kFixed = 4 << 20;
  for (const DataType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const std::size_t rows : {1, 2, 7, 64, 1000, 300000}) {
      for (std::size_t length = 1; length * rows < std::size_t{1} << 34; length += length / 2 + 1) {
        for (const std::size_t most : {1, 50, 600, 2048}) {
          const std::size_t k = std::min(most, length);
          for (const std::int64_t dim : {0, 1}) {
            const auto like = [&](DataType type, std::size_t size) {
              return Like(type, {dim == 0 ? size : rows, dim == 0 ? rows : size});
            };
            const auto plan = Topk::Make(like(dtype, length), static_cast<std::int64_t>(k), dim,
                                         true, like(dtype, k), like(kInt64, k));
            ASSERT_LE(plan->workspace_size_in_bytes(),
                      rows * length * ElementSize(dtype) / 4 + kFixed)
                << k << " of " << like(dtype, length).ToString() << " along " << dim;
          }
        }
      }
    }
  }
}

DEVICE_TEST(SelectionTest, RefusesWrongArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor values = Like(kFloat32, {2});
  const Tensor indices = Like(kInt64, {2});
  EXPECT_REFUSED(Topk::Make(x, 4, x, x), "topk: k is 4; expected 0 to 3");
  EXPECT_REFUSED(Topk::Make(x, -1, x, x), "topk: k is -1; expected 0 to 3");
  EXPECT_REFUSED(Topk::Make(x, 2, x, x), "topk: values has shape [2, 3]; expected [2, 2]");
  EXPECT_REFUSED(Kthvalue::Make(x, 0, values, indices), "kthvalue: k is 0; expected 1 to 3");
  EXPECT_REFUSED(Kthvalue::Make(x, 1, 1, true, values, indices),
                 "kthvalue: values has shape [2]; expected [2, 1]");
  EXPECT_REFUSED(Median::Make(x, -3, false, values, indices),
                 "median: dim is -3; expected -2 to 1");
  EXPECT_REFUSED(Median::Make(x, values), "median: out has shape [2]; expected []");
  EXPECT_REFUSED(Mode::Make(Like(kFloat32, {2, 0}), values, indices),
                 "mode: input has size 0 in dimension -1; expected at least 1");
  EXPECT_REFUSED(Mode::Make(x, values, values),
                 "mode: indices has dtype float32; expected int32 or int64 for 3 elements");
}

}  // namespace
}  // namespace infini::ops::testing
