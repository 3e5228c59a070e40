#include "core/dispatch/plan_log.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>

namespace infini::ops::inline triops_abi::core {
namespace {

thread_local Notes* current = nullptr;

// Demangles `name`, and returns its last identifier outside all brackets: the bare name of a class
// or a kernel.
std::string Shortened(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  std::string word;
  int depth = 0;
  for (const char letter : std::string_view(demangled.get())) {
    depth += letter == '<' || letter == '(' ? 1 : 0;
    if (depth == 0) word = letter == ':' || letter == ' ' ? "" : word + letter;
    depth -= letter == '>' || letter == ')' ? 1 : 0;
  }
  return word;
}

}  // namespace

bool LogsPlans() {
  static const bool logs = [] {
    const char* const value = std::getenv("TRIOPS_LOG");
    return value != nullptr && *value != '\0' && std::string_view(value) != "0";
  }();
  return logs;
}

Notes::Notes() : outer_(std::exchange(current, this)) {}
Notes::~Notes() { current = outer_; }

bool Notes::AreWanted() { return LogsPlans() && current != nullptr; }

void Notes::Add(const char* name) {
  if (!AreWanted() || name == nullptr) return;
  std::string word = Shortened(name);
  if (std::ranges::count(current->names_, word) == 0) current->names_.push_back(std::move(word));
}

void Notes::Log(const std::string& subject) const {
  if (names_.empty()) return;
  std::fputs(fmt::format("triops: {} {}\n", subject, fmt::join(names_, ", ")).c_str(), stderr);
}

}  // namespace infini::ops::inline triops_abi::core
