#pragma once

// OpenBLAS, which holds LAPACK too, without its headers. Python's scipy-openblas32 comes first, and
// has a prefix on every name. Otherwise it is the system's.

#include <functional>
#include <string>

#include "core/runtime/shared_library.h"
#include "ops/matmul/gemm.h"

namespace infini::ops::inline triops_abi::cpu {

class OpenBlas {
 public:
  // The first call loads it, or throws an `UnsupportedError` that says what to install.
  static const OpenBlas& Load(const char* op);

  // For `TRIOPS_FIND`.
  template <class Function>
  Function* Find(const char* name) const {
    return library_.Find<Function>((prefix_ + name).c_str());
  }

  // How many threads may be inside it at once.
  int MaxCallers() const;

  // For float32 and float64, within a `BlasSession`.
  void Multiply(const base::Gemm& gemm) const;

 private:
  explicit OpenBlas(const core::SharedLibrary& library)
      : library_(library), prefix_(library.Has("scipy_cblas_sgemm") ? "scipy_" : "") {}

  core::SharedLibrary library_;
  std::string prefix_;
};

// Runs `call`, which must not throw and gives work to OpenBLAS's own threads. OpenMP's sleep
// meanwhile: after a loop they would spin for milliseconds, on the same cores.
void WithOpenMpAsleep(const OpenBlas& library, const std::function<void()>& call);

// The right to call OpenBLAS, whose number of threads belongs to the whole process. Sessions in
// which it stays on its callers' threads run side by side, up to `MaxCallers()` in all. One in
// which it uses its own threads runs alone, and so does `fork`, before which OpenBLAS ends those
// threads. Sessions begin in the order in which they are asked for.
class BlasSession {
 public:
  // `callers` of our threads will each make calls, which may use `threads` threads.
  BlasSession(const OpenBlas& library, int callers, int threads);
  BlasSession(const BlasSession&) = delete;
  BlasSession& operator=(const BlasSession&) = delete;
  ~BlasSession();

 private:
  class Gate;

  Gate& gate_;
  int seats_;
};

}  // namespace infini::ops::inline triops_abi::cpu
