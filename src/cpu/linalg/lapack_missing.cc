// Replaces lapack.cc in a build that found no LAPACK.

#include "core/runtime/fail.h"
#include "cpu/linalg/lapack.h"

namespace infini::ops::inline triops_abi::cpu {

LapackWork PlanLapack(const char* op, const base::Task& /*task*/) {
  core::Fail<UnsupportedError>(op,
                               "the cpu backend was built without LAPACK; install libopenblas-dev "
                               "and liblapacke-dev, and build again");
}

int RunLapack(const base::Task& task, std::int64_t /*matrix*/, const LapackWork& /*work*/) {
  return PlanLapack("cpu", task).real_count;
}

}  // namespace infini::ops::inline triops_abi::cpu
