// Tensors of more than 2^31 and 2^32 elements.

#include <cstdint>
#include <vector>

#include "ops/huge/huge.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(HugeTest);

DEVICE_TEST(HugeTest, ScattersMoreThanTwoToThe32Elements) {
  NEEDS_GIGABYTES(18);
  constexpr std::size_t kCount = (std::size_t{1} << 32) + 5;
  const Buffer memory(kCount * sizeof(std::int32_t), device());
  const Tensor index = memory.View({kCount}, kInt32);
  Fill::Call(1, index);
  IndexFill::Call(index, Make(kInt64, {2}, {0x1p31L, kCount - 1}), 2, 0, index);
  const Array one = Make(kInt64, {1}, {1});
  Array counts = Make(kInt64, {3}, {0, 0, 0});
  ScatterAdd::Call(counts, index, one.tensor().Expand({kCount}), 0, counts);
  EXPECT_TRUE(counts.Holds({0, kCount - 2, 2}));
}

DEVICE_TEST(HugeTest, CountsBeyondTwoToThe32) {
  NEEDS_GIGABYTES(11);
  constexpr std::size_t kCount = (std::size_t{1} << 32) + 5;
  const Buffer mask_memory(kCount, device());
  const Buffer out_memory(kCount, device());
  const Tensor mask = mask_memory.View({kCount}, kUInt8);
  const Tensor out = out_memory.View({kCount}, kUInt8);
  const Array index = Make(kInt64, {3}, {7, 0x1p31L, kCount - 1});
  Zero::Call(mask);
  IndexFill::Call(mask, index, 9, 0, mask);

  Array places = Empty(kInt64, {3, 1});
  Nonzero::Call(mask, places);
  EXPECT_TRUE(places.Holds({7, 0x1p31L, kCount - 1}));
  Eq::Call(mask.Flip(0), 0, out.Flip(0));
  EXPECT_EQ(Nonzeros(out), kCount - 3);
  const Buffer counts(sizeof(std::int64_t) << 28, device());
  const Tensor windows{mask.data(), {1 << 28, 33}, kUInt8, device(), {2, 1}};
  CountNonzero::Call(windows, 1, counts.View({1 << 28}, kInt64));
  EXPECT_EQ(Nonzeros(counts.View({1 << 28}, kInt64)), 4);  // Those that hold position 7.
  Array three = Make(kUInt8, {3}, {4, 5, 6});
  MaskedScatter::Call(out, mask, three, out);
  MaskedFill::Call(out, mask, 2, mask);
  Take::Call(mask, index, three);
  EXPECT_TRUE(three.Holds({2, 2, 2}));
  Gt::Call(out, 1, mask);
  MaskedSelect::Call(out, mask, three);
  EXPECT_TRUE(three.Holds({4, 5, 6}));
}

DEVICE_TEST(HugeTest, PointwiseMathGoesBeyondTwoToThe32) {
  NEEDS_GIGABYTES(18);
  constexpr std::size_t kSide = 65537;
  constexpr std::size_t kCount = kSide * kSide;
  const Buffer first(kCount, device()), second(kCount, device()), third(2 * kCount, device());
  const Tensor x = first.View({kCount}, kUInt8);
  const Tensor y = second.View({kCount}, kUInt8);
  const Tensor halves = third.View({kCount}, kBFloat16);
  // Only these three, which lie on the diagonal of the square, differ from the rest.
  const Array marks = Make(kInt64, {3}, {kSide + 1, 32769 * (kSide + 1), kCount - 1});
  const auto holds = [&](const Tensor& tensor, Real usual, Real marked) {
    Array three = Empty(tensor.dtype(), {3});
    Take::Call(tensor, marks, three);
    Ne::Call(tensor, static_cast<double>(usual), y);
    return three.Holds({marked, marked, marked}) && Nonzeros(y) == 3;
  };
  Fill::Call(1, x);
  IndexFill::Call(x, marks, 3, 0, x);

  Add::Call(x, x, x);
  EXPECT_TRUE(holds(x, 2, 6));
  Clamp::Call(x, 3, 5, x);
  EXPECT_TRUE(holds(x, 3, 5));
  const Tensor square = first.View({kSide, kSide}, kUInt8);
  Mul::Call(square, square.Transpose(0, 1), second.View({kSide, kSide}, kUInt8));
  Sqrt::Call(y, halves);
  EXPECT_TRUE(holds(halves, 3, 5));
  Addcmul::Call(halves, halves, halves, 1, halves);
  EXPECT_TRUE(holds(halves, 12, 30));
  Fmod::Call(halves, 7, halves);
  EXPECT_TRUE(holds(halves, 5, 2));
}

