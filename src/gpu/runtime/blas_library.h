#pragma once

// The vendor's BLAS library, without its headers. Each vendor's blas.cc defines `Blas`.

#include <cstddef>

#include "core/dispatch/context.h"
#include "core/runtime/shared_library.h"
#include "gpu/runtime/handle_pool.h"
#include "ops/matmul/gemm.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct Blas {
  // The first call loads the library, or throws an `UnsupportedError` that says what to install.
  static const core::SharedLibrary& Library(const char* op);

  // The scratch memory that a session needs. It may be 0.
  static std::size_t WorkspaceBytes();

  static void* CreateHandle(const char* op);
  // See `HandlePool`.
  static bool HandlesKeepMemory();
  static void Bind(const core::Context& context, void* handle, void* workspace);

  static void Multiply(const char* op, void* handle, const base::Gemm& gemm);

  // As `Multiply`, but beta scales `addend` and not `c`. With a pitch of 0 it is a bias: one column
  // that repeats. Returns false, and does nothing, if the library has no kernel for that.
  static bool MultiplyAdd(const core::Context& context, void* handle, void* workspace,
                          const base::Gemm& gemm, const base::Gemm::Matrix& addend);
};

// A handle for one call, on the call's stream. Scalars such as alpha are on the host.
class BlasSession {
 public:
  // Loads the library and makes the device's first handle. Call it when a plan is made.
  static void Prepare(const char* op, int device) { HandlePool<Blas>::Prepare(op, device); }

  // `workspace` has `Blas::WorkspaceBytes()`, at any alignment.
  BlasSession(const core::Context& context, void* workspace) : lease_(context) {
    Blas::Bind(context, lease_.handle(), workspace);
  }

  void* handle() const { return lease_.handle(); }

 private:
  HandlePool<Blas>::Lease lease_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
