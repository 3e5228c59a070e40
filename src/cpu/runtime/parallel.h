#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <thread>

namespace infini::ops::inline triops_abi::cpu {

// A thread is worth waking for about this much memory traffic.
inline constexpr std::int64_t kBytesPerThread = std::int64_t{128} << 10;
inline constexpr int kMaxThreads = 256;

// OpenMP's thread count, but 1 inside a parallel region and in a child of `fork`, where libgomp
// would hang.
int ThreadCount();

// The most threads that a plan reserves scratch memory for. A call uses fewer if OpenMP has fewer.
int PlannedThreads();

// How many of the planned threads `bytes` of memory traffic can keep busy.
int ThreadsFor(double bytes);

struct Span {
  std::int64_t size() const { return end - begin; }

  // Cuts the span into `parts` of nearly equal size, and returns one of them.
  Span Part(std::int64_t part, std::int64_t parts) const {
    const auto start = [&](std::int64_t i) {
      return begin + size() / parts * i + std::min(i, size() % parts);
    };
    return {start(part), start(part + 1)};
  }

  std::int64_t begin;
  std::int64_t end;
};

// Calls `body(thread, threads)` on all of OpenMP's threads, as libgomp would end those that a
// smaller team leaves out. They take the caller's rounding and flush-to-zero modes, so a result
// does not depend on the thread. `body` must not throw. Wrap it in `std::cref` to avoid an
// allocation.
void RunOnAllThreads(const std::function<void(int, int)>& body);

// The type-erased `ParallelFor`. With one thread it runs on the caller's. All these functions give
// `body` a stack of at least `kLoopStackBytes`.
void RunOnThreads(std::int64_t count, int threads,
                  void (*run)(const void*, std::int64_t, std::int64_t), const void* body);

// Cuts `count` items into one range for each thread that their traffic is worth, and calls
// `body(begin, end)` on each. `body` must not throw.
template <class Body>
void ParallelFor(std::int64_t count, std::int64_t bytes_per_item, const Body& body) {
  if (count == 0) return;
  const std::int64_t grain = std::max<std::int64_t>(kBytesPerThread / bytes_per_item, 1);
  const auto threads = count < 2 * grain ? 1 : std::min<std::int64_t>(count / grain, ThreadCount());
  const auto run = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  RunOnThreads(count, static_cast<int>(threads), run, &body);
}

// Spins, and after `spins` tries yields, as the awaited thread may be waiting for this very core.
template <class Condition>
void SpinUntil(int spins, const Condition& is_met) {
  while (!is_met()) {
    if (spins > 0) {
      --spins;
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
