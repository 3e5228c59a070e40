// When and where the bad data that a GPU has recorded is reported.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <thread>
#include <vector>

#include "support/fixture.h"

#include "base/copy.h"
#include "base/fill.h"
#include "base/index_fill.h"
#include "base/take.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(BadDataTest);

// A `take` whose index can be made good or bad.
struct Lookup {
  explicit Lookup(Device device)
      : table(device, kInt32, {3}, {10, 20, 30}, {}),
        index(device, kInt64, {1}, {7}, {}),
        out(device, kInt32, {1}) {}

  void operator()(const Handle& handle) const { Take::Call(handle, table, index, out); }

  void SetIndex(std::uint64_t value) {
    index.Set({0}, value);
    index.Upload();
  }

  static constexpr const char* kMessage = "take: index 7 is out of range for size 3";
  Array table, index, out;
};

// Waits, and leaves the record alone.
void Wait(const Stream& stream) {
  Registry::Global().FindRuntime(stream.device()).Wait(stream.get());
}

DEVICE_TEST(BadDataTest, WhateverUsesTheStreamNextThrowsItOnce) {
  if (device().IsHost()) GTEST_SKIP() << "the CPU throws from the call";
  const Lookup lookup(device());
  const Stream stream(device());
  const Buffer memory(4, device());
  const Tensor x = memory.View({1}, kInt32);
  const Graph graph(stream, [&](const Handle& handle) { Fill::Call(handle, 1, x); });
  std::int32_t on_host = 0;
  for (const std::function<void()>& next : std::vector<std::function<void()>>{
           [&] { Fill::Call(stream.handle(), 1, x); },
           [&] { Copy::Call(stream.handle(), x, Tensor{&on_host, {1}, kInt32}); },
           [&] { memory.CopyToHost(&on_host, 4, stream.get()); }, [&] { graph.Launch(stream); },
           [&] { stream.CheckErrors(); }, [&] { stream.Synchronize(); },
           [&] { Synchronize(device()); }}) {
    lookup(stream.handle());
    Wait(stream);
    EXPECT_EQ(Refusal(next), Lookup::kMessage);
    EXPECT_EQ(Refusal(next), "no error");
  }
  EXPECT_EQ(on_host, 1);
}

DEVICE_TEST(BadDataTest, ACopyThatWaitsThrowsForTheWorkThatItWaitedFor) {
  const Lookup lookup(device());
  std::int32_t result = 0;
  const Tensor on_host{&result, {1}, kInt32};
  const auto copy = Copy::Make(lookup.out, on_host);
  try {
    lookup({});
    (*copy)(lookup.out, on_host);
    ADD_FAILURE() << "no error";
  } catch (const IndexError& error) {
    EXPECT_STREQ(error.what(), Lookup::kMessage);
    EXPECT_EQ(error.is_deferred(), !device().IsHost());
  }
}

DEVICE_TEST(BadDataTest, OtherStreamsDoNotHearOfIt) {
  if (device().IsHost()) GTEST_SKIP() << "the CPU throws from the call";
  const Lookup lookup(device());
  const Array x = Empty(kInt8, {1});
  const Stream guilty(device());
  const Stream innocent(device());
  lookup(guilty.handle());
  Wait(guilty);
  EXPECT_REFUSED(Fill::Call(innocent.handle(), 1, x), "no error");
  EXPECT_REFUSED(innocent.Synchronize(), "no error");
  EXPECT_REFUSED(Synchronize(device(), nullptr), "no error");
  EXPECT_REFUSED(guilty.CheckErrors(), Lookup::kMessage);
}

DEVICE_TEST(BadDataTest, WhatNobodyCollectedIsPrintedAtExit) {
  if (device().IsHost()) GTEST_SKIP() << "the CPU throws from the call";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Lookup lookup(device());
  const auto leave_in_flight = [&] {
    lookup({});
    std::exit(0);
  };
  EXPECT_EXIT(leave_in_flight(), ::testing::ExitedWithCode(0), Lookup::kMessage);
  // A new stream, which may get the same handle, inherits nothing.
  const auto destroy_streams = [&] {
    for (int i = 0; i < 3; ++i) {
      const Stream stream(device());
      stream.Synchronize();
      lookup(stream.handle());
    }
    std::exit(0);
  };
  EXPECT_EXIT(destroy_streams(), ::testing::ExitedWithCode(0), Lookup::kMessage);
}

DEVICE_TEST(BadDataTest, OfEightBusyStreamsOnlyTheOneWithABadIndexHearsOfIt) {
  // A backend that lacks the operator says so here, and not in a thread.
  IndexFill::Make(Like(kFloat32, {4}), Like(kInt64, {1}), 1.0, 0, Like(kFloat32, {4}));
  std::vector<std::jthread> threads(8);
  for (std::size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::jthread([&, t] {
      const Stream stream(device());
      const Array x = Empty(kFloat32, {4});
      const Array good = Make(kInt64, {1}, {3});
      const Array bad = Make(kInt64, {1}, {4});
      for (std::size_t round = 0; round < 32; ++round) {
        const bool is_bad = round % 8 == t;
        const std::string error = Refusal([&] {
          IndexFill::Call(stream.handle(), x, is_bad ? bad : good, 1.0, 0, x);
          stream.Synchronize();
        });
        EXPECT_EQ(error != "no error", is_bad) << error;
      }
    });
  }
}

DEVICE_TEST(BadDataTest, EveryReplayOfAGraphReportsItsOwnBadData) {
  Lookup lookup(device());
  const Stream captured(device());
  const Stream replayed(device());
  const Graph graph(captured, std::cref(lookup));
  const auto replay = [&] {
    graph.Launch(replayed);
    replayed.Synchronize();
  };
  EXPECT_EQ(Refusal(replay), Lookup::kMessage);
  EXPECT_EQ(Refusal(replay), Lookup::kMessage);
  lookup.SetIndex(1);
  EXPECT_EQ(Refusal(replay), "no error");
  EXPECT_TRUE(lookup.out.Holds({20}));
}

}  // namespace
}  // namespace infini::ops::testing
