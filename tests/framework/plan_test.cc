#include <infini/ops.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "support/allocations.h"
#include "support/everything.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(PlanTest);

DEVICE_TEST(PlanTest, EverythingHasEveryOperatorOfTheBackend) {
  const Everything everything(device());
  const std::vector<BackendInfo> backends = Backends();
  EXPECT_EQ(std::vector(everything.names().begin(), everything.names().end()),
            std::ranges::find(backends, device().type(), &BackendInfo::type)->operators);
}

DEVICE_TEST(PlanTest, APlannedCallAllocatesNothing) {
  const Everything everything(device());
  const Stream stream(device());
  everything.Run(stream.get());  // Loads the kernels.
  const std::size_t before = AllocationCount();
  everything.Run(stream.get());
  EXPECT_EQ(AllocationCount(), before);
  stream.Synchronize();
  Zero::Make(Like(kBool, {}));
  EXPECT_GT(AllocationCount(), before) << "the counter does not see the library";
}

DEVICE_TEST(PlanTest, ACachedCallAndItsViewsAllocateNothing) {
  const Array x = Empty(kFloat32, {2, 1, 2, 1, 2, 1, 2, 3});
  const auto call = [&] { Fill::Call(1.0, x.tensor().Transpose(0, 7).Slice(0, 1, 3)); };
  call();
  const std::size_t before = AllocationCount();
  call();
  EXPECT_EQ(AllocationCount(), before);
}

DEVICE_TEST(PlanTest, EveryOperatorReplaysFromAGraphWithTheSameBits) {
  Everything everything(device());
  const Stream stream(device());
  const Stream other(device());
  const auto cleared = everything.TakeResults();
  const Graph graph(stream, [&](const Handle& handle) { everything.Run(handle.stream()); });
  stream.Synchronize();
  EXPECT_TRUE(everything.TakeResults() == cleared) << "a capture runs nothing";
  everything.Run(nullptr);
  const auto direct = everything.TakeResults();
  EXPECT_TRUE(direct != cleared);
  for (const Stream* target : {&stream, &other, &stream}) {
    graph.Launch(*target);
    target->Synchronize();
    EXPECT_TRUE(everything.TakeResults() == direct);
  }
}

DEVICE_TEST(PlanTest, RefusesWhatItWasNotMadeFor) {
  const Array x = Empty(kFloat32, {2, 2});
  const Array index = Make(kInt64, {1}, {0});
  const auto plan = IndexFill::Make(x, index, 0.0, 1, x);
  const std::string on = " on " + device().ToString();
  const std::string planned = "; expected float32[2, 2]" + on + ", which the plan was made for";
  EXPECT_EQ(Refusal([&] { (*plan)(x.tensor().Slice(0, 0, 1), index, 0.0, 1, x); }),
            "index_fill: input is float32[1, 2]" + on + planned);
  EXPECT_EQ(Refusal([&] { (*plan)(x, index, 0.0, 1, x.tensor().Transpose(0, 1)); }),
            "index_fill: out is float32[2, 2] with strides [1, 2]" + on + planned);
  EXPECT_EQ(Refusal([&] { (*plan)(Like(kInt32, {2, 2}), index, 0.0, 1, x); }),
            "index_fill: input is int32[2, 2]" + on + planned);
  EXPECT_EQ(Refusal([&] { (*plan)(x, index, 0.0, 0, x); }),
            "index_fill: dim is 0; expected 1, which the plan was made for");
  EXPECT_EQ(Refusal([&] { (*plan)(x, index, Like(kFloat32, {}), 1, x); }),
            "index_fill: called with (input, index, value, dim, out); expected (input, index, dim, "
            "out), the form that the plan was made for");
  EXPECT_TRUE(x.Matches());
}

DEVICE_TEST(PlanTest, RefusesAWorkspaceThatIsTooSmallOrInUse) {
  const Array mask = Empty(kUInt8, {100000});
  const Array out = Empty(kInt64, {100000, 1});
  const auto plan = Nonzero::Make(mask, out);
  Handle handle;
  handle.set_workspace(out.tensor().data());
  handle.set_workspace_size_in_bytes(8);
  EXPECT_EQ(Refusal([&] { (*plan)(handle, mask, out); }),
            "nonzero: the workspace has 8 bytes; expected at least " +
                std::to_string(plan->workspace_size_in_bytes()));
  handle.set_workspace_size_in_bytes(plan->workspace_size_in_bytes());
  EXPECT_EQ(Refusal([&] { (*plan)(handle, mask, out); }),
            "nonzero: the workspace overlaps out; expected separate memory");
}

DEVICE_TEST(PlanTest, ThreadsShareAPlanAndTheCache) {
  const Array mask = Make(kBool, {4}, {1, 0, 0, 1});
  const auto plan = MaskedSelect::Make(Like(kInt32, {4}), mask, Like(kInt32, {2}));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      const Stream stream(device());
      const Array x = Empty(kInt32, {4});
      Array out = Empty(kInt32, {2});
      for (int i = 0; i < 50; ++i) {
        Fill::Call(stream.handle(), 100 * t + i, x);
        (*plan)(stream.handle(), x, mask, out);
        stream.Synchronize();
        EXPECT_TRUE(out.Holds({100.0L * t + i, 100.0L * t + i}));
      }
    });
  }
}

}  // namespace
}  // namespace infini::ops::testing