DEVICE_TEST(HugeTest, ConstructionGoesBeyondTwoToThe32) {
  NEEDS_GIGABYTES(9);
  constexpr std::size_t kSide = 65537;
  constexpr std::size_t kCount = kSide * kSide;
  const Buffer first(kCount, device()), second(kCount, device());
  const Tensor x = first.View({kSide, kSide}, kUInt8);
  const Tensor y = second.View({kSide, kSide}, kUInt8);
  const Array places = Make(kInt64, {4}, {0x1p31L + 7, 0x1p32L + 9, kCount - 2, kCount - 1});
  const auto holds = [&](const Tensor& tensor, const std::vector<Real>& values) {
    Array four = Empty(kUInt8, {4});
    Take::Call(tensor, places, four);
    return four.Holds(values);
  };
  // It wraps, so each 256 hold one zero.
  const Tensor flat = first.View({kCount}, kUInt8);
  Arange::Call(1, kCount + 1, flat);
  EXPECT_TRUE(holds(x, {8, 10, 0, 1}));
  EXPECT_EQ(Nonzeros(x), kCount - kCount / 256);
  Cat::Call({flat.Slice(0, 3, INT64_MAX), flat.Slice(0, 0, 3)}, 0, second.View({kCount}, kUInt8));
  EXPECT_TRUE(holds(y, {11, 13, 2, 3}));
  Cat::Call({x.Slice(1, 1, INT64_MAX), x.Slice(1, 0, 1)}, 1, y);
  EXPECT_TRUE(holds(y, {9, 11, 1, 1}));
  EXPECT_EQ(Nonzeros(y), kCount - kCount / 256);

  Fill::Call(1, x);
  Triu::Call(x, y);
  EXPECT_TRUE(holds(y, {1, 0, 0, 1}));
  EXPECT_EQ(Nonzeros(y), kSide * (kSide + 1) / 2);
  Tril::Call(y, y);
  Eye::Call(x);
  EXPECT_TRUE(holds(x, {0, 0, 0, 1}));
  Ne::Call(x, y, y);
  EXPECT_EQ(Nonzeros(y), 0);
  const Buffer diagonal(kSide, device());
  Diag::Call(x, diagonal.View({kSide}, kUInt8));
  Diag::Call(diagonal.View({kSide}, kUInt8), y);
  EXPECT_TRUE(holds(y, {0, 0, 0, 1}));
  EXPECT_EQ(Nonzeros(y), kSide);
}

DEVICE_TEST(HugeTest, SelectsBeyondTwoToThe32) {
  NEEDS_GIGABYTES(14);
  constexpr std::size_t kCount = (std::size_t{1} << 32) + 5;
  const Buffer memory(kCount, device());
  const Tensor x = memory.View({kCount}, kUInt8);
  Fill::Call(5, x);
  IndexFill::Call(x, Make(kInt64, {2}, {0x1p31L, kCount - 1}), 9, 0, x);
  IndexFill::Call(x, Make(kInt64, {3}, {0, 1, 2}), 1, 0, x);

  Array values = Empty(kUInt8, {3});
  Array indices = Empty(kInt64, {3});
  Topk::Call(x, 3, values, indices);
  EXPECT_TRUE(values.Holds({9, 9, 5}));
  EXPECT_TRUE(indices.Holds({0x1p31L, kCount - 1, 3}));
  Array value = Empty(kUInt8, {});
  Array index = Empty(kInt64, {});
  Kthvalue::Call(x, kCount, value, index);
  EXPECT_TRUE(index.Holds({0x1p31L}));
}

