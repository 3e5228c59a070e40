#include <cmath>
#include <cstdint>
#include <optional>

#include "support/fixture.h"

#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/zero.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(FillTest);
DEVICE_SUITE(CopyTest);

void CheckCopy(Device device, const Array& src, Array& out) {
  RunPlanned<Copy>(device, src, false, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, Cast(src.Get(at), src.dtype(), out.dtype())); });
  EXPECT_TRUE(out.Matches(src.dtype() == out.dtype() ? Array::Nans::kKeepTheirBits
                                                     : Array::Nans::kAreAllAlike))
      << "from " << src.tensor().ToString();
}

PROPERTY_TEST(FillTest, FillMatchesANaiveLoop, 300) {
  Array out = draw.Output(draw.Type(), draw.AnyShape());
  const Array input = draw.Input(out.dtype(), out.shape());
  const Array value = draw.OnHost(draw.OneIn(2)).Input(out.dtype(), {});
  RunPlanned<Fill>(device(), draw.OneIn(2) ? input : out, value, out);
  ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, value.Get({})); });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(FillTest, ZeroMatchesANaiveLoop, 100) {
  Array out = draw.Output(draw.Type(), draw.AnyShape());
  RunPlanned<Zero>(device(), out);
  ForEachPlace(out.shape(), [&](const Place& at) { out.Set(at, 0); });
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(FillTest, ValuesConvertAsInPyTorch) {
  constexpr std::nullopt_t kOverflows = std::nullopt;
  const struct {
    Scalar value;
    DataType dtype;
    std::optional<Real> result;
  } cases[] = {{2.5, kInt32, 2},
               {-2.5, kInt32, -2},
               {-1, kUInt8, 255},
               {-255, kUInt8, 1},
               {-256, kUInt8, kOverflows},
               {-1.0, kUInt8, kOverflows},
               {255.5, kUInt8, 255},
               {256, kUInt8, kOverflows},
               {-128, kInt8, -128},
               {128, kInt8, kOverflows},
               {NAN, kInt64, kOverflows},
               {INFINITY, kInt16, kOverflows},
               {0x1p63, kInt64, kOverflows},
               {INT64_MIN, kInt64, -0x1p63L},
               {UINT64_MAX, kInt64, kOverflows},
               {UINT64_MAX, kUInt64, 0x1p64L - 1},
               {0.5, kBool, 1},
               {256, kBool, 1},
               {true, kFloat16, 1},
               {65504, kFloat16, 65504},
               {65505.0, kFloat16, kOverflows},
               {1e39, kBFloat16, kOverflows},
               {1e39, kFloat32, kOverflows},
               {NAN, kBFloat16, NAN},
               {-0.0, kFloat32, -0.0L}};
  for (const auto& [value, dtype, result] : cases) {
    const Real number = value.Visit([](auto x) { return static_cast<Real>(x); });
    SCOPED_TRACE(::testing::Message() << number << " into " << ToString(dtype));
    const Array on_device = Make(value.dtype(), {}, {number});
    Array outs[] = {Empty(dtype, {2}), Empty(dtype, {2})};
    const std::string errors[] = {Refusal([&, value = value] { Fill::Call(value, outs[0]); }),
                                  BadData([&] { Fill::Call(outs[1], on_device, outs[1]); })};
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(errors[i].ends_with("overflows " + std::string(ToString(dtype))), !result)
          << errors[i];
      EXPECT_TRUE(result ? outs[i].Holds({*result, *result}) : outs[i].Matches());
    }
  }
}

PROPERTY_TEST(FillTest, FillSliceWithIndexMatchesANaiveLoop, 300) {
  const Shape shape = draw.AnyShape();
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  DataType dtype = draw.Type();
  while (!IsInteger(dtype) ||
         (!shape.empty() && static_cast<Real>(shape[axis]) - 1 > Highest(dtype)))
    dtype = draw.Type();
  Array out = draw.Output(dtype, shape);
  RunPlanned<FillSliceWithIndex>(device(), dim, out);
  ForEachPlace(shape, [&](const Place& at) { out.Set(at, at.empty() ? 0 : at[axis]); });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(CopyTest, MatchesANaiveLoop, 600) {
  Array out = draw.Output(draw.Type(), draw.AnyShape());
  CheckCopy(device(), draw.Input(draw.OneIn(2) ? out.dtype() : draw.Type(), draw.Part(out.shape())),
            out);
}

PROPERTY_TEST(CopyTest, CrossesBetweenHostAndDeviceInAnyLayout, 300) {
  const bool to_host = draw.OneIn(2);
  Array out = draw.OnHost(to_host).Output(draw.Type(), draw.AnyShape());
  const DataType dtype = draw.OneIn(3) ? draw.Type() : out.dtype();
  const Shape shape = draw.Part(out.shape());
  CheckCopy(device(), draw.OnHost(!to_host).Input(dtype, shape), out);
}

DEVICE_TEST(CopyTest, ReadsOverlappingWindowsOfTheHost) {
  const Array series(Device{}, kInt32, {4}, {1, 2, 3, 4}, {});
  Array out = Empty(kInt32, {2, 3});
  Copy::Call(Tensor{series.tensor().data(), {2, 3}, kInt32, {}, {1, 1}}, out);
  EXPECT_TRUE(out.Holds({1, 2, 3, 2, 3, 4}));
}

DEVICE_TEST(CopyTest, ConvertsEveryPairOfDtypes) {
  for (const DataType from : kAllTypes) {
    const Array src = Patterned(Pattern::kMixed, device(), from, {20, 50});
    for (const DataType to : kAllTypes) {
      for (const Placement& placement : {Placement{}, Shifted(1), {.strides = {1, 20}}}) {
        Array out = Empty(to, {20, 50}, placement);
        CheckCopy(device(), src, out);
      }
    }
  }
}

DEVICE_TEST(CopyTest, WidensEveryHalfAndRoundsEveryTieToEven) {
  for (const DataType half : {kFloat16, kBFloat16}) {
    Array halves = Empty(half, {65536});
    Array near_ties = Empty(kFloat32, {65536, 3});
    for (std::size_t i = 0; i < 65536; ++i) {
      halves.Set({i}, i);
      const Real next = Decode((i + 1) % 65536, half);
      const Real step =
          std::isinf(next) ? Decode(i, half) - Decode(i - 1, half) : next - Decode(i, half);
      for (std::size_t j = 0; j < 3; ++j)
        near_ties.Set({i, j}, Encode(Decode(i, half) + step / 2, kFloat32) + j - 1);
    }
    halves.Upload();
    near_ties.Upload();
    Array widened = Empty(kFloat32, halves.shape());
    CheckCopy(device(), halves, widened);
    Array rounded = Empty(half, near_ties.shape());
    CheckCopy(device(), near_ties, rounded);
  }
}

DEVICE_TEST(CopyTest, ConvertsInPlaceBetweenDtypesOfOneSize) {
  Array x = Make(kInt32, {3}, {1, -2, 3});
  Copy::Call(x, Tensor{x.tensor().data(), {3}, kFloat32, device()});
  for (std::size_t i = 0; i < 3; ++i) x.Set({i}, Encode(x.Value({i}), kFloat32));
  EXPECT_TRUE(x.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
