// Long contiguous rows move in units as wide as their alignment allows. Random shapes seldom meet
// every unit at both index widths, so these cases do.

#include <cstdint>
#include <functional>
#include <vector>

#include "support/fixture.h"

#include "base/count_nonzero.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(LongRowsTest);

constexpr std::size_t kRows = 6;

void ForEachUnit(Device device, const std::function<void(Array&)>& check) {
  for (const std::int64_t limit : {INT32_MAX, 2000}) {
    const LowOffsetLimit scope(limit);
    for (const DataType dtype : {kUInt8, kFloat16, kFloat32, kInt64}) {
      for (const std::size_t length : {601, 608}) {
        Array x = Patterned(Pattern::kMixed, device, dtype, {kRows, length});
        check(x);
      }
    }
  }
}

const std::vector<std::size_t> kPicked{0, 2, 3, 5};

DEVICE_TEST(LongRowsTest, AreSelectedByIndexAndByMask) {
  const Array index = Make(kInt32, {4}, {0, 2, 3, 5});
  const Array mask = Make(kBool, {kRows, 1}, {1, 0, 1, 1, 0, 1});
  ForEachUnit(device(), [&](const Array& x) {
    Array outs[] = {Empty(x.dtype(), {4, x.shape()[1]}), Empty(x.dtype(), {4, x.shape()[1]})};
    RunPlanned<IndexSelect>(device(), x, index, 0, outs[0]);
    RunPlanned<MaskedSelect>(
        device(), x, mask,
        Tensor{outs[1].tensor().data(), {4 * x.shape()[1]}, x.dtype(), device()});
    for (Array& out : outs) {
      ForEachPlace(out.shape(),
                   [&](const Place& at) { out.Set(at, x.Get({kPicked[at[0]], at[1]})); });
      EXPECT_TRUE(out.Matches());
    }
  });
}

DEVICE_TEST(LongRowsTest, AreFilledByIndex) {
  const Array index = Make(kInt32, {4}, {0, 2, 3, -1});
  ForEachUnit(device(), [&](Array& x) {
    RunPlanned<IndexFill>(device(), x, index, 7, 0, x);
    ForEachPlace({4, x.shape()[1]},
                 [&](const Place& at) { x.Set({kPicked[at[0]], at[1]}, Encode(7, x.dtype())); });
    EXPECT_TRUE(x.Matches());
  });
}

DEVICE_TEST(LongRowsTest, AreScatteredByMask) {
  const Array mask = Make(kBool, {kRows, 1}, {1, 0, 1, 1, 0, 1});
  ForEachUnit(device(), [&](const Array& x) {
    Array out = Empty(x.dtype(), x.shape());
    RunPlanned<MaskedScatter>(device(), x, mask, x, out);
    constexpr std::size_t kOrigins[kRows] = {0, 1, 1, 2, 4, 3};
    ForEachPlace(out.shape(),
                 [&](const Place& at) { out.Set(at, x.Get({kOrigins[at[0]], at[1]})); });
    EXPECT_TRUE(out.Matches());
  });
}

DEVICE_TEST(LongRowsTest, AreCountedDownTheirColumns) {
  ForEachUnit(device(), [&](const Array& x) {
    Array out = Empty(kInt64, {x.shape()[1]});
    RunPlanned<CountNonzero>(device(), x, 0, out);
    ForEachPlace(x.shape(), [&](const Place& at) {
      out.Set(at, (at[0] == 0 ? 0 : out.Get(at)) + (x.Value(at) != 0 ? 1 : 0));
    });
    EXPECT_TRUE(out.Matches());
  });
}

}  // namespace
}  // namespace infini::ops::testing
