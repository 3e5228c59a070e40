// The rules of ROCm that CUDA does not have, as the emulator's stand-ins enforce them. The tests
// need a process of their own, in which no plan has been made yet, and run in this order.

#include <dlfcn.h>
#include <infini/ops.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "emulator/with_emulator.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using RocmTest = WithEmulator;

// Large enough for the libraries.
constexpr std::size_t kOrder = 40;

// A product and a batch of solves with twice the identity, which call hipBLAS, and one solve, which
// calls hipSOLVER. Together they double `x`.
class Doubling {
 public:
  explicit Doubling(Device device)
      : a_(device, kFloat32, {kOrder, kOrder}),
        x_(device, kFloat32, {2, kOrder, kOrder}, std::vector<Real>(2 * kOrder * kOrder, 1), {}),
        y_(device, kFloat32, {2, kOrder, kOrder}) {
    a_.Fill([](const Place& at) { return Encode(at[0] == at[1] ? 2 : 0, kFloat32); });
  }

  void Run(const Handle& handle) const {
    const Tensor batch = a_.tensor().Expand({2, kOrder, kOrder});
    Baddbmm::Call(handle, x_, batch, x_, 2, 3, y_);  // 2 x + 3 (2 x).
    linalg::Solve::Call(handle, a_, y_.tensor().Select(0, 0), x_.tensor().Select(0, 0));
    linalg::Solve::Call(handle, a_, y_.tensor().Select(0, 1), x_.tensor().Select(0, 1));
    linalg::SolveTriangular::Call(handle, batch, x_, true, y_);
    Copy::Call(handle, y_, x_);
  }

  ::testing::AssertionResult Holds(Real value) {
    return x_.Holds(std::vector<Real>(2 * kOrder * kOrder, value));
  }

 private:
  Array a_, x_, y_;
};

TEST_F(RocmTest, AGpuWithoutCodeIsRefused) {
  const auto plan = [&] { Zero::Make(Tensor{nullptr, {2}, kFloat32, second_}); };
  const Scoped restore(
      [this, own = controls_->architecture.load()] { controls_->architecture = own; });
  controls_->architecture = "gfx1201";
  EXPECT_REFUSED(plan(),
                 "amd: could not use device 1: it is a gfx1201, and the backend has code only for "
                 "gfx90a:xnack+,gfx942; build again with -DCMAKE_HIP_ARCHITECTURES=gfx1201");
  controls_->architecture = "gfx90a:sramecc+:xnack-";
  EXPECT_TRUE(Refusal(plan).ends_with("-DCMAKE_HIP_ARCHITECTURES=gfx90a"));
  controls_->architecture = "gfx90a:sramecc+:xnack+";
  EXPECT_REFUSED(plan(), "no error");
}

TEST_F(RocmTest, ASecondRuntimeIsRefused) {
  const auto plan = [&] { Zero::Make(Tensor{nullptr, {2}, kFloat32, second_}); };
  const std::string of_rocm = folder_ + "/other_runtimes/libamdhip64.so.7";
  const std::string of_torch = folder_ + "/other_runtimes/libamdhip64.so";
  using Library = std::unique_ptr<void, int (*)(void*)>;
  const Library first(dlopen(of_rocm.c_str(), RTLD_NOW), dlclose);
  EXPECT_REFUSED(plan(), "no error");
  Library second(dlopen(of_torch.c_str(), RTLD_NOW), dlclose);
  const std::string message = "amd: could not use the GPU: the process has two HIP runtimes, " +
                              of_rocm + " and " + of_torch +
                              "; load the library that brings its own, such as PyTorch, before "
                              "Triops, and build Triops with "
                              "the same major version of ROCm";
  EXPECT_REFUSED(plan(), message);
  EXPECT_TRUE(Refusal([&] { LoadBackend(plugin_); }).ends_with(message));
  second.reset();
  EXPECT_REFUSED(plan(), "no error");
}

TEST_F(RocmTest, AnotherLibrarysCaptureCannotStartHipblas) {
  const Tensor x{nullptr, {kOrder, kOrder}, kFloat32, first_};
  controls_->has_foreign_capture = true;
  EXPECT_REFUSED(
      Mm::Make(x, x, x),
      "mm: could not create a library handle: a stream is being captured; make this call "
      "once before the capture begins");
  controls_->has_foreign_capture = false;
}

