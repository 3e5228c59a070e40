#include "cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

namespace infini::ops::cpu {
namespace {

bool is_forked = false;
// At load, since the parent's threads may belong to another library.
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

}  // namespace

int ThreadCount() { return is_forked || omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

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
