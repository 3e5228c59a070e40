#include "core/dispatch/profiler.h"

#include <atomic>

namespace infini::ops::inline triops_abi::core {
namespace {

std::atomic<const Profiler*> installed = nullptr;

}  // namespace

void SetProfiler(const Profiler* profiler) { installed = profiler; }

ProfiledScope::ProfiledScope(const char* name) : profiler_(installed) {
  if (profiler_ != nullptr) profiler_->begin(name);
}

}  // namespace infini::ops::inline triops_abi::core
