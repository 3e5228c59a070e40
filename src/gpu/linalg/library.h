#pragma once

// The vendor's solver library, without its headers. Each vendor's solver.cc defines it.

#include <cstddef>
#include <cstdint>

#include "ops/linalg/task.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// One call of a routine: for the first matrix of `task`, or if it `is_batched` for all.
struct SolverCall {
  // Both vendors keep these routines in their BLAS library.
  bool GoesToBlas() const {
    using enum base::Routine;
    return task.routine == kTrsm ||
           (is_batched && (task.routine == kGetrf || task.routine == kGetrs));
  }

  const char* op;
  base::Task task;
  bool is_batched = false;
  void* handle = nullptr;  // A handle of the library that has the routine.

  // All these point to device memory. The first two are the pointer arrays of a batched call.
  void** matrices = nullptr;
  void** rhs = nullptr;
  int* info = nullptr;  // For each matrix.
  void* work = nullptr;
  std::size_t work_bytes = 0;
};

struct SolverLibrary {
  // Of the routines that are not for the host alone, only `kGeev` and `kGesvdj` may be missing.
  static bool Has(base::Routine routine);
  // Whether the library has a batched routine for the task, which is faster than a loop.
  static bool Batches(const base::Task& task);

  // The first call loads it, or throws an `UnsupportedError` that says what to install.
  static void* CreateHandle(const char* op);
  static bool HandlesKeepMemory() { return true; }
  static void Bind(const char* op, void* handle, void* stream);

  // The workspace of a call. The call needs no pointers, nor a handle if it goes to BLAS.
  static std::size_t WorkBytes(const SolverCall& call);
  static void Run(const SolverCall& call);
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
