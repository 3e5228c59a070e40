#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "support/fixture.h"

#include "base/copy.h"
#include "base/fill.h"
#include "base/nonzero.h"
#include "base/zero.h"
#include "infini/ops/registry.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(RuntimeTest);

DEVICE_TEST(RuntimeTest, ABufferHoldsWhatWasCopiedToIt) {
  const std::vector<float> sent{1, 2, 3};
  Buffer first(12, device());
  first.CopyFromHost(sent.data(), 12);
  const Buffer buffer = std::move(first);
  std::vector<float> received(3);
  buffer.CopyToHost(received.data(), 12);
  EXPECT_EQ(received, sent);
  EXPECT_EQ(Refusal([&] { buffer.CopyToHost(received.data(), 13); }),
            "buffer: has 12 bytes; the copy has 13");
  EXPECT_EQ(Refusal([&] { buffer.View({4}, kFloat32); }),
            "buffer: has 12 bytes; float32[4] on " + device().ToString() + " needs 16");
}

// Going "back" to device 0 would create a context there, whichever device the call was for.
DEVICE_TEST(RuntimeTest, AThreadWithoutACudaContextHasNoneAfterACall) {
  const std::vector<BackendInfo> backends = Backends();
  if (device().type() != Device::Type::kNvidia ||
      std::ranges::find(backends, device().type(), &BackendInfo::type)->devices.size() < 2)
    GTEST_SKIP() << "needs two NVIDIA GPUs";
  const auto get_current = reinterpret_cast<int (*)(void**)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetCurrent"));
  Array x = Empty(kFloat32, {3});
  std::jthread([&] {
    Fill::Call(7, x);
    Synchronize(device());
    void* context = &x;
    EXPECT_EQ(get_current(&context), 0);
    EXPECT_EQ(context, nullptr);
  }).join();
  EXPECT_TRUE(x.Holds({7, 7, 7}));
}

template <class T>
concept HasView = requires { std::declval<T>().View({1}, kInt8); };
static_assert(HasView<const Buffer&> && !HasView<Buffer>, "a view of a temporary would dangle");

DEVICE_TEST(RuntimeTest, RunningOutOfMemoryIsAnErrorAndTheDeviceGoesOn) {
  const std::string message = Refusal([&] { Buffer(std::size_t{1} << 60, device()); });
  EXPECT_NE(message.find("could not allocate 1152921504606846976 bytes"), std::string::npos)
      << message;
  Array x = Empty(kInt8, {1});
  Zero::Call(x);
  EXPECT_TRUE(x.Holds({0}));
}

DEVICE_TEST(RuntimeTest, AStreamTimesItsWork) {
  const Stream stream(device());
  Array x = Empty(kInt8, {1});
  EXPECT_GT(stream.Time([&](const Handle& handle) { Fill::Call(handle, 4, x); }), 0);
  EXPECT_TRUE(x.Holds({4}));
}

DEVICE_TEST(RuntimeTest, ANonBlockingCopyIsDoneAfterSynchronize) {
  const Stream stream(device());
  const Array x = Make(kInt16, {3}, {1, 2, 3});
  Array host(Device{}, kFloat64, {3});
  Copy::Call(stream.handle(), x, /*non_blocking=*/true, host);
  stream.Synchronize();
  EXPECT_TRUE(host.Holds({1, 2, 3}));
}

DEVICE_TEST(RuntimeTest, AGraphMayDrawOnThePool) {
  const Array mask = Make(kBool, {3}, {0, 1, 1});
  Array out = Empty(kInt64, {2, 1});
  const Stream stream(device());
  const Graph graph(stream, [&](const Handle& handle) { Nonzero::Call(handle, mask, out); });
  graph.Launch(stream);
  stream.Synchronize();
  EXPECT_TRUE(out.Holds({1, 2}));
}

DEVICE_TEST(RuntimeTest, AFailedCaptureLeavesTheStreamUsable) {
  Array x = Empty(kInt8, {1});
  const Stream stream(device());
  EXPECT_EQ(
      Refusal([&] {
        Graph(stream, [&](const Handle& handle) { Fill::Call(handle, 999, x); }).Launch(stream);
      }),
      "fill: value 999 overflows int8");
  Fill::Call(stream.handle(), 9, x);
  stream.Synchronize();
  EXPECT_TRUE(x.Holds({9}));
}

}  // namespace
}  // namespace infini::ops::testing
