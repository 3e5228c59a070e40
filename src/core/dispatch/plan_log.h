#pragma once

// With TRIOPS_LOG set, each plan is written to stderr with the methods that it chose, and so are
// the kernels of its first call.

#include <string>
#include <vector>

namespace infini::ops::inline triops_abi::core {

bool LogsPlans();

// While it lives, it collects the names of the methods and kernels that this thread passes to
// `Add`.
class Notes {
 public:
  Notes();
  Notes(const Notes&) = delete;
  Notes& operator=(const Notes&) = delete;
  ~Notes();

  static bool AreWanted();
  // `name` may be mangled, as that of a `typeid` or a kernel is. The log leaves out its namespaces
  // and arguments.
  static void Add(const char* name);

  // Writes a line that ends in the notes, if there are any.
  void Log(const std::string& subject) const;

 private:
  Notes* outer_;
  std::vector<std::string> names_;
};

}  // namespace infini::ops::inline triops_abi::core