DEVICE_TEST(HugeTest, ModeCountsBeyondTwoToThe32) {
  NEEDS_GIGABYTES(device().IsHost() ? 78 : 14);
  constexpr std::size_t kCount = (std::size_t{1} << 32) + 3;
  const Buffer memory(kCount, device());
  const Tensor x = memory.View({kCount}, kUInt8);
  // There are 2^32 fives, and 32 bits would count none.
  Fill::Call(5, x);
  IndexFill::Call(x, Make(kInt64, {3}, {0, 1, 2}), 1, 0, x);
  Array value = Empty(kUInt8, {});
  Array index = Empty(kInt64, {});
  Mode::Call(x, value, index);
  EXPECT_TRUE(value.Holds({5}));
  EXPECT_TRUE(index.Holds({3}));
}

DEVICE_TEST(HugeTest, SortsBeyondTwoToThe31) {
  NEEDS_GIGABYTES(device().IsHost() ? 90 : 44);
  constexpr std::size_t kCount = (std::size_t{1} << 31) + 5;
  const Buffer keys(kCount, device());
  const Buffer memory(kCount * sizeof(std::int64_t), device());
  const Tensor x = keys.View({kCount}, kUInt8);
  const Tensor indices = memory.View({kCount}, kInt64);
  Fill::Call(5, x);
  IndexFill::Call(x, Make(kInt64, {1}, {kCount - 1}), 1, 0, x);
  Argsort::Call(x, indices);
  // The last comes first, and all others rise from 0.
  Array ends = Empty(kInt64, {3});
  Take::Call(indices, Make(kInt64, {3}, {0, 1, -1}), ends);
  EXPECT_TRUE(ends.Holds({kCount - 1, 0, kCount - 2}));
  const Tensor rises = x.Slice(0, 0, -2);
  Lt::Call(indices.Slice(0, 1, -1), indices.Slice(0, 2, INT64_MAX), rises);
  EXPECT_EQ(Nonzeros(rises), kCount - 2);
}

DEVICE_TEST(HugeTest, CumsumCountsBeyondTwoToThe32) {
  NEEDS_GIGABYTES(39);
  for (const int power : {30, 31, 32}) {
    const std::size_t count = (std::size_t{1} << power) + 1;
    const Buffer ones_memory(count, device());
    const Buffer out_memory((count + 2) * sizeof(std::int64_t), device());
    const Tensor ones = ones_memory.View({count}, kBool);
    const Tensor guarded = out_memory.View({count + 2}, kInt64);
    const Tensor out = guarded.Slice(0, 1, -1);
    Fill::Call(true, ones);
    Fill::Call(-1, guarded);
    Cumsum::Call(ones, 0, out);

    Array ends = Empty(kInt64, {2});
    Copy::Call(guarded.Slice(0, 0, INT64_MAX, static_cast<std::int64_t>(count) + 1), ends);
    EXPECT_TRUE(ends.Holds({-1, -1}));
    Copy::Call(out.Slice(0, 0, INT64_MAX, static_cast<std::int64_t>(count) - 1), ends);
    EXPECT_TRUE(ends.Holds({1, static_cast<Real>(count)}));
    // Only one sequence of this many integers rises strictly from the one end to the other.
    const Tensor rises = ones.Slice(0, 0, -1);
    Lt::Call(out.Slice(0, 0, -1), out.Slice(0, 1, INT64_MAX), rises);
    EXPECT_EQ(Nonzeros(rises), count - 1);
  }
}

