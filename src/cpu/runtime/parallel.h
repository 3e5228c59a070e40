#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <thread>

namespace infini::ops::inline triops_abi::cpu {

// A thread is worth waking for about this much memory traffic.
inline constexpr std::int64_t kBytesPerThread = std::int64_t{128} << 10;
inline constexpr int kMaxThreads = 256;

// OpenMP's number, but 1 inside a parallel region and in a child of `fork`, where libgomp hangs.
int ThreadCount();

// The most threads that a plan makes room for. A call uses fewer if OpenMP has fewer by then.
int PlannedThreads();

// As many of those as this much memory traffic is worth.
int ThreadsFor(double bytes);

struct Span {
  std::int64_t size() const { return end - begin; }

  // One of `parts` that are nearly equal.
  Span Part(std::int64_t part, std::int64_t parts) const {
    const auto start = [&](std::int64_t i) {
      return begin + size() / parts * i + std::min(i, size() % parts);
    };
    return {start(part), start(part + 1)};
  }

  std::int64_t begin;
  std::int64_t end;
};

// Calls `body(thread, threads)` on all of OpenMP's threads: libgomp would end those that a smaller
// team leaves out. They round and flush subnormals as the caller does, so that a result does not
// depend on who computes it. `body` must not throw. In `std::cref` it allocates nothing.
void RunOnAllThreads(const std::function<void(int, int)>& body);

// With one thread, that is the caller's. All these functions give their `body` `kLoopStackBytes`.
void RunOnThreads(std::int64_t count, int threads,
                  void (*run)(const void*, std::int64_t, std::int64_t), const void* body);

// Calls `body(begin, end)` on one range of `count` items for each thread. `body` must not throw.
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

// After `spins` tries it yields, as the awaited thread may be waiting for this very core.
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
