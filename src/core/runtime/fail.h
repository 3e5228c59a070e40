#pragma once

// Formatted errors. nvcc rejects fmt, so no header that a kernel includes may include this one.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <utility>

#include "infini/ops/error.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// Throws "who: message".
template <class Kind = Error, class... Args>
[[noreturn, gnu::cold]] void Fail(std::string_view who, fmt::format_string<Args...> format,
                                  Args&&... args) {
  throw Kind(fmt::format("{}: {}", who, fmt::format(format, std::forward<Args>(args)...)));
}

// "[2, 3]"
template <class T>
std::string Bracketed(const InlineVector<T>& list) {
  return fmt::format("[{}]", fmt::join(list, ", "));
}

}  // namespace infini::ops::inline triops_abi::core
