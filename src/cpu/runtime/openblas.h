#pragma once

// OpenBLAS, which includes LAPACK, loaded at run time and declared without its headers. Python's
// scipy-openblas32 is tried first, and has a prefix on every symbol. The system's is tried next.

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

  // How many threads may call it at once.
  int MaxCallers() const;

  // For float32 and float64, within a `BlasSession`.
  void Multiply(const base::Gemm& gemm) const;

 private:
  explicit OpenBlas(const core::SharedLibrary& library)
      : library_(library), prefix_(library.Has("scipy_cblas_sgemm") ? "scipy_" : "") {}

  core::SharedLibrary library_;
  std::string prefix_;
};

// Runs `call`, which uses OpenBLAS's own threads and must not throw. OpenMP's threads are put to
// sleep meanwhile, as after a parallel loop they would spin for milliseconds on the same cores.
void WithOpenMpAsleep(const OpenBlas& library, const std::function<void()>& call);

// Guards calls of OpenBLAS, whose thread count is global to the process. Sessions that use it
// single-threaded run concurrently, up to `MaxCallers()` callers in all. A session that uses its
// own threads runs alone, and so does `fork`, before which OpenBLAS ends those threads. Sessions
// are admitted first come, first served.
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
