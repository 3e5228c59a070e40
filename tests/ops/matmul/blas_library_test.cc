// The vendor's BLAS library under graphs, threads and `fork`, and when it is missing.

#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "base/product.h"
#include "core/runtime/shared_library.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(MatmulLibraryTest);

// A product for the library, whose result is 8 + 40 * 2 * 3.
class Layer {
 public:
  explicit Layer(Device device)
      : bias_(device, kFloat32, {kSide}, std::vector<Real>(kSide, 8), {}),
        a_(device, kFloat32, {kSide, kSide}, std::vector<Real>(kSide * kSide, 2), {}),
        b_(device, kFloat32, {kSide, kSide}, std::vector<Real>(kSide * kSide, 3), {}),
        out_(device, kFloat32, {kSide, kSide}),
        plan_(Addmm::Make(bias_, a_, b_, out_)),
        workspace_(plan_->workspace_size_in_bytes(), device) {}

  void Run(void* stream) const {
    Handle handle(stream);
    handle.set_workspace(workspace_.data());
    handle.set_workspace_size_in_bytes(workspace_.size_in_bytes());
    (*plan_)(handle, bias_, a_, b_, out_);
  }

  ::testing::AssertionResult IsDone() { return out_.Holds(std::vector<Real>(kSide * kSide, 248)); }

 private:
  static constexpr std::size_t kSide = 40;

  Array bias_, a_, b_, out_;
  std::unique_ptr<Plan<Addmm>> plan_;
  Buffer workspace_;
};

DEVICE_TEST(MatmulLibraryTest, AGraphCapturesTheLibrary) {
  Layer layer(device());
  const Stream stream(device());
  const Graph graph(stream, [&](const Handle& handle) { layer.Run(handle.stream()); });
  EXPECT_FALSE(layer.IsDone());
  graph.Launch(stream);
  stream.Synchronize();
  EXPECT_TRUE(layer.IsDone());
}

DEVICE_TEST(MatmulLibraryTest, ThreadsAndManyStreamsShareTheLibrary) {
  // A backend that lacks the operator says so here, and not in a thread.
  const Layer first(device());
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([this] {
      Layer layer(device());
      std::vector<std::unique_ptr<Stream>> streams(25);
      for (auto& stream : streams) {
        stream = std::make_unique<Stream>(device());
        layer.Run(stream->get());
        stream->Synchronize();
      }
      EXPECT_TRUE(layer.IsDone());
    });
  }
}

TEST(MatmulForkTest, AChildUsesTheLibraryAfterItsParent) {
  Layer(Device{}).Run(nullptr);
  Layer layer(Device{});
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    layer.Run(nullptr);
    _exit(layer.IsDone() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(SharedLibraryTest, SaysWhatDidNotLoad) {
  try {
    const core::SharedLibrary library("mm", "a library", {"libtriops_absent.so"});
    ADD_FAILURE() << "it loaded";
  } catch (const UnsupportedError& error) {
    EXPECT_TRUE(std::string_view(error.what())
                    .starts_with("mm: needs a library, which did not load: libtriops_absent.so"))
        << error.what();
  }
}

}  // namespace
}  // namespace infini::ops::testing
