// Replaces openblas.cc in a build that found no OpenBLAS.

#include "core/runtime/fail.h"
#include "cpu/runtime/openblas.h"

namespace infini::ops::inline triops_abi::cpu {

const OpenBlas& OpenBlas::Load(const char* op) {
  core::Fail<UnsupportedError>(
      op, "the cpu backend was built without OpenBLAS; install libopenblas-dev, and build again");
}

void OpenBlas::Multiply(const base::Gemm& /*gemm*/) const { Load("cpu"); }

}  // namespace infini::ops::inline triops_abi::cpu