DEVICE_TEST(HugeTest, ReadsByIndexBeyondTwoToThe32) {
  NEEDS_GIGABYTES(9);
  constexpr std::size_t kSide = 65537;
  const Buffer first(kSide * kSide, device()), second(kSide * kSide, device());
  const Buffer places(kSide * sizeof(std::int32_t), device());
  const Tensor x = first.View({kSide, kSide}, kUInt8);
  const Tensor y = second.View({kSide, kSide}, kUInt8);
  const Tensor index = places.View({kSide}, kInt32);
  FillSliceWithIndex::Call(0, index.Flip(0));
  Eye::Call(x);
  for (const std::int64_t dim : {0, 1}) {
    IndexSelect::Call(x, index, dim, y);
    Ne::Call(x.Flip(dim), y, y);
    EXPECT_EQ(Nonzeros(y), 0);
  }
  Gather::Call(x, index.Expand({kSide, kSide}), 1, y);
  Ne::Call(x.Flip(1), y, y);
  EXPECT_EQ(Nonzeros(y), 0);
}

DEVICE_TEST(HugeTest, ReductionsAndDotsGoBeyondTwoToThe32) {
  NEEDS_GIGABYTES(9);
  constexpr std::size_t kSide = 65537;
  constexpr std::size_t kCount = kSide * kSide;
  const Buffer memory(2 * kCount, device()), lines(2 * kSide, device());
  const Tensor x = memory.View({kCount}, kBFloat16);
  const Tensor square = memory.View({kSide, kSide}, kBFloat16);
  const Tensor line = lines.View({kSide}, kBFloat16);
  Zero::Call(x);
  // All three are on the diagonal.
  IndexFill::Call(x, Make(kInt64, {2}, {0, 32769 * (kSide + 1)}), 1, 0, x);
  Fill::Call(2, x.Select(0, -1));

  Array total = Empty(kBFloat16, {});
  Sum::Call(x, total);
  EXPECT_TRUE(total.Holds({4}));
  Dot::Call(x, x, total);
  EXPECT_TRUE(total.Holds({6}));
  Array place = Empty(kInt64, {});
  Argmax::Call(x, place);
  EXPECT_TRUE(place.Holds({kCount - 1}));
  const auto sums_to_four = [&] {
    Sum::Call(line, total);
    return total.Holds({4}) && Nonzeros(line) == 3;
  };
  for (const std::int64_t dim : {0, 1}) {
    Amax::Call(square, dim, line);
    EXPECT_TRUE(sums_to_four());
  }
  const Buffer ones(2 * kSide, device());
  Fill::Call(1, ones.View({kSide}, kBFloat16));
  for (const Tensor& matrix : {square, square.Transpose(0, 1)}) {
    Mv::Call(matrix, ones.View({kSide}, kBFloat16), line);
    EXPECT_TRUE(sums_to_four());
  }
}

DEVICE_TEST(HugeTest, MatricesGoBeyondTwoToThe32) {
  NEEDS_GIGABYTES(18);
  constexpr std::size_t kSide = 65540;
  constexpr std::size_t kBatch = kSide * kSide / 16;
  const Buffer memory(kSide * kSide * sizeof(float), device()),
      thin(kSide * 16 * sizeof(float), device());
  const Tensor out = memory.View({kSide, kSide}, kFloat32);
  const Tensor ones = thin.View({kSide, 16}, kFloat32);
  const auto holds_only = [&](double value, std::size_t count) {
    const bool has_count = Nonzeros(out) == static_cast<std::int64_t>(count);
    Array largest = Empty(kFloat32, {});
    Amax::Call(out.Select(0, -1), largest);
    Zero::Call(out);
    return has_count && largest.Holds({value});
  };
  Zero::Call(out);
  Fill::Call(1, ones);
  Mm::Call(ones, ones.Transpose(0, 1), out);
  EXPECT_TRUE(holds_only(16, kSide * kSide));

  Array twice = Empty(kFloat32, {4, 4});
  Eye::Call(twice);
  Mul::Call(twice, 2, twice);
  const Tensor batch = twice.tensor().Expand({kBatch, 4, 4});
  Bmm::Call(batch, batch, memory.View({kBatch, 4, 4}, kFloat32));
  EXPECT_TRUE(holds_only(4, 4 * kBatch));
  linalg::Inv::Call(batch, memory.View({kBatch, 4, 4}, kFloat32));
  EXPECT_TRUE(holds_only(0.5, 4 * kBatch));
}

}  // namespace
}  // namespace infini::ops::testing
