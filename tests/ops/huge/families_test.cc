// Subscripts, sets, ragged data and the layers of a model, with more than 2^32 elements.

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/huge/huge.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(HugeFamilyTest);

constexpr std::size_t kSide = 65537;
constexpr std::size_t kCount = kSide * kSide;
constexpr std::int64_t kLast = kSide - 1;

using Doubles = std::vector<double>;

Doubles Values(const Tensor& tensor) { return ToVector<double>(tensor); }

// It has 1 at [0, 1], 2 at [last, 0], and 3 at [last, last]. The last two lie beyond 2^32.
OwnedTensor MarkedSquare(DataType dtype, Device device) {
  OwnedTensor square({kSide, kSide}, dtype, device);
  Zero::Call(square);
  Fill::Call(1, square.Select(0, 0).Select(0, 1));
  Fill::Call(2, square.Select(0, kLast).Select(0, 0));
  Fill::Call(3, square.Select(0, kLast).Select(0, kLast));
  return square;
}

DEVICE_TEST(HugeFamilyTest, SubscriptsAndRolls) {
  NEEDS_GIGABYTES(11);
  const OwnedTensor x = MarkedSquare(kUInt8, device());
  const Array rows = Make(kInt32, {3}, {0, -1, kLast}), columns = Make(kInt32, {3}, {1, 0, -1});
  const IndexList marks{rows.tensor(), columns.tensor()};
  EXPECT_EQ(Values(New<Index>(x, marks)), (Doubles{1, 2, 3}));
  IndexPut::Call(x, marks, Make(kUInt8, {3}, {10, 20, 30}), /*accumulate=*/true, x);
  EXPECT_EQ(Values(New<Index>(x, IndexList{x})), (Doubles{11, 22, 33}));

  const OwnedTensor y(x.shape(), kUInt8, device());
  Flip::Call(x, {0, 1}, y);
  EXPECT_EQ(Values(New<NonzeroStatic>(y, 3)), (Doubles{0, 0, 0, kLast, kLast, kLast - 1}));
  Roll::Call(x, {-1, -2}, {0, 1}, y);
  EXPECT_EQ(Values(New<NonzeroStatic>(y, 3)),
            (Doubles{kLast - 1, kLast - 2, kLast - 1, kLast - 1, kLast, kLast}));
}

DEVICE_TEST(HugeFamilyTest, SetsAndSearches) {
  NEEDS_GIGABYTES(16);
  const OwnedTensor x = MarkedSquare(kUInt8, device()).Reshape({kCount});
  EXPECT_EQ(Values(New<Bincount>(x)), (Doubles{kCount - 3, 1, 1, 1}));
  const auto [runs, no_inverse, lengths] = New<UniqueConsecutive>(x, false, /*return_counts=*/true);
  EXPECT_EQ(Values(runs), (Doubles{0, 1, 0, 2, 0, 3}));
  EXPECT_EQ(Values(lengths), (Doubles{1, 1, kCount - kSide - 2, 1, kSide - 2, 1}));

  const Array wanted = Make(kUInt8, {2}, {3, 7});
  EXPECT_EQ(Values(New<Nonzero>(New<Isin>(x, wanted))), (Doubles{kCount - 1}));
  EXPECT_EQ(Values(New<Isin>(wanted, x)), (Doubles{1, 0}));

  const Array counts = Make(kInt64, {2}, {kCount - 2, 2});
  RepeatInterleave::Call(wanted, counts, x);
  EXPECT_EQ(Values(New<Searchsorted>(x, wanted, nullopt, false, /*right=*/true)),
            (Doubles{kCount - 2, kCount}));
}

