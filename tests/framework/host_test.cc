// Owning tensors, printing, calls that allocate their results, and programs.

#include <gtest/gtest.h>
#include <infini/ops.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Ints = std::vector<int>;

DEVICE_SUITE(HostTest);

static_assert(DataTypeOf<bool>() == kBool && DataTypeOf<std::int16_t>() == kInt16 &&
              DataTypeOf<std::size_t>() == kUInt64 && DataTypeOf<float>() == kFloat32);

template <class Range>
concept CanBeViewed = requires { ViewOf(std::declval<Range>()); };
static_assert(CanBeViewed<const Ints&> && !CanBeViewed<Ints>);

std::string Printed(const Tensor& tensor, int precision = 6) {
  std::ostringstream text;
  text << std::setprecision(precision) << tensor;
  return text.str().substr(tensor.ToString().size());
}

DEVICE_TEST(HostTest, ValuesGoToADeviceAndBackInAnyLayoutAndDtype) {
  const OwnedTensor x = OwnedTensor::From(Ints{1, 2, 3, 4, 5, 6}, device()).Reshape({2, 3});
  EXPECT_EQ(x.ToString(), "int32[2, 3] on " + device().ToString());
  EXPECT_EQ(ToVector<double>(x.Transpose(0, 1)), (std::vector<double>{1, 4, 2, 5, 3, 6}));
  const OwnedTensor halves = OwnedTensor::From(x.Flip(1), device(), kBFloat16);
  EXPECT_TRUE(halves.dtype() == kBFloat16 && halves.IsContiguous());
  EXPECT_EQ(ToVector<int>(halves), (Ints{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(ToVector<int>(OwnedTensor({2, 0}, kInt8, device())), Ints{});
}

TEST(OwnedTensorTest, AViewKeepsTheMemoryAlive) {
  auto memory = std::make_shared<std::array<int, 4>>();
  const std::weak_ptr watcher = memory;
  OwnedTensor x(ViewOf(*memory), memory);
  memory.reset();
  x = x.Reshape({2, 2}).Unsqueeze(0).Permute({0, 2, 1}).Squeeze(0).Transpose(0, 1).Flip(0);
  x = x.Slice(0, 0, 1).Select(1, 0).Expand({3});
  EXPECT_FALSE(watcher.expired());
  x = {};
  EXPECT_TRUE(watcher.expired());
}

DEVICE_TEST(HostTest, PrintsNestedListsAndTheEdgesOfLargeTensors) {
  const OwnedTensor x = OwnedTensor::From({1.5, -2.0, 1e30, HUGE_VAL}, device());
  EXPECT_EQ(Printed(x.Reshape({2, 1, 2})), "\n[[[  1.5,    -2]],\n\n [[1e+30,   inf]]]");
  EXPECT_EQ(Printed(New<Div>(x.Select(0, 1), 3), 2), "\n-0.67");
  EXPECT_EQ(Printed(New<Lt>(x.Slice(0, 0, 2), 0)), "\n[false,  true]");
  EXPECT_EQ(Printed(OwnedTensor::From({UINT64_MAX}, device())), "\n[18446744073709551615]");
  EXPECT_EQ(Printed(New<Arange>(device(), 1200).Reshape({2, 600})),
            "\n[[   0,    1,    2, ...,  597,  598,  599],\n"
            " [ 600,  601,  602, ..., 1197, 1198, 1199]]");
  EXPECT_EQ(Printed(x.Select(0, 1).Expand({1ULL << 40, 1})),
            "\n[[-2],\n [-2],\n [-2],\n ...,\n [-2],\n [-2],\n [-2]]");
  EXPECT_EQ(Printed(x.Slice(0, 0, 0)) + Printed(Like(kInt8, {3})), "");
}

DEVICE_TEST(HostTest, NewTakesEveryKindOfArgument) {
  const OwnedTensor x = OwnedTensor::From({3, 1, 4, 1, 5, 9}, device()).Reshape({2, 3});
  EXPECT_EQ(ToVector<int>(New<Sum>(x, {0, 1})), Ints{23});
  EXPECT_EQ(New<Sum>(x, 1, true, kFloat32).ToString(), "float32[2, 1] on " + device().ToString());
  EXPECT_EQ(New<Any>(x, Dims::None()).ndim(), 2);
  EXPECT_EQ(New<Any>(x).ndim(), 0);
  EXPECT_EQ(ToVector<int>(New<Div>(x, 2, "floor")), (Ints{1, 0, 2, 0, 2, 4}));
  EXPECT_EQ(ToVector<int>(New<Where>(New<Gt>(x, 3), 7, 0)), (Ints{0, 0, 7, 0, 7, 7}));
  EXPECT_EQ(ToVector<int>(New<Maximum>(x, x.Flip(0))), (Ints{3, 5, 9, 3, 5, 9}));
  EXPECT_EQ(New<Cat>({x, x, x}, 1).size(1), 9);
  EXPECT_EQ(New<Neg>(x.Transpose(0, 1)).strides(), (Tensor::Strides{1, 3}));
  const Stream stream(device());
  Synchronize(device());
  const auto [values, indices] = New<Topk>(stream, x, 1);
  EXPECT_EQ(ToVector<int>(values, &stream), (Ints{4, 9}));
  EXPECT_EQ(ToVector<int>(indices), (Ints{2, 2}));
  EXPECT_EQ(New<Eye>(stream, 2).device(), device());
  EXPECT_REFUSED(static_cast<void>(New<Neg>(Device(device().type(), 7), x)),
                 "neg: the tensors are on " + device().ToString() + "; expected " +
                     Device(device().type(), 7).ToString());
}

DEVICE_TEST(HostTest, NewAllocatesSizesThatDependOnTheData) {
  const OwnedTensor x = OwnedTensor::From({3, 1, 3, 0}, device());
  EXPECT_EQ(ToVector<int>(New<MaskedSelect>(x, New<Gt>(x, 0))), (Ints{3, 1, 3}));
  EXPECT_EQ(New<Nonzero>(New<Gt>(x, 5)).shape(), (Tensor::Shape{0, 1}));
  const auto [values, inverse, counts] = New<Unique>(x, true, /*return_inverse=*/true);
  EXPECT_EQ(ToVector<int>(values), (Ints{0, 1, 3}));
  EXPECT_EQ(ToVector<int>(inverse), (Ints{2, 1, 2, 0}));
  EXPECT_EQ(counts.numel(), 0);
}

DEVICE_TEST(HostTest, AProgramRunsAtEachLaunchAndFollowsItsInputs) {
  Program built(device());
  const Tensor x = built.Keep(OwnedTensor::From({5, 1, 3}, device()));
  const auto [sorted, order] = New<Sort>(built, x);
  Append<Div>(built, New<Mul>(built, sorted, 5), 2, std::string("floor"), x);
  EXPECT_EQ(ToVector<int>(x), (Ints{5, 1, 3}));

  const Stream stream(device());
  built.Launch(stream);
  EXPECT_EQ(ToVector<int>(order), (Ints{1, 2, 0}));
  Program program = std::move(built);
  program.Launch(stream);
  EXPECT_EQ(ToVector<int>(x), (Ints{5, 17, 30}));
  const Tensor total = New<Sum>(program, x);
  program.Launch(stream);
  EXPECT_EQ(ToVector<int>(total), Ints{12 + 42 + 75});
  program(stream.handle());
  EXPECT_EQ(ToVector<int>(total), Ints{30 + 105 + 187});
  EXPECT_EQ(program.size(), 4);
}

DEVICE_TEST(HostTest, AScopeGivesItsMemoryToLaterResultsButNotToAllocate) {
  Program program(device());
  const Tensor x = New<Arange>(program, 100);
  for (int layer = 0; layer < 5; ++layer) {
    const Program::Scope scope(program);
    Append<Sub>(program, New<Add>(program, New<Mul>(program, x, 3), 1), x, x);
  }
  EXPECT_EQ(program.size_in_bytes(), 3 * 800);
  const Tensor late = program.Allocate({100}, kInt64);
  const Tensor sum = New<Add>(program, x, late);
  EXPECT_EQ(program.size_in_bytes(), 4 * 800);
  const Stream stream(device());
  Fill::Call(stream.handle(), 1000, late);
  program.Launch(stream);
  EXPECT_EQ(ToVector<int>(sum.Slice(0, 0, 3)), (Ints{1031, 1063, 1095}));
}

DEVICE_TEST(HostTest, AProgramRefusesABadCallWhenItIsAppended) {
  Program program(device());
  const Tensor x = program.Allocate({3}, kFloat32);
  EXPECT_REFUSED(Append<Neg>(program, x, x.Slice(0, 0, 2)), "neg: out has shape [2]; expected [3]");
  EXPECT_EQ(program.size(), 0);
  if (device().IsHost()) return;
  const OwnedTensor on_host({3}, kFloat32);
  EXPECT_REFUSED(Append<Neg>(program, on_host, on_host),
                 "neg: the tensors are on cpu:0; expected " + device().ToString());
  EXPECT_REFUSED(program.Launch(Stream()),
                 "program: the stream is on cpu:0; expected " + device().ToString());
}

}  // namespace
}  // namespace infini::ops::testing
