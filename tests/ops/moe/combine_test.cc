#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "base/moe_permute.h"
#include "base/moe_sum.h"
#include "slot_ids.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
constexpr auto kAnyNan = Array::Nans::kAreAllAlike;

DEVICE_SUITE(CombineTest);

DataType FloatType(Draw& draw) { return draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64}); }

// One step of the sum that every backend must give, bit for bit.
Real AddProduct(DataType dtype, Real sum, Real weight, Real x) {
  const auto step = [&]<class T>(T) -> Real {
    return std::fma(static_cast<T>(weight), static_cast<T>(x), static_cast<T>(sum));
  };
  return dtype == kFloat64 ? step(double{}) : step(float{});
}

void CheckUnpermutation(const Array& rows, const Array& inverse, const Array& weights, Array out) {
  RunPlanned<MoeUnpermute>(rows.device(), rows, inverse, weights, out);
  ForEachPlace(out.shape(), [&](const Place& at) {
    Real sum = 0;
    for (std::size_t j = 0; j < inverse.shape()[1]; ++j) {
      const Real row = inverse.Value({at[0], j});
      if (row < 0) continue;
      sum = AddProduct(out.dtype(), sum, weights.Value({at[0], j}),
                       rows.Value({static_cast<std::size_t>(row), at[1]}));
    }
    out.Set(at, Encode(sum, out.dtype()));
  });
  EXPECT_TRUE(out.Matches(kAnyNan));
}

PROPERTY_TEST(CombineTest, UnpermuteAddsInOrderAndRoundsOnce, 150) {
  const Shape slots{draw.Below(6), draw.Below(draw.Of({4, 20}))};
  const Array rows =
      draw.Keys(FloatType(draw), {draw.Below(20), draw.Of<std::size_t>({0, 1, 8, 37, 264})});
  CheckUnpermutation(rows, DrawIds(draw, slots, rows.shape()[0]),
                     draw.Keys(draw.Of({kFloat32, rows.dtype()}), slots),
                     draw.Output(rows.dtype(), {slots[0], rows.shape()[1]}));
}

DEVICE_TEST(CombineTest, WideRowsOfEveryDtypeMayBeAlignedOrNot) {
  Draw draw(device(), 1);
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const std::size_t shift : {0, 1}) {
      CheckUnpermutation(Patterned(Pattern::kRandom, device(), dtype, {5, 2056}, Shifted(shift)),
                         draw.Index({2, 9}, -1, 5),
                         Patterned(Pattern::kRandom, device(), kFloat32, {2, 9}),
                         Empty(dtype, {2, 2056}));
    }
  }
}

// A GPU then takes several packs from each row.
DEVICE_TEST(CombineTest, ManyTokensMayHaveFewSlots) {
  const Threads threads(3);
  Draw draw(device(), 1);
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    CheckUnpermutation(
        Patterned(Pattern::kRandom, device(), dtype, {5, 2056}), draw.Index({128, 3}, -1, 5),
        Patterned(Pattern::kRandom, device(), dtype, {128, 3}), Empty(dtype, {128, 2056}));
  }
}

PROPERTY_TEST(CombineTest, SumAddsInOrderWhatTheIdsKeep, 150) {
  const Shape slots{draw.Below(6), draw.Below(draw.Of({4, 20}))};
  const std::size_t width = draw.Of({0, 1, 8, 37, 264});
  const Array input = draw.Keys(FloatType(draw), {slots[0], slots[1], width});
  const Array ids = DrawIds(draw, slots, 5);
  const Array map = DrawIds(draw, {5}, 2);
  const bool has_ids = draw.OneIn(2);
  const bool has_map = has_ids && draw.OneIn(2);
  Array out = draw.Output(input.dtype(), {slots[0], width});
  if (has_ids) {
    RunPlanned<MoeSum>(device(), input, ids.tensor(),
                       has_map ? std::optional(map.tensor()) : std::nullopt, out);
  } else {
    RunPlanned<MoeSum>(device(), input, out);
  }
  ForEachPlace(out.shape(), [&](const Place& at) {
    Real sum = 0;
    for (std::size_t j = 0; j < slots[1]; ++j) {
      Real id = has_ids ? ids.Value({at[0], j}) : 0;
      if (has_map && id >= 0) id = map.Value({static_cast<std::size_t>(id)});
      if (id >= 0) sum = AddProduct(out.dtype(), sum, 1, input.Value({at[0], j, at[1]}));
    }
    out.Set(at, Encode(sum, out.dtype()));
  });
  EXPECT_TRUE(out.Matches(kAnyNan));
}

DEVICE_TEST(CombineTest, ASlotThatIsLeftOutMayHaveAnyWeight) {
  const Array rows = Make(kBFloat16, {2, 1}, {kNan, 3});
  Array out = Empty(kBFloat16, {2, 1});
  MoeUnpermute::Call(rows, Make(kInt32, {2, 2}, {-1, 1, -1, -1}),
                     Make(kFloat32, {2, 2}, {kNan, 2, kNan, 1}), out);
  EXPECT_TRUE(out.Holds({6, 0}));
}

DEVICE_TEST(CombineTest, ARowThatDoesNotExistIsBadData) {
  const Array rows = Make(kFloat32, {2, 1}, {5, 6});
  const Array weights = Make(kFloat32, {2, 1}, {1, 1});
  for (const std::int64_t bad : {std::int64_t{2}, std::int64_t{-2}, std::int64_t{1} << 32}) {
    const Array inverse = Make(kInt64, {2, 1}, {static_cast<Real>(bad), 1});
    Array out = Empty(kFloat32, {2, 1});
    EXPECT_EQ(BadData([&] { MoeUnpermute::Call(rows, inverse, weights, out); }),
              "moe_unpermute: index " + std::to_string(bad) + " is out of range for size 2");
    if (!device().IsHost()) {
      out.Set({0, 0}, Encode(kNan, kFloat32));
      out.Set({1, 0}, Encode(6, kFloat32));
    }
    EXPECT_TRUE(out.Matches(kAnyNan));
  }
}

DEVICE_TEST(CombineTest, Refusals) {
  const Tensor x = Like(kFloat16, {3, 2});
  const Tensor ids = Like(kInt32, {3, 2});
  EXPECT_REFUSED(MoeUnpermute::Make(ids, ids, x, ids),
                 "moe_unpermute: rows has dtype int32; expected float64, float32, float16 or "
                 "bfloat16");
  EXPECT_REFUSED(MoeUnpermute::Make(x, ids, Like(kBFloat16, {3, 2}), x),
                 "moe_unpermute: weights has dtype bfloat16; expected float32 or that of rows");
  EXPECT_REFUSED(MoeUnpermute::Make(x, ids, Like(kFloat32, {3}), x),
                 "moe_unpermute: weights has shape [3]; expected [3, 2]");
  EXPECT_REFUSED(MoeSum::Make(x, x),
                 "moe_sum: input has shape [3, 2]; expected [tokens, k, width]");
  EXPECT_REFUSED(MoeSum::Make(Like(kFloat16, {3, 2, 2}), std::nullopt, Like(kInt32, {4}), x),
                 "moe_sum: expert_map is given; expected topk_ids with it");
}

}  // namespace
}  // namespace infini::ops::testing
