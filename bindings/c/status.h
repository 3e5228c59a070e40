#pragma once

#include <string_view>

#include "core/runtime/fail.h"
#include "infini/ops/error.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::c {

// A caller's allocator has returned null.
class AllocationError : public Error {
 public:
  using Error::Error;
};

// The status of the exception that is being handled, whose message becomes the last error.
triops_status ReportException() noexcept;

// The body of each function of triops.h.
template <class Body>
triops_status Guard(const Body& body) noexcept {
  try {
    body();
    return TRIOPS_OK;
  } catch (...) {
    return ReportException();
  }
}

template <class T>
T* NotNull(std::string_view who, const char* name, T* pointer) {
  if (pointer == nullptr) core::Fail(who, "{} is null", name);
  return pointer;
}

}  // namespace infini::ops::inline triops_abi::c
