#pragma once

// A handle of hipBLAS or hipSOLVER is one of rocBLAS, which both libraries load. Its own functions
// are the same from ROCm 5.7 to 7, whereas the wrappers came late: `hipblasSetWorkspace` in 7, and
// `hipsolverSetDeterministicMode` in 6.3.

#include <cstddef>
#include <string>

#include "core/runtime/shared_library.h"
#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::amd {

class Rocblas {
 public:
  // `library` is hipBLAS or hipSOLVER.
  explicit Rocblas(const core::SharedLibrary& library)
      : set_atomics_(library.Find<int(void*, int)>("rocblas_set_atomics_mode")),
        set_workspace_(library.Find<int(void*, void*, std::size_t)>("rocblas_set_workspace")),
        start_query_(library.Find<int(void*)>("rocblas_start_device_memory_size_query")),
        stop_query_(
            library.Find<int(void*, std::size_t*)>("rocblas_stop_device_memory_size_query")) {}

  // Prepares a new handle. Before ROCm 7 a handle allows atomics by default, whose sums are not
  // deterministic. It also owns up to 128 MiB, which it frees when it is first given a workspace,
  // and that must not happen during a capture. So it gets a dummy workspace now, which is never
  // used, since every call brings its own.
  void Configure(const char* op, void* handle) const {
    constexpr int kNoAtomics = 0;
    CheckStatus(set_atomics_(handle, kNoAtomics), "turn off rocBLAS's atomics", op);
    SetWorkspace(op, handle, handle, 1);
  }

  void SetWorkspace(const char* op, void* handle, void* memory, std::size_t size) const {
    CheckStatus(set_workspace_(handle, memory, size), "set rocBLAS's workspace", op);
  }

  // The workspace that `call` needs. The routines that it calls on `handle` do not run.
  template <class Call>
  std::size_t MeasureWorkspace(const char* op, void* handle, const Call& call) const {
    constexpr const char* kAction = "size rocBLAS's workspace";
    std::size_t size = 0;
    CheckStatus(start_query_(handle), kAction, op);
    try {
      call();
    } catch (...) {
      stop_query_(handle, &size);
      throw;
    }
    CheckStatus(stop_query_(handle, &size), kAction, op);
    return size;
  }

 private:
  static void CheckStatus(int status, const char* action, const char* op) {
    if (status != 0)
      core::ThrowVendorError(op, action, ("rocblas_status " + std::to_string(status)).c_str());
  }

  int (*set_atomics_)(void*, int);
  int (*set_workspace_)(void*, void*, std::size_t);
  int (*start_query_)(void*);
  int (*stop_query_)(void*, std::size_t*);
};

// Keep the result while a handle's stream is set. rocBLAS then queries the previous stream, which
// may have been destroyed. From ROCm 7 on that error stays, and another library would report it.
[[nodiscard]] inline auto IgnoreNewErrors() {
  return Defer([had_none = hipPeekAtLastError() == hipSuccess] {
    return had_none ? hipGetLastError() : hipSuccess;
  });
}

}  // namespace infini::ops::inline triops_abi::amd
