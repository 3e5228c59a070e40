#pragma once

#include <algorithm>
#include <cstdint>

namespace infini::ops::cpu {

// A thread is worth waking for about this much memory traffic.
inline constexpr std::int64_t kBytesPerThread = std::int64_t{128} << 10;

// OpenMP's number, but 1 inside a parallel region and in a child of `fork`, where libgomp hangs.
int ThreadCount();

void RunOnThreads(std::int64_t count, int threads,
                  void (*run)(const void*, std::int64_t, std::int64_t), const void* body);

// Calls `body(begin, end)` on one range of `count` items for each thread. `body` must not throw.
template <class Body>
void ParallelFor(std::int64_t count, std::int64_t bytes_per_item, const Body& body) {
  if (count == 0) return;
  const std::int64_t grain = std::max<std::int64_t>(kBytesPerThread / bytes_per_item, 1);
  const auto threads = count < 2 * grain ? 1 : std::min<std::int64_t>(count / grain, ThreadCount());
  if (threads == 1) return body(std::int64_t{0}, count);
  const auto run = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  RunOnThreads(count, static_cast<int>(threads), run, &body);
}

}  // namespace infini::ops::cpu
