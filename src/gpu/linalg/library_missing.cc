// Replaces the vendor's solver.cc in a build that found no solver library.

#include <string>

#include "gpu/linalg/library.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

[[noreturn]] void Refuse(const char* op) {
  throw UnsupportedError(std::string(op) + ": the " + kBackendName +
                         " backend was built without " TRIOPS_SOLVER_TITLE
                         "; install it with its headers, and build again");
}

}  // namespace

bool SolverLibrary::Has(base::Routine /*routine*/) { return true; }
bool SolverLibrary::Batches(const base::Task& /*task*/) { return false; }
void* SolverLibrary::CreateHandle(const char* op) { Refuse(op); }
void SolverLibrary::Bind(const char* op, void* /*handle*/, void* /*stream*/) { Refuse(op); }
std::size_t SolverLibrary::WorkBytes(const SolverCall& call) { Refuse(call.op); }
void SolverLibrary::Run(const SolverCall& call) { Refuse(call.op); }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
