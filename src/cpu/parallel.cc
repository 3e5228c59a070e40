#include "cpu/parallel.h"

#include <omp.h>

#include "core/fork.h"

namespace infini::ops::cpu {

int ThreadCount() { return core::IsForked() || omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

void RunOnThreads(std::int64_t count, int threads,
                  void (*run)(const void*, std::int64_t, std::int64_t), const void* body) {
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
  {
    const std::int64_t parts = std::min(threads, omp_get_num_threads());
    const auto start = [&](std::int64_t part) {
      return count / parts * part + std::min(part, count % parts);
    };
    const int part = omp_get_thread_num();
    if (part < parts) run(body, start(part), start(part + 1));
  }
}

}  // namespace infini::ops::cpu
