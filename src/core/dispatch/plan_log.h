#pragma once

// With TRIOPS_LOG set, each plan is written to stderr with the methods that it chose, and so are
// the kernels of its first call.

#include <string>
#include <vector>

namespace infini::ops::inline triops_abi::core {

bool LogsPlans();

// Collects what this thread notes while it lives.
class Notes {
 public:
  Notes();
  Notes(const Notes&) = delete;
  Notes& operator=(const Notes&) = delete;
  ~Notes();

  static bool AreWanted();
  // A mangled name, as of `typeid` or of a kernel, loses its namespaces and its arguments.
  static void Add(const char* name);

  // Writes a line that ends in the notes, if there are any.
  void Log(const std::string& subject) const;

 private:
  Notes* outer_;
  std::vector<std::string> names_;
};

}  // namespace infini::ops::inline triops_abi::core
