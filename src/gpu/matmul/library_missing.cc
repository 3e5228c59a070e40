// Replaces the vendor's blas.cc in a build that found no BLAS library.

#include <string>

#include "gpu/runtime/blas_library.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

[[noreturn]] void Refuse(const char* op) {
  throw UnsupportedError(std::string(op) + ": the " + kBackendName +
                         " backend was built without " TRIOPS_BLAS_TITLE
                         "; install it with its headers, and build again");
}

}  // namespace

const core::SharedLibrary& Blas::Library(const char* op) { Refuse(op); }
std::size_t Blas::WorkspaceBytes() { return 0; }
void* Blas::CreateHandle(const char* op) { Refuse(op); }
bool Blas::HandlesKeepMemory() { return false; }
void Blas::Bind(const core::Context& context, void*, void*) { Refuse(context.op); }
void Blas::Multiply(const char* op, void*, const base::Gemm&) { Refuse(op); }

bool Blas::MultiplyAdd(const core::Context& /*context*/, void* /*handle*/, void* /*workspace*/,
                       const base::Gemm& /*gemm*/, const base::Gemm::Matrix& /*addend*/) {
  return false;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
