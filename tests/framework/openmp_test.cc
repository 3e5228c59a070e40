// How the CPU backend uses the threads of OpenMP and OpenBLAS.

#include <infini/ops.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <thread>
#include <vector>

#include "support/fixture.h"
#include "support/matrices.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

std::ptrdiff_t ThreadsOfProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(ThreadTest, SmallTensorsStartNone) {
  // OpenMP gives each thread a team of its own, at its first parallel region.
  std::jthread([] {
    const Threads threads(4);
    const std::ptrdiff_t before = ThreadsOfProcess();
    Draw draw(Device{}, 1);
    const Array x = draw.Input(kFloat32, {64, 64});
    const Array mask = draw.Mask({64, 64});
    const Array index = draw.Index({64, 64}, 0, 64);
    const Array out(Device{}, kFloat32, {64, 64});
    const Array places(Device{}, kInt64, {64, 64});
    const Tensor row = out.tensor().Select(0, 0);
    Sin::Call(x, out);
    MaskedScatter::Call(x, mask, x, out);
    Gather::Call(x, index, 0, out);
    ScatterAdd::Call(x, index, x, 1, out);
    Sort::Call(x, out, places);
    Mode::Call(x, row, places.tensor().Select(0, 0));
    Cumsum::Call(x, 0, out);
    Var::Call(x, 1, row);
    Tril::Call(x, out);
    Mv::Call(x, x.tensor().Select(0, 0), row);
    EXPECT_EQ(ThreadsOfProcess(), before);

    std::vector<float> large(1 << 20);
    Fill::Call(1, Tensor{large.data(), {large.size()}, kFloat32});
    EXPECT_GT(ThreadsOfProcess(), before);
  }).join();
}

TEST(ThreadTest, AllRoundAsTheCallerDoesAndOnlyDuringItsCall) {
  const Threads threads(4);
  std::vector<float> ones(1 << 20, 1);
  std::vector<float> sums(ones.size());
  const Tensor x{ones.data(), {ones.size()}, kFloat32};
  const auto count_raised = [&](int rounding) {
    std::fesetround(rounding);
    Add::Call(x, 0x1p-30, x.WithData(sums.data()));
    std::fesetround(FE_TONEAREST);
    return std::ranges::count_if(sums, [](float sum) { return sum > 1; });
  };
  EXPECT_EQ(count_raised(FE_TONEAREST), 0);
  EXPECT_EQ(count_raised(FE_UPWARD), std::ssize(sums));
  int changed = 0;
#pragma omp parallel reduction(+ : changed)
  changed += std::fegetround() != FE_TONEAREST ? 1 : 0;
  EXPECT_EQ(changed, 0);
}

TEST(ForkTest, AChildRunsOperatorsAfterItsParentUsedThreads) {
  std::vector<std::int32_t> data(1 << 20);
  const Tensor x{data.data(), {data.size()}, kInt32};
  Fill::Call(1, x);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    Fill::Call(2, x);
    _exit(data.front() == 2 && data.back() == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// Calls that are large enough for OpenBLAS's own threads.
struct BlasWork {
  static constexpr std::size_t kOrder = 400;

  BlasWork() { Store(a, {WithEigenvalues(Graded(kOrder, 10), 1)}); }
  void Invert() const { linalg::Inv::Call(a, inverse); }
  void Multiply() const { Mm::Call(a, a, square); }

  Array a{{}, kFloat32, {kOrder, kOrder}};
  Array inverse{{}, kFloat32, {kOrder, kOrder}};
  Array square{{}, kFloat32, {kOrder, kOrder}};
};

TEST(ForkTest, AThreadThatInvertsGoesOnWhileAnotherForks) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto race = [] {
    alarm(60);
    const BlasWork work;
    const auto spawn = [] {
      const pid_t child = fork();
      if (child == 0) _exit(0);
      waitpid(child, nullptr, 0);
    };
    std::atomic<int> inversions = 0;
    std::jthread solver([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++inversions) work.Invert();
    });
    while (inversions < 20) spawn();
    solver = {};
    _exit(0);
  };
  EXPECT_EXIT(race(), ::testing::ExitedWithCode(0), "");
}

// CTest runs it with serial_openblas.cc in the library's place.
TEST(ThreadTest, DISABLED_ASerialOpenBlasHasOneCallerAtATime) {
  const auto multiply = [] {
    const Threads threads(4);
    const Array a({}, kFloat32, {16, 128, 128});
    Array callers({}, kFloat32, {16, 128, 128});
    Bmm::Call(a, a, callers);
    for (const Matrix& counts : MatricesOf(callers))
      EXPECT_EQ(std::ranges::count(counts.values, 1), 128 * 128);
  };
  const std::jthread other(multiply);
  multiply();
}

TEST(ThreadTest, ProductsAndSolversInTwoThreadsAreSilentAndRight) {
  BlasWork work;
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  std::jthread solver([&] {
    for (int i = 0; i < 10; ++i) work.Invert();
  });
  for (int i = 0; i < 40; ++i) work.Multiply();
  solver.join();
  EXPECT_EQ(::testing::internal::GetCapturedStderr() + ::testing::internal::GetCapturedStdout(),
            "");
  EXPECT_LE(
      Distance(MatricesOf(work.square)[0] * MatricesOf(work.inverse)[0], MatricesOf(work.a)[0]),
      1e-5);
}

}  // namespace
}  // namespace infini::ops::testing
