// What only the emulator can show: a second device, and a device that fails.

#include <infini/ops.h>

#include <cstdint>
#include <functional>
#include <string>

#include "emulator/with_emulator.h"
#include "support/everything.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

class EmulatedTest : public WithEmulator {
 protected:
  // Lets each step of `work` fail in turn, and then none. Returns the number of steps.
  int FailEachStep(const std::function<void()>& work) const {
    for (int step = 0;; ++step) {
      controls_->until_failure = step;
      const std::string error = Refusal(work);
      const bool has_failed = controls_->until_failure.exchange(-1) < 0;
      EXPECT_EQ(error.find("could not") != std::string::npos, has_failed) << step << ": " << error;
      if (!has_failed) return step;
    }
  }
};

// It comes first, so that the failures also meet the setting up of the device.
TEST_F(EmulatedTest, AFailureInTheRuntimeIsAnErrorAndLeaksNothing) {
  const auto work = [&] {
    const Buffer memory(4000 * sizeof(std::int64_t), second_);
    const Tensor x = memory.View({2000}, kInt64);
    const Tensor out = memory.View({4000}, kInt64).Slice(0, 2000, 4000);
    const Stream stream(second_);
    const auto run = [&](const Handle& handle) {
      Fill::Call(handle, 1, x);
      Cumsum::Call(handle, x, 0, x);
    };
    stream.Time(run);
    Graph(stream, run).Launch(stream);
    const Allocator allocator = [&](const TensorSpec& /*spec*/) { return out.data(); };
    Nonzero::Call(stream.handle(), x, allocator);
    std::int64_t last = 0;
    Copy::Call(stream.handle(), out.Select(0, 1999), Tensor{&last, {}, kInt64});
    EXPECT_EQ(last, 1999);
  };
  FailEachStep(work);
  const std::int64_t live = controls_->live;
  EXPECT_GT(FailEachStep(work), 10);
  EXPECT_EQ(controls_->live, live);
}

TEST_F(EmulatedTest, AFailureInAnyOperatorIsAnErrorAndLeaksNothing) {
  Everything everything(first_);
  for (const auto& call : everything.cached_calls()) call();
  const auto expected = everything.TakeResults();
  const std::int64_t live = controls_->live;
  for (const auto& call : everything.cached_calls()) EXPECT_GT(FailEachStep(call), 0);
  EXPECT_EQ(controls_->live, live);
  EXPECT_TRUE(everything.TakeResults() == expected);
}

TEST_F(EmulatedTest, CallsRunOnTheDeviceOfTheirTensors) {
  Everything here(first_);
  Everything there(second_);
  here.Run(nullptr);
  const std::int64_t before = controls_->launches[0];
  const Stream stream(second_);
  there.Run(stream.get());
  stream.Synchronize();
  EXPECT_EQ(controls_->launches[0], before);
  EXPECT_TRUE(there.TakeResults() == here.TakeResults());
  EXPECT_EQ(Registry::Global().FindRuntime(first_).Select(0), 0)
      << "the current device is restored";
}

TEST_F(EmulatedTest, BadDataStaysWithItsDevice) {
  const Array x(second_, kFloat32, {2});
  const Array index(second_, kInt64, {1}, {7}, {});
  IndexFill::Call(x, index, 0.0, 0, x);
  EXPECT_EQ(Refusal([&] { Synchronize(first_); }), "no error");
  EXPECT_TRUE(Refusal([&] { Synchronize(second_); }).starts_with("index_fill: index 7"));
}

TEST_F(EmulatedTest, MixedDevicesAreRefused) {
  const Array here(first_, kFloat32, {2});
  const Array there(second_, kFloat32, {2});
  EXPECT_REFUSED(Add::Call(here, there, here),
                 "add: other is on amd:1; expected amd:0, the device of out");
  const Stream stream(first_);
  EXPECT_TRUE(Refusal([&] { Zero::Call(stream.handle(), there); }).starts_with("zero: could not"));
}

}  // namespace
}  // namespace infini::ops::testing
