// Stands in for an OpenBLAS that was built without threads, and so without locks. Its sgemm fills
// the result with the number of callers that were inside it.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int scipy_openblas_get_parallel() { return 0; }
int scipy_openblas_get_num_threads() { return 1; }
void scipy_openblas_set_num_threads(int /*threads*/) {}
void scipy_cblas_dgemm() {}

void scipy_cblas_sgemm(int /*order*/, int /*transposes_a*/, int /*transposes_b*/, int m, int n,
                       int /*k*/, float /*alpha*/, const float* /*a*/, int /*lda*/,
                       const float* /*b*/, int /*ldb*/, float /*beta*/, float* c, int ldc) {
  static std::atomic<int> inside = 0;
  const auto callers = static_cast<float>(++inside);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  for (std::int64_t column = 0; column < n; ++column) std::fill_n(c + column * ldc, m, callers);
  --inside;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
