// Calls from a thread with a small stack, as fibers and the thread pools of some servers have.

#include <pthread.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <vector>

#include "support/everything.h"
#include "support/fixture.h"
#include "support/matrices.h"

#include "base/cumulative.h"
#include "base/eig.h"
#include "base/product.h"
#include "base/solve.h"
#include "base/sort.h"
#include "base/svd.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

class StackTest : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "this sanitizer's frames are several times as large";
#endif
  }

  // That is 64 KB, or the least that the C library allows, which is 128 KB on aarch64.
  static void RunOnASmallStack(std::function<void()> work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const std::size_t size = std::max<std::size_t>(64 << 10, PTHREAD_STACK_MIN);
    ASSERT_EQ(pthread_attr_setstacksize(&attributes, size), 0);
    pthread_attr_setguardsize(&attributes, 16 << 20);  // No frame jumps over this.
    const auto run = [](void* function) -> void* {
      (*static_cast<std::function<void()>*>(function))();
      return nullptr;
    };
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
  }
};

TEST_F(StackTest, EveryOperatorFits) {
  Everything everything{Device{}};
  const auto call_all = [&] {
    for (const auto& call : everything.cached_calls()) call();
  };
  RunOnASmallStack(call_all);
  const auto results = everything.TakeResults();
  call_all();
  EXPECT_TRUE(everything.TakeResults() == results);
}

TEST_F(StackTest, CallsThatTakeSeveralThreadsFit) {
  constexpr std::size_t kOrder = 400;
  Array a({}, kFloat64, {kOrder, kOrder});
  Store(a, {WithEigenvalues(Graded(kOrder, 10), 1)});
  const Array b({}, kFloat64, a.shape());
  const Array values({}, kFloat64, {kOrder});
  const Array places({}, kInt64, a.shape());
  Array out({}, kFloat64, a.shape());
  RunOnASmallStack([&] {
    const Threads threads(4);
    Sort::Call(a, b, places);
    Cumsum::Call(a, 0, b);
    linalg::Eigh::Call(a, values, b);
    linalg::Svd::Call(a, b, values, out);
    linalg::Inv::Call(a, b);
    Mm::Call(a, b, out);
  });
  EXPECT_LE(Distance(MatricesOf(out)[0], Identity(kOrder)), 1e-13);
}

TEST_F(StackTest, AnErrorReachesTheCaller) {
  const Array zeros({}, kFloat32, {40, 40}, std::vector<Real>(1600), {});
  const Array out({}, kFloat32, {40, 40});
  RunOnASmallStack([&] { EXPECT_THROW(linalg::Inv::Call(zeros, out), LinAlgError); });
}

}  // namespace
}  // namespace infini::ops::testing
