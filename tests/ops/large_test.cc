// Sizes at which kernels change their ways: outputs that bypass the CPU's cache, more tiles than
// one block sums at once, and offsets beyond 32 bits in memory that is mostly untouched.

#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "support/fixture.h"

#include "base/binary.h"
#include "base/copy.h"
#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/masked_fill.h"
#include "base/put.h"
#include "base/take.h"
#include "base/zero.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(LargeTest);

std::optional<Buffer> TryToAllocate(std::size_t size, Device device) {
  try {
    return Buffer(size, device);
  } catch (const Error&) {
    return std::nullopt;
  }
}

DEVICE_TEST(LargeTest, OutputsBeyondTheCacheMatchANaiveLoop) {
  constexpr std::size_t kRows = 1031;
  constexpr std::size_t kColumns = 1027;
  Draw draw(device(), 0);
  Array input = Empty(kInt64, {kRows, kColumns});
  input.Fill([&](const Place& at) { return at[0] << 32 | at[1]; });
  const Array mask = draw.Mask({kColumns});
  const Array index = draw.Index({kRows}, 0, kRows);
  Array out = Empty(kInt64, input.shape(), Shifted(3));

  MaskedFill::Call(input, mask, 5, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, mask.Get(at) != 0 ? 5 : input.Get(at)); });
  EXPECT_TRUE(out.Matches());
  IndexSelect::Call(input, index, 0, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, input.Get({index.Get({at[0]}), at[1]})); });
  EXPECT_TRUE(out.Matches());
  const Array columns = draw.Index({kColumns}, 0, kColumns);
  IndexSelect::Call(input, columns, 1, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, input.Get({at[0], columns.Get({at[1]})})); });
  EXPECT_TRUE(out.Matches());
  // Row 7 doubles, and the others are long gaps to copy.
  IndexAdd::Call(input, Make(kInt32, {1}, {7}), input.tensor().Slice(0, 7, 8), 0, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, input.Get(at) * (at[0] == 7 ? 2 : 1)); });
  EXPECT_TRUE(out.Matches());
  const Array places = draw.Index({1000}, 0, kRows * kColumns);
  Array taken = Empty(kInt64, places.shape());
  Take::Call(input, places, taken);
  ForEachPlace(taken.shape(), [&](const Place& at) {
    taken.Set(at, input.Get({places.Get(at) / kColumns, places.Get(at) % kColumns}));
  });
  EXPECT_TRUE(taken.Matches());
  Array turned = Empty(kInt64, {kColumns, kRows});
  Copy::Call(input.tensor().Transpose(0, 1), turned);
  ForEachPlace(turned.shape(), [&](const Place& at) { turned.Set(at, input.Get({at[1], at[0]})); });
  EXPECT_TRUE(turned.Matches());
}

// On Intel's processors, the results then go through a buffer.
TEST(LargeMapTest, AnOutputMayLieJustAheadOfItsInputInTheLowerBits) {
  constexpr std::size_t kCount = 16384;
  std::vector<std::int32_t> memory(2 * kCount + 32, -1);
  std::iota(memory.begin(), memory.begin() + kCount, 0);
  std::vector<std::int32_t> expected = memory;
  for (std::size_t i = 0; i < kCount; ++i) expected[kCount + 16 + i] = 2 * memory[i];
  const Tensor input{memory.data(), {kCount}, kInt32};
  Add::Call(input, input, input.WithData(memory.data() + kCount + 16));
  EXPECT_TRUE(memory == expected);
}

DEVICE_TEST(LargeTest, IndexFillReachesARowBeyondTwoToThe31) {
  const std::optional<Buffer> memory = TryToAllocate(std::size_t{20973} * 102400 * 4, device());
  if (!memory) GTEST_SKIP() << "8.6 GB do not fit";
  const Tensor x{memory->data(), {20973, 6, 128, 128}, kFloat32, device(), {102400, 16384, 128, 1}};
  const Tensor ends[] = {x.Slice(0, 0, 2),
                         x.Slice(0, -3, 20973)};  // The rest stays untouched pages.
  for (const Tensor& end : ends) Zero::Call(end);
  const Array index = Make(kInt32, {1}, {20972});
  IndexFill::Call(x, index, 1.0, 0, x);
  EXPECT_EQ(Nonzeros(x.Select(0, 20972)), 6 * 128 * 128);
  EXPECT_EQ(Nonzeros(ends[0]) + Nonzeros(ends[1]), 6 * 128 * 128);

  // Few elements with a huge span.
  const Tensor corners = x.Slice(0, 0, 20973, 20972).Select(1, 0).Select(1, 0).Slice(1, 0, 2);
  Array out = Empty(kFloat32, {2, 2});
  Copy::Call(corners, out);
  EXPECT_TRUE(out.Holds({0, 0, 1, 1}));
  const Array swap = Make(kInt32, {2}, {1, 0});
  IndexSelect::Call(corners, swap, 0, out);
  EXPECT_TRUE(out.Holds({1, 1, 0, 0}));
}

DEVICE_TEST(LargeTest, WritesByIndexReachRowsBeyondTwoToThe32) {
  constexpr std::size_t kRows = (std::size_t{1} << 32) + 5;
  const std::optional<Buffer> memory = TryToAllocate(2 * kRows, device());
  if (!memory) GTEST_SKIP() << "8.6 GB do not fit";
  const Tensor x = memory->View({kRows, 2}, kUInt8);
  // Two of them agree in their low 32 bits. The rest of the table stays untouched pages.
  const Array rows = Make(kInt64, {3}, {kRows - 1, 4, 0x1p31L});
  const Array twice = Make(kInt64, {3}, {kRows - 1, 4, kRows - 1});
  const Array source = Make(kUInt8, {3, 2}, {1, 2, 3, 4, 5, 6});
  IndexCopy::Call(x, rows, source, 0, x);
  IndexAdd::Call(x, twice, source, 0, 10, x);
  Put::Call(x, Make(kInt64, {2}, {-1, 0x1p32L}), Make(kUInt8, {2}, {100, 100}), true, x);
  Array out = Empty(kUInt8, {3, 2});
  IndexSelect::Call(x, rows, 0, out);
  EXPECT_TRUE(out.Holds({61, 182, 33, 44, 105, 6}));
}

}  // namespace
}  // namespace infini::ops::testing