TEST_F(RocmTest, AGraphMayMakeTheFirstPlansOfBothLibraries) {
  Doubling doubling(first_);
  const Stream stream(first_);
  const Graph graph(stream, [&](const Handle& handle) { doubling.Run(handle); });
  EXPECT_TRUE(doubling.Holds(1));
  graph.Launch(stream);
  stream.Synchronize();
  EXPECT_TRUE(doubling.Holds(2));
}

// As with `torch.cuda.graph`, each capture follows a warm-up, on a stream that has made no call. A
// `Graph` records again if it lacks a handle, which another library's capture could not.
TEST_F(RocmTest, ACaptureOnANewStreamFindsAHandleAfterAWarmUp) {
  Doubling doubling(second_);
  const std::array streams{Stream(second_), Stream(second_), Stream(second_)};
  const auto count_recordings = [&](const Stream& stream) {
    int recordings = 0;
    const Graph graph(stream, [&](const Handle& handle) {
      ++recordings;
      doubling.Run(handle);
    });
    graph.Launch(stream);
    stream.Synchronize();
    return recordings;
  };
  doubling.Run({});
  EXPECT_EQ(count_recordings(streams[0]), 1);
  EXPECT_EQ(count_recordings(streams[0]), 1) << "the stream keeps its handles";
  doubling.Run({});
  EXPECT_EQ(count_recordings(streams[1]), 1);
  EXPECT_EQ(count_recordings(streams[2]), 3) << "without a warm-up, each library lacks one";
  EXPECT_TRUE(doubling.Holds(64));
}

// Each query asks for 64 MiB more than its routine needs, and the plan must reserve that just once.
TEST_F(RocmTest, WorkspacesAreReservedInTheirOwnUnits) {
  constexpr int kExtra = 64 << 20;
  controls_->extra_work_bytes = kExtra;
  const Tensor a{nullptr, {kOrder, kOrder}, kFloat64, first_};
  const Tensor batch{nullptr, {2, kOrder, kOrder}, kFloat64, first_};
  const Tensor values{nullptr, {kOrder}, kFloat64, first_};
  for (const int version : {2, 3}) {
    controls_->hipsolver_version = version;
    for (const std::size_t bytes :
         {linalg::Solve::Make(a, a, a)->workspace_size_in_bytes(),
          linalg::Solve::Make(batch, batch, batch)->workspace_size_in_bytes(),
          linalg::Cholesky::Make(a, a)->workspace_size_in_bytes(),
          linalg::Qr::Make(a, a, a)->workspace_size_in_bytes(),
          linalg::Eigh::Make(a, values, a)->workspace_size_in_bytes(),
          linalg::Svd::Make(a, a, values, a)->workspace_size_in_bytes()})
      EXPECT_EQ(bytes >> 20, kExtra >> 20) << "with hipSOLVER " << version;
  }
  controls_->extra_work_bytes = 0;
}

// The rest of the suite runs with those of ROCm 7.
TEST_F(RocmTest, TheSolversRunWithTheUnitsOfRocm6) {
  const Scoped restore([this] { controls_->hipsolver_version = 3; });
  controls_->hipsolver_version = 2;
  Array a(first_, kFloat64, {kOrder, kOrder});
  a.Fill([](const Place& at) { return Encode(at[0] == at[1] ? 3 : 0, kFloat64); });
  const Array left(first_, kFloat64, {kOrder, kOrder});
  const Array right(first_, kFloat64, {kOrder, kOrder});
  Array eigenvalues(first_, kFloat64, {kOrder});
  Array singular_values(first_, kFloat64, {kOrder});
  RunPlanned<linalg::Eigh>(first_, a, eigenvalues, left);
  RunPlanned<linalg::Svd>(first_, a, left, singular_values, right);
  EXPECT_TRUE(eigenvalues.Holds(std::vector<Real>(kOrder, 3)));
  EXPECT_TRUE(singular_values.Holds(std::vector<Real>(kOrder, 3)));
}

}  // namespace
}  // namespace infini::ops::testing
