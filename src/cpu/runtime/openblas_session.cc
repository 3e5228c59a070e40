// Coordinates OpenBLAS's threads with OpenMP's and with `fork`. It needs no header of OpenBLAS.

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <latch>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

#include "core/runtime/fork.h"
#include "cpu/runtime/openblas.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/stack.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// What `openblas_get_parallel` returns.
enum class Threading { kSerial, kOwnThreads, kOpenMp };

Threading ThreadingOf(const OpenBlas& library) {
  static const auto threading = Threading{library.Find<int()>("openblas_get_parallel")()};
  return threading;
}

// OpenBLAS's threaded LU recurses with half a megabyte of job tables in each frame.
constexpr std::size_t kThreadedStackBytes = 6 << 20;

using Clock = std::chrono::steady_clock;

// When the latest `fork` of this process ended.
std::atomic<Clock::time_point> latest_fork = Clock::time_point::min();
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, [] { latest_fork = Clock::now(); }, nullptr);

// A `fork` runs only the handlers that were registered when it began, so one that is under way may
// stop OpenBLAS's threads without passing a new `Gate`. Such a `fork` cannot be detected, so this
// waits for it to end: a few scheduler slices, and longer in a process that has just forked and may
// do so again.
void AwaitForkUnderWay() {
  using namespace std::chrono_literals;
  const Clock::time_point latest = latest_fork;
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = start + (latest < start - 1s ? 25ms : 250ms);
  while (latest_fork.load() == latest && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

}  // namespace

// A serial build has no locks around its buffers. The others have buffers for 128 callers.
int OpenBlas::MaxCallers() const { return ThreadingOf(*this) == Threading::kSerial ? 1 : 64; }

void WithOpenMpAsleep(const OpenBlas& library, const std::function<void()>& work) {
  const auto call = [&] { RunWithStack(kThreadedStackBytes, work); };
  if (ThreadingOf(library) != Threading::kOwnThreads) return call();
  std::latch done(1);
  // OpenMP's threads block on the latch, and a new thread makes the call: from within a parallel
  // region, OpenBLAS would print a warning for each piece of work.
  std::jthread caller;
  try {
    caller = std::jthread([&] {
      call();
      done.count_down();
    });
  } catch (const std::system_error&) {
    return call();
  }
  RunOnAllThreads([&](int /*thread*/, int /*threads*/) { done.wait(); });
}

// A first-come, first-served counting semaphore. Each caller takes one permit, called a seat.
class BlasSession::Gate {
 public:
  // The handlers are registered after OpenBLAS's own, and so run before it.
  static Gate& Of(const OpenBlas& library) {
    static Gate* const gate = [&] {
      static auto* const made = new Gate(library);
      pthread_atfork([] { made->TakeSeats(made->capacity_); },
                     [] { made->FreeSeats(made->capacity_); },
                     [] { new (made) Gate(made->library_); });
      if (ThreadingOf(library) == Threading::kOwnThreads) AwaitForkUnderWay();
      return made;
    }();
    return *gate;
  }

  // Returns the seats that it took.
  int Enter(int callers, int threads) {
    const int seats = threads > 1 ? capacity_ : callers;
    TakeSeats(seats);
    const std::lock_guard lock(mutex_);
    // If OpenBLAS is built on OpenMP, setting its thread count would change OpenMP's too, so it is
    // left alone. A child of `fork` has no threads, though, and is made serial for good.
    if (sessions_++ > 0 || (ThreadingOf(library_) == Threading::kOpenMp && !core::IsForked()))
      return seats;
    const int outer = get_threads_();
    if (outer != threads) set_threads_(threads);
    restored_ = outer != threads && !core::IsForked() ? outer : 0;
    return seats;
  }

  void Leave(int seats) {
    if (const std::lock_guard lock(mutex_); --sessions_ == 0 && restored_ != 0)
      set_threads_(restored_);
    FreeSeats(seats);
  }

 private:
  explicit Gate(const OpenBlas& library) : library_(library) {}

  void TakeSeats(int seats) {
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = tickets_++;
    changed_.wait(lock, [&] { return admitted_ == ticket && taken_ + seats <= capacity_; });
    ++admitted_;
    taken_ += seats;
    changed_.notify_all();
  }

  void FreeSeats(int seats) {
    const std::lock_guard lock(mutex_);
    taken_ -= seats;
    changed_.notify_all();
  }

  const OpenBlas& library_;
  int capacity_ = library_.MaxCallers();
  int (*get_threads_)() = library_.Find<int()>("openblas_get_num_threads");
  void (*set_threads_)(int) = library_.Find<void(int)>("openblas_set_num_threads");

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t tickets_ = 0, admitted_ = 0;
  int taken_ = 0;
  int sessions_ = 0;
  int restored_ = 0;  // The number of threads to put back after the last session, or 0.
};

BlasSession::BlasSession(const OpenBlas& library, int callers, int threads)
    : gate_(Gate::Of(library)), seats_(gate_.Enter(callers, threads)) {}

BlasSession::~BlasSession() { gate_.Leave(seats_); }

}  // namespace infini::ops::inline triops_abi::cpu
