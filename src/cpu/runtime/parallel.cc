#include "cpu/runtime/parallel.h"

#include <omp.h>

#include <cfenv>

#include "core/runtime/fork.h"
#include "cpu/runtime/stack.h"

namespace infini::ops::inline triops_abi::cpu {

int ThreadCount() { return core::IsForked() || omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

int PlannedThreads() {
  static const int processors = omp_get_num_procs();
  return std::min(std::max(omp_get_max_threads(), processors), kMaxThreads);
}

int ThreadsFor(double bytes) {
  return static_cast<int>(std::clamp<double>(bytes / kBytesPerThread, 1, PlannedThreads()));
}

void RunOnAllThreads(const std::function<void(int, int)>& body) {
  femode_t callers;
  fegetmode(&callers);
#pragma omp parallel
  {
    femode_t own;
    fegetmode(&own);
    fesetmode(&callers);
    const auto run = [&] { body(omp_get_thread_num(), omp_get_num_threads()); };
    RunWithStack(kLoopStackBytes, std::cref(run));
    fesetmode(&own);
  }
}

void RunOnThreads(std::int64_t count, int threads,
                  void (*run)(const void*, std::int64_t, std::int64_t), const void* body) {
  const auto run_all = [=] { run(body, 0, count); };
  if (threads == 1) return RunWithStack(kLoopStackBytes, std::cref(run_all));
  const auto run_part = [=](int part, int available) {
    const int parts = std::min(threads, available);
    if (part >= parts) return;
    const auto [begin, end] = Span{0, count}.Part(part, parts);
    run(body, begin, end);
  };
  RunOnAllThreads(std::cref(run_part));
}

}  // namespace infini::ops::inline triops_abi::cpu
