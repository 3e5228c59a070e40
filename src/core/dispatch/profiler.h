#pragma once

namespace infini::ops::inline triops_abi::core {

// How a vendor's tools learn where a call begins and ends.
struct Profiler {
  void (*begin)(const char* name);
  void (*end)();
};

// For the calls of all backends. `profiler` must live until the process ends.
void SetProfiler(const Profiler* profiler);

class ProfiledScope {
 public:
  explicit ProfiledScope(const char* name);
  ProfiledScope(const ProfiledScope&) = delete;
  ProfiledScope& operator=(const ProfiledScope&) = delete;
  ~ProfiledScope() {
    if (profiler_ != nullptr) profiler_->end();
  }

 private:
  const Profiler* profiler_;
};

}  // namespace infini::ops::inline triops_abi::core
