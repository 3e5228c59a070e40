#pragma once

// OpenBLAS, which holds LAPACK too, without its headers. Python's scipy-openblas32 comes first, and
// has a prefix on every name. Otherwise it is the system's.

#include <functional>
#include <string>

#include "base/gemm.h"
#include "core/shared_library.h"

namespace infini::ops::inline triops_abi::cpu {

class OpenBlas {
 public:
  // It has buffers for twice as many callers at once.
  static constexpr int kMostCallers = 64;

  // The first call loads it, or throws an `UnsupportedError` that says what to install.
  static const OpenBlas& Load(const char* op);

  // For `TRIOPS_FIND`.
  template <class Function>
  Function* Find(const char* name) const {
    return library_.Find<Function>((prefix_ + name).c_str());
  }

  // For float32 and float64, within a `BlasThreads`.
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

// How many threads of its own OpenBLAS has within a scope: `ThreadCount()` for one large call, or 1
// while OpenMP's threads each make calls. The number belongs to the whole process, so of scopes
// that overlap the first sets it, and the last puts back what others had set.
class BlasThreads {
 public:
  BlasThreads(const OpenBlas& library, int count);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  struct Setting;

  Setting* setting_ = nullptr;
};

}  // namespace infini::ops::inline triops_abi::cpu
