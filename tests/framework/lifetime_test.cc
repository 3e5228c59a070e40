// How the library lives in a process: over many calls, across `fork`, and to its end.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include "support/fixture.h"

#include "base/cat.h"
#include "base/cumulative.h"
#include "base/fill.h"
#include "base/index_add.h"
#include "base/sort.h"
#include "base/take.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(LifetimeTest);

// Five calls, some of which take scratch memory, on up to `kLongest` elements.
class Job {
 public:
  static constexpr std::size_t kLongest = 1 << 16;

  explicit Job(Device device) : memory_(3 * kLongest * sizeof(std::int64_t), device) {}

  void Run(const Handle& handle, std::size_t length) const {
    const Tensor rows = memory_.View({3, length}, kInt64);
    const Tensor x = rows.Select(0, 0);
    const Tensor y = rows.Select(0, 1);
    const Tensor order = rows.Select(0, 2);
    Fill::Call(handle, 1, x);
    Cumsum::Call(handle, x, 0, y);
    Sort::Call(handle, y, x, order);
    IndexAdd::Call(handle, y, order, x, 0, y);
    Take::Call(handle, y, order, x);
  }

 private:
  Buffer memory_;
};

std::int64_t ResidentBytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::int64_t FreeBytesOfNvidia() {
  std::size_t free = 0;
  std::size_t total = 0;
  void* const ask = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuMemGetInfo_v2");
  EXPECT_EQ(reinterpret_cast<int (*)(std::size_t*, std::size_t*)>(ask)(&free, &total), 0);
  return static_cast<std::int64_t>(free);
}

DEVICE_TEST(LifetimeTest, AMillionCallsLeaveMemoryFlat) {
  if (std::getenv("TRIOPS_TEST_HUGE") == nullptr) GTEST_SKIP() << "needs TRIOPS_TEST_HUGE";
  const Job job(device());
  // More shapes than the cache holds, and new streams and graphs.
  const auto run = [&](int thousands) {
    for (int round = 0; round < thousands; ++round) {
      const Stream stream(device());
      for (std::size_t i = 0; i < 200; ++i) job.Run(stream.handle(), 1 + (200 * round + i) % 1000);
      Graph(stream, [&](const Handle& handle) { job.Run(handle, Job::kLongest); }).Launch(stream);
      stream.Synchronize();
    }
  };
  const auto device_bytes = [&] {
    return device().type() == Device::Type::kNvidia ? -FreeBytesOfNvidia() : 0;
  };
  run(50);
  const std::int64_t on_host = ResidentBytes();
  const std::int64_t on_device = device_bytes();
  run(1000);
  // A leak of one allocation in each call would take 32 MB.
  EXPECT_LT(ResidentBytes() - on_host, 2 << 20);
  EXPECT_LE(device_bytes() - on_device, 0);
}

TEST(PlanCacheTest, LongListsLeaveItBounded) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "this sanitizer holds freed memory back";
#endif
  std::vector<float> data(5001);
  const Tensor all{data.data(), {data.size()}, kFloat32};
  const std::int64_t before = ResidentBytes();
  for (std::int64_t count = 2000; count < 2500; ++count) {
    const std::vector list(static_cast<std::size_t>(count), all.Slice(0, 5000, 5001));
    Cat::Call(list, 0, all.Slice(0, 0, count));
  }
  EXPECT_LT(ResidentBytes() - before, 64 << 20);
}

DEVICE_TEST(LifetimeTest, AProcessEndsWithWorkInFlightAndMayCallUntilItsEnd) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Job(device()).Run({}, 1);
  const auto end = [&] {
    alarm(60);
    static const Job* const job = new Job(device());
    std::atexit([] { job->Run({}, 100); });
    job->Run({}, 5000);
    std::exit(0);
  };
  EXPECT_EXIT(end(), ::testing::ExitedWithCode(0), "");
}

// As a data loader's worker does, while its parent is busy with the device.
DEVICE_TEST(LifetimeTest, AChildOfForkRunsOnTheCpuAndEnds) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a child may inherit the locks of this sanitizer's allocator";
#endif
  const Job job(device());
  const Job host_job(Device{});
  job.Run({}, 1);
  host_job.Run({}, Job::kLongest);
  const std::jthread busy([&](const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); ++i) job.Run({}, 1 + i % 1000);
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      for (std::size_t length = 1; length <= Job::kLongest; length *= 4) host_job.Run({}, length);
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace infini::ops::testing