// It plans for a sort, whose workspace for 2^32 elements outgrows most GPUs.
DEVICE_TEST(HugeFamilyTest, UniqueGoesBeyondTwoToThe31) {
  NEEDS_GIGABYTES(45);
  constexpr std::int64_t kLength = (std::int64_t{1} << 31) + 5;
  const OwnedTensor x =
      MarkedSquare(kUInt8, device()).Reshape({kCount}).Slice(0, -kLength, INT64_MAX);
  const auto [values, no_inverse, counts] = New<Unique>(x, true, false, /*return_counts=*/true);
  EXPECT_EQ(Values(values), (Doubles{0, 2, 3}));
  EXPECT_EQ(Values(counts), (Doubles{kLength - 2, 1, 1}));
}

DEVICE_TEST(HugeFamilyTest, SegmentsAndProducts) {
  NEEDS_GIGABYTES(10);
  const OwnedTensor x = MarkedSquare(kBFloat16, device());
  const Array lengths = Make(kInt64, {2}, {kCount - 1, 1});
  EXPECT_EQ(Values(New<SegmentReduce>(x.Reshape({kCount}), lengths, nullopt, "sum")),
            (Doubles{3, 3}));
  const auto marked = [](const Tensor& y) { return Values(New<MaskedSelect>(y, New<Ne>(y, 0))); };
  EXPECT_EQ(marked(New<EmbeddingBag>(Make(kInt32, {1, 2}, {kLast, 0}), x)), (Doubles{1, 0.5, 1.5}));
  const auto [least, greatest] = New<Aminmax>(x);
  EXPECT_EQ(Values(greatest), (Doubles{3}));
  EXPECT_EQ(Values(New<Histc>(x, 3, 1, 3)), (Doubles{1, 1, 1}));

  const OwnedTensor ones({2, kSide}, kBFloat16, device());
  Fill::Call(1, ones);
  EXPECT_EQ(marked(New<Linear>(ones, x)), (Doubles{1, 5, 1, 5}));
  // Each row of the square is an expert with one output.
  const OwnedTensor offsets({kSide + 1}, kInt32, device());
  Fill::Call(1, offsets);
  Zero::Call(offsets.Select(0, 0));
  Fill::Call(2, offsets.Select(0, -1));
  EXPECT_EQ(Values(New<GroupedLinear>(ones, x.Unsqueeze(1), offsets)), (Doubles{1, 5}));
}

DEVICE_TEST(HugeFamilyTest, RowsOfAModel) {
  NEEDS_GIGABYTES(10);
  const OwnedTensor x = MarkedSquare(kBFloat16, device());
  const auto ends = [](const Tensor& each_row) {
    return Values(each_row.Slice(0, 0, kSide, kLast));
  };
  EXPECT_EQ(ends(New<Sample>(x, /*seed=*/1, /*position=*/0, {.temperature = 0})),
            (Doubles{1, kLast}));
  EXPECT_EQ(ends(New<TopkSoftmax>(x, 2)[1]), (Doubles{1, 0, kLast, 0}));
  EXPECT_EQ(Values(New<Logsumexp>(x, {0, 1})), (Doubles{22.125}));  // 22.18, rounded.
  RmsNorm::Call(x, nullopt, /*eps=*/0, x);
  EXPECT_EQ(Values(x.Select(0, kLast).Slice(0, 0, kSide, kLast)), (Doubles{142, 213}));
  Softmax::Call(x, 1, x);
  EXPECT_EQ(Values(x.Select(0, kLast).Select(0, kLast)), (Doubles{1}));

  // The stream does not start again at 2^32, and its mean holds to the end.
  const Tensor flat = x.Reshape({kCount});
  Rand::Call({kCount}, /*seed=*/1, flat);
  const Tensor tail = flat.Slice(0, std::int64_t{1} << 32, INT64_MAX);
  EXPECT_NE(Values(tail.Slice(0, 0, 8)), Values(flat.Slice(0, 0, 8)));
  EXPECT_NEAR(Values(New<Mean>(tail))[0], 0.5, 0.01);
}

}  // namespace
}  // namespace infini::ops::testing
